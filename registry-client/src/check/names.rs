//! The names that agents know a skill's folder by.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Path, PathBuf};

use registry_protocol::{Limits, SkillName};
use registry_scanner::Declared;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::Result;
use crate::client::Client;
use crate::settings::config::read_skills;
use crate::state::origin::Claim;

pub(crate) fn manifest_of(folder: &Path) -> Option<PathBuf> {
    ["SKILL.md", "skill.md", "Skill.md", "SKILL.MD"].iter().map(|name| folder.join(name)).find(|path| path.is_file())
}

pub(crate) fn read_manifest(folder: &Path) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(16 << 10);
    let file = std::fs::File::open(manifest_of(folder)?).ok()?;
    file.take(Limits::default().file_bytes).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

/// Its folder's, and the one in its `SKILL.md`, as written and as a slug.
pub(crate) fn names_of(folder: &Path, manifest: &[u8]) -> BTreeSet<String> {
    let own = folder.file_name().map(|name| name.to_string_lossy().into_owned());
    let written: Vec<_> = own.into_iter().chain(Declared::name_in(manifest)).collect();
    let slugs: Vec<_> = written.iter().filter_map(|name| SkillName::from_title(name)).collect();
    written.into_iter().chain(slugs.iter().map(SkillName::to_string)).collect()
}

/// The entries of the configuration that can turn it off.
pub(crate) fn entry_keys(folder: &Path) -> BTreeSet<String> {
    let manifest = read_manifest(folder).unwrap_or_default();
    let mut keys = names_of(folder, &manifest);
    keys.extend(Claim::read(folder).map(|claim| claim.slug.to_string()));
    keys.extend(Declared::parse(&manifest).ok().and_then(|declared| declared.skill_key));
    keys
}

impl Client {
    /// The keys of `skills.entries` that have `enabled: false`.
    pub(crate) fn disabled(&self) -> Result<BTreeSet<String>> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Skills {
            entries: Map<String, Value>,
        }
        let entries = read_skills::<Skills>(&self.config.path)?.entries;
        Ok(entries.into_iter().filter(|(_, entry)| entry["enabled"] == false).map(|(key, _)| key).collect())
    }

    /// The only skills that `skills.agents` lets this agent use. None if it sets no limit.
    pub(crate) fn skills_for(&self, agent: &str) -> Result<Option<BTreeSet<String>>> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Skills {
            agents: BTreeMap<String, Option<BTreeSet<String>>>,
        }
        Ok(read_skills::<Skills>(&self.config.path)?.agents.remove(agent).flatten())
    }
}

/// A warning for each of the `new` skills in `folder` that agents would take for another one there.
pub(crate) fn clashes(folder: &Path, new: &[&SkillName]) -> Vec<String> {
    let children = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let goes_by = |child: std::fs::DirEntry| {
        let own = child.file_name().into_string().ok()?;
        Some((Declared::name_in(&read_manifest(&child.path())?).unwrap_or_else(|| own.clone()), own))
    };
    let all: Vec<_> = BTreeSet::from_iter(children.filter_map(goes_by)).into_iter().collect();
    let mut warnings = Vec::new();
    for pair in all.windows(2) {
        if let [(name, one), (other_name, other)] = pair
            && name == other_name
            && new.iter().any(|new| [one, other].iter().any(|it| new.as_str() == *it))
        {
            warnings.push(format!(
                "`{one}` and `{other}` both have `name: {name}`, so some agents load only one; remove one, or have it published again with --prefix"
            ));
        }
    }
    warnings
}
