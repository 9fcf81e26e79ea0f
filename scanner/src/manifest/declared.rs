//! One `SKILL.md` as an agent needs it at run time, read without a scan.

use registry_protocol::{Limits, Manifest, Permissions, Selector, SkillName, SkillSpec};
use serde_json::{Map, Value};

use super::frontmatter::Document;
use super::{catalog, permissions};

/// What a `SKILL.md` states and requires, read without a scan.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Declared {
    /// Its catalog fields.
    pub manifest: Manifest,
    /// What its frontmatter declares. A scan also finds what the instructions and other files do.
    pub permissions: Permissions,
    /// What its `compatibility` field says that it needs, in its author's words.
    pub compatibility: Option<String>,
    /// It needs every one of these.
    pub programs: Vec<String>,
    /// It needs at least one of these.
    pub any_programs: Vec<String>,
    /// The variables that it can't do without. `permissions.secrets` also has the optional ones.
    pub variables: Vec<String>,
    /// The agent's tools that it can't do without.
    pub tools: Vec<String>,
    /// The skills that it needs, each with its range.
    pub skills: Vec<(SkillName, Selector)>,
    /// The variable that an `apiKey` fills.
    pub primary_env: Option<String>,
    /// The entry of the user's configuration that it selects, if it states a `skillKey`.
    pub skill_key: Option<String>,
    /// As they were written, with `requires.pip` and `requires.npm` as steps of the kinds `pip` and `node`.
    pub install_steps: Vec<Map<String, Value>>,
}

/// Every dialect's values, once each.
fn gather(document: &Document, pointers: &[&str]) -> Vec<Value> {
    let mut found = Vec::new();
    for fields in document.namespaces() {
        for pointer in pointers {
            let (key, inner) = pointer.split_once('.').map_or((*pointer, None), |(key, inner)| (key, Some(inner)));
            let value = inner.map_or(fields.get(key), |inner| fields.get(key)?.get(inner));
            let Some(value) = value else { continue };
            for item in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
                if !found.contains(item) {
                    found.push(item.clone());
                }
            }
        }
    }
    found
}

/// Each entry of `requires.skills`, or its text if that is not a name with a range.
pub(super) fn needed_skills(document: &Document) -> Vec<Result<(SkillName, Selector), String>> {
    let mut texts = Vec::new();
    for value in gather(document, &["requires.skills"]) {
        match value {
            Value::Null => {}
            Value::Object(ranges) => texts.extend(
                ranges.iter().map(|(name, range)| format!("{name}@{}", catalog::text(range).unwrap_or("*".to_owned()))),
            ),
            // A comma can also be part of a range.
            Value::String(text) if text.parse::<SkillSpec>().is_err() => {
                texts.extend(text.split(',').map(|it| it.trim().to_owned()))
            }
            other => texts.push(other.as_str().map_or_else(|| other.to_string(), str::to_owned)),
        }
    }
    let read = |text: &String| {
        let spec = text.parse::<SkillSpec>().ok().filter(|spec| spec.owner.is_none())?;
        let range = spec.selector.filter(|it| *it != Selector::default()).or_else(|| "*".parse().ok())?;
        range.tag().is_none().then_some((spec.name, range))
    };
    texts.into_iter().filter(|text| !text.is_empty()).map(|text| read(&text).ok_or(text)).collect()
}

/// What is wrong with a `SKILL.md`.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct ManifestError(String);

impl Declared {
    /// The `name` in a `SKILL.md`, whatever else is wrong with it.
    #[doc(hidden)]
    pub fn name_in(skill_md: &[u8]) -> Option<String> {
        catalog::read(&Document::parse(skill_md, &Limits::default()).ok()?).name
    }

    /// All of a `SKILL.md`'s frontmatter, if it has any and that is valid YAML as it stands.
    #[doc(hidden)]
    pub fn frontmatter(skill_md: &[u8]) -> Option<Map<String, Value>> {
        Document::parse(skill_md, &Limits::default()).ok().filter(|document| document.repaired.is_empty())?.fields
    }

    /// Reads the bytes of a `SKILL.md`, within the default limits. It fails if the frontmatter or a permission can't be
    /// read, but not if there is no frontmatter.
    pub fn parse(skill_md: &[u8]) -> Result<Self, ManifestError> {
        let document = Document::parse(skill_md, &Limits::default()).map_err(|fault| ManifestError(fault.message))?;
        let mut all = Permissions::default();
        if let Some(fault) = permissions::collect(&document, &mut all).pop() {
            return Err(ManifestError(fault));
        }
        let words = |pointers: &[&str]| permissions::words(Some(&gather(&document, pointers).into()));
        let step = |kind: &'static str| {
            move |package: Value| Map::from_iter([("kind".to_owned(), kind.into()), ("package".to_owned(), package)])
        };
        let steps = gather(&document, &["install"]).into_iter().filter_map(|step| step.as_object().cloned());
        let pip = gather(&document, &["requires.pip"]).into_iter().map(step("pip"));
        let npm = gather(&document, &["requires.npm"]).into_iter().map(step("node"));
        Ok(Self {
            manifest: catalog::read(&document),
            permissions: all,
            compatibility: document.fields.as_ref().and_then(|fields| match fields.get("compatibility")? {
                list @ Value::Object(_) => Some(list.to_string()),
                other => catalog::text(other),
            }),
            programs: words(&["requires.bins"]),
            any_programs: words(&["requires.anyBins"]),
            variables: words(&["requires.env", "requires.secrets", "requires_secrets"]),
            tools: words(&["requires_tools", "requires.tools"]),
            skills: needed_skills(&document).into_iter().flatten().collect(),
            primary_env: words(&["primaryEnv"]).into_iter().next(),
            skill_key: gather(&document, &["skillKey"]).iter().find_map(catalog::text),
            install_steps: steps.chain(pip).chain(npm).collect(),
        })
    }
}
