//! The two records of what was approved: the team's `skills.lock`, and the user's own approvals.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use registry_protocol::{ContentDigest, Grant, Hash, Integrity, RegistryKey, Selector, SkillName, Version};
use serde::{Deserialize, Serialize};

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
    /// The hash by which the log, and a revocation, name the release.
    pub(super) statement: Hash,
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
}

impl Source {
    pub(super) fn log_name(&self) -> &str {
        let Self::Registry { name, .. } = self;
        name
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
