//! What `browse` and `ui` do to this machine's skills. Each step is the one that its command takes.

use std::path::Path;

use registry_client::{Agent, Change, Client, InstallOptions, Outcome, Project, Question, RegistryUrl, Result};
use registry_protocol::SkillSpec;
use registry_runtime::{Options, Runtime, Skill};

/// Where a skill is installed to.
#[derive(Default, clap::Args)]
pub(super) struct Destination {
    /// Install into the folder that this agent reads [default: those that the project uses]
    #[arg(long, short, value_name = "AGENT", value_delimiter = ',')]
    pub(super) agent: Vec<Agent>,
    /// Install among your own skills, in place of the project's
    #[arg(long, short)]
    pub(super) global: bool,
}

pub(super) fn workspace(options: &Options) -> &Path {
    options.workspace.as_deref().unwrap_or(Path::new("."))
}

impl Destination {
    pub(super) fn open<'a>(&self, client: &'a Client, options: &Options) -> Result<Project<'a>> {
        let mut project = if self.global { client.global_project()? } else { client.project(workspace(options))? };
        for agent in &self.agent {
            project.use_agent(*agent);
        }
        Ok(project)
    }

    pub(super) fn install(
        &self,
        options: &Options,
        (registry, spec): (RegistryUrl, SkillSpec),
        approve: &mut dyn FnMut(&Question) -> bool,
    ) -> Result<Vec<Outcome<Change>>> {
        let mut chosen = options.client.clone();
        chosen.choose(registry);
        Ok(self.open(&Client::open(chosen)?, options)?.install(&[spec], &InstallOptions::default(), approve))
    }
}

/// One line on what was installed, or the first failure.
pub(super) fn in_words(outcomes: Vec<Outcome<Change>>) -> Result<String> {
    let mut lines = Vec::new();
    for Outcome { name, result, .. } in outcomes {
        let change = result?;
        lines.push(format!("{name} {} is installed.", change.version));
        lines.extend(change.warnings.iter().map(|warning| format!("Warning: {warning}.")));
    }
    Ok(lines.join(" "))
}

pub(super) fn set_enabled(options: &Options, name: &str, is_enabled: bool) -> Result<String> {
    let name = Runtime::open(options.clone())?.set_enabled(name, is_enabled)?;
    if is_enabled {
        registry_client::put_back_enabled(&options.client)?;
    }
    Ok(format!("{name} is {}.", if is_enabled { "enabled" } else { "disabled" }))
}

/// The disabled entries of the configuration that no skill on disk has, as when a sync has taken it out.
pub(super) fn put_away(runtime: &Runtime, options: &Options) -> Result<Vec<String>> {
    let config: serde_json::Value = Client::open(options.client.clone())?.read_config()?;
    let entries = config["skills"]["entries"].as_object().into_iter().flatten();
    let disabled = entries.filter(|(_, entry)| entry["enabled"] == false).map(|(name, _)| name.clone());
    Ok(disabled.filter(|name| runtime.skills().iter().all(|skill| skill.name != *name)).collect())
}

/// The skills that a search finds, blocked ones too. First come those whose names hold the text.
pub(super) fn find<'a>(skills: &[&'a Skill], text: &str) -> Vec<&'a Skill> {
    let typed = text.trim().to_lowercase();
    let is_named = |skill: &&Skill| skill.name.contains(&typed);
    let suiting = registry_search::suiting(skills.iter().map(|skill| skill.summary()), text);
    let suiting = suiting.into_iter().map(|place| skills[place]).filter(|skill| !is_named(skill));
    skills.iter().copied().filter(is_named).chain(suiting).collect()
}
