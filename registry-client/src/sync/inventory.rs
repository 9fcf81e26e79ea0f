//! What a pass finds on disk, kept for the reports that follow it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use registry_protocol::ContentDigest;
use registry_protocol::api::ReportedSkill;
use registry_scanner::{Declared, SkillTree};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::agents::Agent;
use crate::check::examine::Condition;
use crate::check::names::read_manifest;
use crate::client::Client;
use crate::home::{Access, Home, now, read_json, write_json};
use crate::state::approvals::Approval;
use crate::state::origin::Claim;

const LOST_FOR: i64 = 14 * 24 * 3_600_000;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Found {
    /// The log name of the registry that it is from. None for an unmanaged or an unsigned skill.
    pub(super) registry: Option<String>,
    pub(super) skill: ReportedSkill,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Inventory {
    /// By project. The user's own folders are under the empty path.
    pub(super) places: BTreeMap<PathBuf, Vec<Found>>,
    /// When each project that has gone was first missed.
    pub(super) lost: BTreeMap<PathBuf, i64>,
    /// The file system's number for each project's folder, which stays the same when that is moved.
    numbers: BTreeMap<PathBuf, u64>,
}

#[cfg(unix)]
fn number_of(folder: &Path) -> Option<u64> {
    folder.metadata().ok().map(|metadata| std::os::unix::fs::MetadataExt::ino(&metadata))
}

#[cfg(not(unix))]
fn number_of(_: &Path) -> Option<u64> {
    None
}

impl Inventory {
    pub(super) fn path(home: &Home) -> PathBuf {
        super::file(home, "inventory.json")
    }

    pub(super) fn read(home: &Home) -> Result<Self> {
        Ok(read_json(&Self::path(home))?.unwrap_or_default())
    }

    /// A project that has gone may only have been moved, so its going confirms no removal for a while.
    pub(super) fn note_lost(&mut self, projects: &BTreeSet<PathBuf>, forget: bool) {
        let mut numbers: BTreeMap<_, _> =
            projects.iter().filter_map(|root| Some((root.clone(), number_of(root)?))).collect();
        let (known, mut lost) = (BTreeSet::from_iter(numbers.values().copied()), BTreeMap::new());
        self.places.retain(|root, found| {
            if root.as_os_str().is_empty() || projects.contains(root) {
                return true;
            }
            let (since, number) = (self.lost.get(root).copied().unwrap_or_else(now), self.numbers.get(root));
            if forget || root.is_dir() || now() - since > LOST_FOR || number.is_some_and(|it| known.contains(it)) {
                return false;
            }
            found.retain(|it| it.registry.is_some() && it.skill.is_on_disk());
            found.iter_mut().for_each(|it| it.skill.state = "lost".to_owned());
            numbers.extend(number.map(|number| (root.clone(), *number)));
            lost.insert(root.clone(), since);
            true
        });
        (self.lost, self.numbers) = (lost, numbers);
    }

    pub(super) fn save(&self, home: &Home) -> Result<()> {
        write_json(&Self::path(home), self, Access::Cache)
    }
}

impl Client {
    /// None for the user's own work, for what comes with an agent, and for a skill of a registry that is not trusted.
    pub(super) fn take_stock(&self, path: &Path, user_folder: &Path) -> Option<Found> {
        let examined = self.examine(path).ok();
        if examined.as_ref().is_some_and(|it| it.own.is_some()) || Agent::is_built_in(path, user_folder) {
            return None;
        }
        let (claim, entry) = (Claim::read(path), Approval::load(self, path).ok().flatten().map(|given| given.entry));
        let mut skill = ReportedSkill::default();
        skill.name = path.file_name()?.to_string_lossy().into_owned();
        let condition = examined.as_ref().map_or(Condition::Modified, |it| it.condition);
        let registry = match (claim, &entry) {
            (Some(claim), _) => {
                skill.version = examined.and_then(|it| it.version).or(entry.map(|entry| entry.version));
                (skill.name, skill.content_digest) = (claim.slug.to_string(), Some(ContentDigest::of(&claim.files)));
                Some(claim.registry_name)
            }
            (None, Some(entry)) => {
                (skill.version, skill.content_digest) = (Some(entry.version.clone()), Some(entry.content_digest));
                entry.source.log_name().map(str::to_owned)
            }
            (None, None) => {
                // Agents and grants go by this name.
                skill.name =
                    read_manifest(path).and_then(|manifest| Declared::name_in(&manifest)).unwrap_or(skill.name);
                skill.content_digest =
                    SkillTree::of_folder(path, &self.policy).ok().map(|tree| ContentDigest::of(&tree.entries()));
                None
            }
        };
        let state = match condition {
            Condition::Revoked => "revoked",
            _ if registry.is_none() && skill.version.is_some() => "unsigned",
            _ if registry.is_none() => "unmanaged",
            Condition::Modified => "modified",
            _ => "active",
        };
        skill.state = state.to_owned();
        Some(Found { registry, skill })
    }
}
