//! The two records of what was approved: the team's `skills.lock`, and the user's own approvals.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use registry_protocol::{
    ContentDigest, Grant, Hash, Integrity, RegistryKey, Report, Selector, SkillName, VerifiedRelease, Version,
};
use serde::{Deserialize, Serialize};

use crate::git::Repository;
use crate::home::{Access, read_json, write_json};
use crate::{Client, Error, RegistryUrl, Result};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Lockfile {
    pub(super) skills: BTreeMap<SkillName, Entry>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Entry {
    pub(super) range: Selector,
    pub(super) version: Version,
    pub(super) source: Source,
    pub(super) integrity: Integrity,
    pub(super) content_digest: ContentDigest,
    /// The hash by which the log, and a revocation, name the release. An unsigned skill has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) statement: Option<Hash>,
    /// The author's key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) signer: Option<RegistryKey>,
    /// Relative to the project, with `/`.
    pub(super) targets: BTreeSet<String>,
    /// The rule set that `grant` was derived with.
    pub(super) rules_version: u32,
    pub(super) grant: Grant,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub(super) enum Source {
    /// `name` is the log name, which identifies the registry. `url` only says where it was.
    Registry { name: String, url: RegistryUrl },
    Git {
        url: String,
        /// What an update follows. With none, the default branch.
        #[serde(rename = "ref", default, skip_serializing_if = "Option::is_none")]
        reference: Option<String>,
        commit: String,
        /// The skill's folder in the repository.
        path: String,
    },
    /// Relative to the project, if it is inside.
    Folder { path: String },
}

impl Source {
    /// None for a source that signs nothing.
    pub(super) fn log_name(&self) -> Option<&str> {
        if let Self::Registry { name, .. } = self { Some(name) } else { None }
    }

    /// What stays the same from one version to the next.
    pub(super) fn identity(&self) -> String {
        match self {
            Self::Registry { name, .. } => name.clone(),
            Self::Git { url, path, .. } => format!("git {}#{path}", Repository::new(url).shown),
            Self::Folder { path } => format!("folder {path}"),
        }
    }

    pub(super) fn is_same(&self, other: &Self) -> bool {
        self.log_name() == other.log_name() && self.identity() == other.identity()
    }
}

impl Entry {
    /// The entry for a release whose files gave `report`, with no range and no folders yet.
    pub(super) fn signed(release: &VerifiedRelease, url: &RegistryUrl, report: &Report) -> Self {
        Self {
            range: Selector::default(),
            targets: BTreeSet::new(),
            version: release.version.clone(),
            source: Source::Registry { name: release.registry.clone(), url: url.clone() },
            integrity: release.integrity,
            content_digest: release.content_digest,
            statement: Some(release.envelope().statement_hash()),
            signer: release.attribution.signer().cloned(),
            rules_version: report.rules_version,
            grant: Grant::of(&release.owner, report),
        }
    }

    /// An unsigned skill is packed here, so only its content is the same on every machine.
    pub(super) fn has_files_of(&self, other: &Self) -> bool {
        match (self.source.log_name(), other.source.log_name()) {
            (Some(_), Some(_)) => self.integrity == other.integrity,
            (None, None) => self.content_digest == other.content_digest,
            _ => false,
        }
    }

    pub(super) fn is_same_version(&self, other: &Self) -> bool {
        self.source.is_same(&other.source)
            && self.has_files_of(other)
            && (self.statement, &self.version) == (other.statement, &other.version)
    }
}

impl Lockfile {
    pub(super) fn load(path: &Path) -> Result<Self> {
        Ok(read_json(path)?.unwrap_or_default())
    }

    pub(super) fn save(&self, path: &Path) -> Result<()> {
        write_json(path, self, Access::Shared)
    }
}

/// What the user approved for one folder. It is kept in their state, where no repository can write.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Approval {
    pub(super) path: PathBuf,
    /// The project that it was given in.
    pub(super) project: PathBuf,
    pub(super) entry: Entry,
}

fn approval_file(client: &Client, path: &Path) -> PathBuf {
    client.home.state.join("approvals").join(format!("{}.json", Hash::of(path.as_os_str().as_encoded_bytes())))
}

impl Approval {
    pub(super) fn load(client: &Client, path: &Path) -> Result<Option<Self>> {
        read_json(&approval_file(client, path))
    }

    pub(super) fn all(client: &Client) -> Result<Vec<Self>> {
        let folder = client.home.state.join("approvals");
        if !folder.exists() {
            return Ok(Vec::new());
        }
        let files = std::fs::read_dir(&folder).map_err(Error::io("read", &folder))?.flatten().map(|file| file.path());
        let files = files.filter(|path| path.extension().is_some_and(|extension| extension == "json"));
        files.filter_map(|path| read_json(&path).transpose()).collect()
    }

    pub(super) fn save(&self, client: &Client) -> Result<()> {
        write_json(&approval_file(client, &self.path), self, Access::Private)
    }

    pub(super) fn forget(client: &Client, path: &Path) -> Result<()> {
        let file = approval_file(client, path);
        if file.exists() { std::fs::remove_file(&file).map_err(Error::io("remove", &file)) } else { Ok(()) }
    }
}
