//! `skills.lock`: the team's record of what is installed. A repository can make it say anything.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use registry_protocol::{
    ContentDigest, Grant, Hash, Integrity, RegistryKey, Report, Selector, SkillName, VerifiedRelease, Version,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::targets::{LockedPath, resolve};
use super::{Project, dirs};
use crate::home::{read_json, to_json};
use crate::net::address::RegistryUrl;
use crate::sources::git::Repository;
use crate::{Error, Result};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Lockfile {
    pub(crate) skills: BTreeMap<SkillName, Entry>,
    /// What a later release wrote, which is written back.
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Entry {
    pub(crate) range: Selector,
    pub(crate) version: Version,
    pub(crate) source: Source,
    pub(crate) integrity: Integrity,
    pub(crate) content_digest: ContentDigest,
    /// The hash by which the log, and a revocation, name the release. An unsigned skill has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) statement: Option<Hash>,
    /// The author's key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) signer: Option<RegistryKey>,
    /// The folders that it is installed in.
    pub(crate) targets: BTreeSet<LockedPath>,
    /// The skills that need it, if it is there only for them.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) required_by: BTreeSet<SkillName>,
    /// The rule set that `grant` was derived with.
    pub(crate) rules_version: u32,
    pub(crate) grant: Grant,
    /// What a later release wrote, which stays for as long as the version does.
    #[serde(flatten)]
    pub(crate) unknown: Map<String, Value>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub(crate) enum Source {
    /// `name` is the log name, which identifies the registry. `url` only says where it was.
    Registry {
        name: String,
        url: RegistryUrl,
    },
    Git {
        url: String,
        /// What an update follows. With none, the default branch.
        #[serde(rename = "ref", default, skip_serializing_if = "Option::is_none")]
        reference: Option<String>,
        commit: String,
        /// The skill's folder in the repository.
        path: String,
    },
    Folder {
        path: LockedPath,
    },
}

impl Source {
    /// None for a source that signs nothing.
    pub(crate) fn log_name(&self) -> Option<&str> {
        if let Self::Registry { name, .. } = self { Some(name) } else { None }
    }

    /// What stays the same from one version to the next.
    pub(crate) fn identity(&self) -> String {
        match self {
            Self::Registry { name, .. } => name.clone(),
            Self::Git { url, path, .. } => format!("git {}#{path}", Repository::new(url).shown),
            Self::Folder { path } => format!("folder {path}"),
        }
    }

    pub(crate) fn is_same(&self, other: &Self) -> bool {
        self.log_name() == other.log_name() && self.identity() == other.identity()
    }
}

impl Entry {
    /// The entry for a release whose files gave `report`, with no range and no folders yet.
    pub(crate) fn signed(release: &VerifiedRelease, url: &RegistryUrl, report: &Report) -> Self {
        Self {
            range: Selector::default(),
            targets: BTreeSet::new(),
            required_by: BTreeSet::new(),
            version: release.version.clone(),
            source: Source::Registry { name: release.registry.clone(), url: url.clone() },
            integrity: release.integrity,
            content_digest: release.content_digest,
            statement: Some(release.envelope().statement_hash()),
            signer: release.attribution.signer().cloned(),
            rules_version: report.rules_version,
            grant: Grant::of(&release.owner, report),
            unknown: Map::new(),
        }
    }

    /// An unsigned skill is packed here, so only its content is the same on every machine.
    pub(crate) fn has_files_of(&self, other: &Self) -> bool {
        match (self.source.log_name(), other.source.log_name()) {
            (Some(_), Some(_)) => self.integrity == other.integrity,
            (None, None) => self.content_digest == other.content_digest,
            _ => false,
        }
    }

    pub(crate) fn is_same_version(&self, other: &Self) -> bool {
        self.source.is_same(&other.source)
            && self.has_files_of(other)
            && (self.statement, &self.version) == (other.statement, &other.version)
    }
}

impl Lockfile {
    pub(crate) fn load(path: &Path) -> Result<Self> {
        let mut lock: Self = read_json(path)?.unwrap_or_default();
        lock.unknown.remove("version");
        Ok(lock)
    }

    /// Each skill that needs this one, and its range.
    pub(crate) fn dependants_of(&self, name: &SkillName) -> Vec<(&SkillName, Selector)> {
        let signed = self.skills.iter().filter(|(_, entry)| entry.source.log_name().is_some());
        let needs = signed
            .flat_map(|(dependant, entry)| entry.grant.needed_skills().into_iter().map(move |need| (dependant, need)));
        needs.filter(|(_, (needed, _))| needed == name).map(|(dependant, (_, range))| (dependant, range)).collect()
    }

    /// Brings `required_by`, and the range that goes with it, up to date. A skill that nothing needs any more keeps its last, until it is removed.
    pub(crate) fn note_dependants(&mut self) {
        let needed: Vec<_> = self
            .skills
            .iter()
            .filter(|(_, entry)| !entry.required_by.is_empty())
            .map(|(name, _)| name.clone())
            .collect();
        for name in needed {
            let (dependants, ranges): (BTreeSet<_>, Vec<_>) =
                self.dependants_of(&name).into_iter().map(|(dependant, range)| (dependant.clone(), range)).unzip();
            let range = ranges.iter().try_fold(Selector::default(), |all, range| all.and(range));
            if let Some(entry) = self.skills.get_mut(&name).filter(|_| !dependants.is_empty()) {
                (entry.required_by, entry.range) = (dependants, range.unwrap_or(entry.range.clone()));
            }
        }
    }
}

impl Project<'_> {
    /// It writes through a link, unless a repository could make that reach another kind of file.
    pub(crate) fn save_lock(&self, lock: &Lockfile) -> Result<()> {
        let (mut path, real) = (self.lock_path.clone(), resolve(&self.lock_path));
        if path.is_symlink() {
            let is_a_lockfile = real.is_file() || real.extension().is_some_and(|ending| ending == "lock");
            if self.is_global || (self.is_inside(&real) && is_a_lockfile) {
                path = real;
            } else {
                self.client.logs.warn(format!(
                    "{} was a link to {}, which is not this project's to change; it is a file now",
                    path.display(),
                    real.display()
                ));
            }
        }
        let (bytes, name) = (to_json(lock)?, path.file_name().unwrap_or_default().to_string_lossy());
        let folder = dirs::open_root(path.parent().unwrap_or(&path));
        folder.and_then(|folder| dirs::replace_file(&folder, &name, &bytes)).map_err(Error::io("write", &path))
    }
}
