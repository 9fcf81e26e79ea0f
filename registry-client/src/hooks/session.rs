//! What a session has loaded. Most agents serve a skill's text from memory, so good files don't prove that it is good.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use registry_protocol::{ContentDigest, Hash, SkillPath};
use serde::{Deserialize, Serialize};

use super::HookCall;
use super::locate::Finder;
use crate::Result;
use crate::check::names::{names_of, read_manifest};
use crate::home::{Access, Home, read_json, write_json};
use crate::state::origin::Claim;

const KEPT: Duration = Duration::from_secs(14 * 24 * 3600);

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Session {
    pub(super) cwd: PathBuf,
    #[serde(default)]
    pub(super) began_at: i64,
    pub(super) skills: Vec<Loaded>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct Loaded {
    pub(super) path: PathBuf,
    pub(super) names: BTreeSet<String>,
    /// Of its `SKILL.md`.
    pub(super) text: Hash,
    /// What its record said, if it had one.
    pub(super) release: Option<LoadedRelease>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct LoadedRelease {
    pub(super) registry: String,
    pub(super) statement: Hash,
    pub(super) content: ContentDigest,
    /// Whether its `SKILL.md` was the release's.
    pub(super) intact: bool,
}

impl Loaded {
    fn read(folder: &Path) -> Option<Self> {
        let manifest = read_manifest(folder)?;
        let text = Hash::of(&manifest);
        let release = Claim::read(folder).map(|claim| LoadedRelease {
            statement: claim.release.statement_hash(),
            content: ContentDigest::of(&claim.files),
            intact: claim.files.iter().any(|file| file.path == SkillPath::manifest() && file.sha256 == text),
            registry: claim.registry_name,
        });
        Some(Self { path: folder.to_owned(), names: names_of(folder, &manifest), text, release })
    }
}

fn folder(home: &Home, call: &HookCall) -> PathBuf {
    home.state.join("sessions").join(call.agent.name())
}

fn file(home: &Home, call: &HookCall) -> PathBuf {
    folder(home, call).join(format!("{:.32}.json", Hash::of(&call.session).to_string()))
}

/// With their ages.
fn files(home: &Home, call: &HookCall) -> Vec<(Duration, PathBuf)> {
    let all = std::fs::read_dir(folder(home, call)).into_iter().flatten().flatten();
    all.filter_map(|it| Some((it.metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default(), it.path()))).collect()
}

impl Session {
    pub(super) fn of(finder: &Finder, cwd: &Path) -> Self {
        Self {
            cwd: cwd.to_owned(),
            began_at: crate::home::now(),
            skills: finder.loadable().iter().filter_map(|folder| Loaded::read(folder)).collect(),
        }
    }

    /// Adds what is different now. The agent may still send the earlier text.
    pub(super) fn add_reloaded(&mut self, finder: &Finder) {
        for folder in finder.loadable() {
            let text = read_manifest(&folder).map(Hash::of);
            if !self.skills.iter().any(|old| old.path == folder && Some(old.text) == text) {
                self.skills.extend(Loaded::read(&folder));
            }
        }
    }

    /// None if its start was not seen.
    pub(super) fn read(home: &Home, call: &HookCall) -> Option<Self> {
        read_json(&file(home, call)).ok()?
    }

    /// The last one that began in the same folder.
    pub(super) fn newest(home: &Home, call: &HookCall) -> Option<Self> {
        let by_age = BTreeSet::from_iter(files(home, call)).into_iter();
        by_age.filter_map(|(_, path)| read_json::<Self>(&path).ok()?).find(|session| session.cwd == call.cwd)
    }

    pub(super) fn save(&self, home: &Home, call: &HookCall) -> Result<()> {
        for (_, old) in files(home, call).into_iter().filter(|(age, _)| *age > KEPT) {
            drop(std::fs::remove_file(old));
        }
        write_json(&file(home, call), self, Access::Cache)
    }
}
