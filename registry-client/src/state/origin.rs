//! `.clawhub/origin.json`: the record inside an installed skill, in the shape that other clients also read.

use std::path::Path;

use registry_protocol::{
    Envelope, Escalation, FileEntry, Finding, Hash, Integrity, Permissions, Selector, SkillName, VerifiedRelease,
    Version,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::fetch::Candidate;
use super::records::{Entry, Source};
use crate::home::{check_not_newer, now, read_json, read_text};
use crate::{Client, Error, ErrorKind, RegistryUrl, Result};

pub(super) const ORIGIN_FOLDER: &str = ".clawhub";
pub(super) const ORIGIN_FILE: &str = ".clawhub/origin.json";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Origin<'a> {
    slug: &'a SkillName,
    installed_version: &'a Version,
    installed_at: i64,
    archive_sha256: Hash,
    archive_integrity_verified: bool,
    integrity: Integrity,
    permissions: &'a Permissions,
    findings: &'a [Finding],
    /// What the user was shown, and agreed to, for this version.
    approved: &'a [Escalation],
    files: &'a [FileEntry],
    #[serde(flatten)]
    proof: Proof<'a>,
}

#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum Proof<'a> {
    Signed { registry: &'a RegistryUrl, registry_name: &'a str, release: &'a Envelope },
    Unsigned { unsigned: &'a Entry },
}

fn read_record<T: DeserializeOwned>(record: &Path) -> Option<T> {
    record.is_file().then(|| read_json(record).ok()?).flatten()
}

/// Tells a record that a later release wrote from a missing one.
pub(super) fn check_format(folder: &Path) -> Result<()> {
    let record = folder.join(ORIGIN_FILE);
    let text = record.is_file().then(|| read_text(&record).ok()?).flatten();
    check_not_newer(&record, &text.unwrap_or_default())
}

/// The part that is read back. None of it is believed until the release verifies.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Claim {
    pub(super) registry: RegistryUrl,
    pub(super) registry_name: String,
    pub(super) slug: SkillName,
    pub(super) files: Vec<FileEntry>,
    pub(super) release: Envelope,
}

impl Claim {
    /// The record in a skill's folder, if it has a readable one.
    pub(super) fn read(folder: &Path) -> Option<Self> {
        read_record(&folder.join(ORIGIN_FILE))
    }

    /// Its release, and whether the key that signed that has been retired.
    pub(super) fn recall(&self, client: &Client, name: &SkillName) -> Result<(VerifiedRelease, bool)> {
        let (_, key) = client.by_identity(&self.registry_name, &self.registry)?;
        let recalled = client.logs.get(key.name())?.recall(key, self.release.clone(), name, &Selector::default());
        recalled.map_err(|error| Error::new(ErrorKind::Untrusted, error))
    }
}

/// The record of a skill from git or a folder. It tells what was edited since, and proves nothing.
#[derive(Deserialize)]
pub(super) struct UnsignedClaim {
    pub(super) unsigned: Entry,
    pub(super) files: Vec<FileEntry>,
}

impl UnsignedClaim {
    pub(super) fn read(folder: &Path) -> Option<Self> {
        let claim: Self = read_record(&folder.join(ORIGIN_FILE))?;
        (claim.unsigned.source.log_name().is_none() && claim.unsigned.statement.is_none()).then_some(claim)
    }
}

/// The record that `clawhub` or Fased leaves.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ForeignClaim {
    pub(super) registry: String,
    pub(super) slug: SkillName,
    pub(super) installed_version: String,
    release: Option<serde::de::IgnoredAny>,
}

impl ForeignClaim {
    pub(super) fn read(folder: &Path) -> Option<Self> {
        let claim = [ORIGIN_FILE, ".clawdhub/origin.json"].iter().find_map(|file| read_record(&folder.join(file)));
        claim.filter(|claim: &Self| claim.release.is_none())
    }
}

impl<'a> Origin<'a> {
    pub(super) fn new(candidate: &'a Candidate, approved: &'a [Escalation]) -> Self {
        let facts = &candidate.facts;
        Self {
            slug: &candidate.name,
            installed_version: &facts.version,
            installed_at: now(),
            archive_sha256: facts.integrity.hash(),
            archive_integrity_verified: candidate.release.is_some(),
            integrity: facts.integrity,
            permissions: &candidate.report.permissions,
            findings: &candidate.report.findings,
            approved,
            files: candidate.skill().files(),
            proof: match (&facts.source, &candidate.release) {
                (Source::Registry { name, url }, Some(release)) => {
                    Proof::Signed { registry: url, registry_name: name, release: release.envelope() }
                }
                _ => Proof::Unsigned { unsigned: facts },
            },
        }
    }
}
