//! `.clawhub/origin.json`: the record inside an installed skill, in the shape that other clients also read.

use std::path::Path;

use registry_protocol::{Envelope, FileEntry, Selector, SkillName, VerifiedRelease};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::lockfile::Entry;
use crate::client::Client;
use crate::home::{check_not_newer, read_json, read_text};
use crate::net::address::RegistryUrl;
use crate::{Error, ErrorKind, Result};

pub(crate) const ORIGIN_FOLDER: &str = ".clawhub";
pub(crate) const ORIGIN_FILE: &str = ".clawhub/origin.json";

fn read_record<T: DeserializeOwned>(record: &Path) -> Option<T> {
    if !record.is_file() {
        return None;
    }
    read_json(record).ok()?
}

/// Tells a record that a later release wrote from a missing one.
pub(crate) fn check_format(folder: &Path) -> Result<()> {
    let record = folder.join(ORIGIN_FILE);
    let text = if record.is_file() { read_text(&record).ok().flatten() } else { None };
    check_not_newer(&record, &text.unwrap_or_default())
}

/// The part that is read back. None of it is believed until the release verifies.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Claim {
    pub(crate) registry: RegistryUrl,
    pub(crate) registry_name: String,
    pub(crate) slug: SkillName,
    pub(crate) files: Vec<FileEntry>,
    pub(crate) release: Envelope,
}

impl Claim {
    /// The record in a skill's folder, if it has a readable one.
    pub(crate) fn read(folder: &Path) -> Option<Self> {
        read_record(&folder.join(ORIGIN_FILE))
    }

    /// Its release, and whether the key that signed that has been retired.
    pub(crate) fn recall(&self, client: &Client, name: &SkillName) -> Result<(VerifiedRelease, bool)> {
        let (_, key) = client.by_identity(&self.registry_name, &self.registry)?;
        let recalled = client.logs.get(key.name())?.recall(key, self.release.clone(), name, &Selector::default());
        recalled.map_err(|error| Error::new(ErrorKind::Untrusted, error))
    }
}

/// The record of a skill from git or a folder. It tells what was edited since, and proves nothing.
#[derive(Deserialize)]
pub(crate) struct UnsignedClaim {
    pub(crate) unsigned: Entry,
    pub(crate) files: Vec<FileEntry>,
}

impl UnsignedClaim {
    pub(crate) fn read(folder: &Path) -> Option<Self> {
        let claim: Self = read_record(&folder.join(ORIGIN_FILE))?;
        // Nothing in this record is verified, so it must not pass for a signed release.
        if claim.unsigned.source.log_name().is_some() || claim.unsigned.statement.is_some() {
            return None;
        }
        Some(claim)
    }
}

/// The record that `clawhub` or Fased leaves.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct OtherClientClaim {
    pub(crate) registry: String,
    pub(crate) slug: SkillName,
    pub(crate) installed_version: String,
    release: Option<serde::de::IgnoredAny>,
}

impl OtherClientClaim {
    pub(crate) fn read(folder: &Path) -> Option<Self> {
        let claim = [ORIGIN_FILE, ".clawdhub/origin.json"].iter().find_map(|file| read_record(&folder.join(file)));
        claim.filter(|claim: &Self| claim.release.is_none())
    }
}
