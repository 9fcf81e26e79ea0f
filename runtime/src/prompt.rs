//! Skills as text for a model.

use registry_protocol::visible;
use registry_search::Summary;
use serde::Serialize;

use crate::{Runtime, Skill};

/// In characters, as the Agent Skills specification has it.
const LONGEST_DESCRIPTION: usize = 1024;

/// Skills as text for a model's prompt, within a budget of characters.
#[derive(Debug, Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Prompt {
    /// Never longer than the budget.
    pub text: String,
    /// How many skills are in the text.
    pub included: usize,
    /// How many did not fit.
    pub left_out: usize,
    /// For the user, not the model.
    pub warnings: Vec<String>,
}

/// With no `<` in it, text can neither close its element nor open another.
fn escaped(text: &str) -> String {
    let lines: Vec<_> = text.lines().map(visible).collect();
    lines.join("\n").replace('&', "&amp;").replace('<', "&lt;")
}

fn attribute(key: &str, value: &str) -> String {
    format!(" {key}=\"{}\"", escaped(&value.replace('\n', " ")).replace('"', "&quot;").replace('>', "&gt;"))
}

fn element(skill: &Skill, has_location: bool, body: &str) -> String {
    let category = skill.category.as_deref().map(|category| attribute("category", category)).unwrap_or_default();
    let location = if has_location {
        attribute("location", &dunce::simplified(&skill.path).to_string_lossy())
    } else {
        String::new()
    };
    format!("<skill{}{category}{location}>{body}</skill>\n", attribute("name", &skill.name))
}

/// Takes each element that still fits, in order, and keeps room to say how many did not.
fn pack(wrapper: &str, elements: Vec<String>, budget: usize) -> Prompt {
    let frame = |body: &str, left_out: usize| {
        let note = if left_out == 0 { String::new() } else { format!("<left_out count=\"{left_out}\"/>\n") };
        format!("<{wrapper}>\n{body}{note}</{wrapper}>\n")
    };
    let (whole, total) = (frame(&elements.concat(), 0), elements.len());
    if whole.chars().count() <= budget {
        return Prompt { text: if total == 0 { String::new() } else { whole }, included: total, ..Prompt::default() };
    }
    let Some(mut room) = budget.checked_sub(frame("", total).len()) else {
        return Prompt { left_out: total, ..Prompt::default() };
    };
    let mut taken: Vec<String> = Vec::new();
    for element in elements {
        let length = element.chars().count();
        if length <= room {
            room -= length;
            taken.push(element);
        }
    }
    let left_out = total - taken.len();
    Prompt { text: frame(&taken.concat(), left_out), included: taken.len(), left_out, warnings: Vec::new() }
}

impl Skill {
    /// What it is found by.
    #[doc(hidden)]
    pub fn summary(&self) -> Summary {
        let manifest = &self.declared.manifest;
        Summary {
            name: self.name.clone(),
            title: manifest.name.clone().unwrap_or_default(),
            labels: format!("{} {}", self.category.as_deref().unwrap_or_default(), manifest.tags.join(" ")),
            description: self.description.clone().unwrap_or_default(),
        }
    }
}

impl Runtime {
    /// The name, category and description of each eligible skill, highest rank first, in `budget` characters.
    pub fn listing(&self, budget: usize) -> Prompt {
        self.list(self.skills().iter().filter(|skill| skill.eligible), budget)
    }

    /// The eligible skills that suit a request, best first. It goes by their names, categories, tags and descriptions,
    /// and takes whole sentences and typos.
    pub fn suiting(&self, request: &str) -> Vec<&Skill> {
        let eligible: Vec<_> = self.skills().iter().filter(|skill| skill.eligible).collect();
        let places = registry_search::suiting(eligible.iter().map(|skill| skill.summary()), request);
        places.into_iter().map(|place| eligible[place]).collect()
    }

    /// Like [`listing`](Self::listing), for the `top` skills of those that [suit](Self::suiting) a request.
    pub fn listing_for(&self, request: &str, top: usize, budget: usize) -> Prompt {
        self.list(self.suiting(request).into_iter().take(top), budget)
    }

    fn list<'a>(&self, skills: impl Iterator<Item = &'a Skill>, budget: usize) -> Prompt {
        let describe = |skill: &Skill| {
            let words: Vec<_> = skill.description.as_deref().unwrap_or_default().split_whitespace().collect();
            let description: String = words.join(" ").chars().take(LONGEST_DESCRIPTION).collect();
            element(skill, self.find(&skill.name).is_err(), &escaped(&description))
        };
        pack("available_skills", skills.map(describe).collect(), budget)
    }

    /// The whole instructions of these skills. One that is unknown, ambiguous or not eligible gives a warning.
    pub fn instructions(&self, names: &[String], budget: usize) -> Prompt {
        let (mut elements, mut warnings) = (Vec::new(), Vec::new());
        for name in names {
            match self.find(name).and_then(|skill| self.view(skill, None)) {
                Ok(view) if view.skill.eligible => {
                    let body = escaped(registry_scanner::instructions(&view.text).trim());
                    let element = element(&view.skill, true, &format!("\n{body}\n"));
                    if !elements.contains(&element) {
                        elements.push(element);
                    }
                }
                Ok(view) => warnings.push(view.skill.lack(&view.skill.missing).message),
                Err(error) => warnings.push(error.message),
            }
        }
        Prompt { warnings, ..pack("skills", elements, budget) }
    }
}
