//! `.clawhub/origin.json`: the record inside an installed skill, in the shape that other clients also read.

use std::path::Path;

use registry_protocol::{
    Envelope, Escalation, FileEntry, Finding, Hash, Integrity, Permissions, Selector, SkillName, VerifiedRelease,
    Version,
};
use serde::{Deserialize, Serialize};

use super::fetch::Candidate;
use crate::home::{now, read_json};
use crate::{Client, Error, ErrorKind, RegistryUrl, Result};

pub(super) const ORIGIN_FOLDER: &str = ".clawhub";
pub(super) const ORIGIN_FILE: &str = ".clawhub/origin.json";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Origin<'a> {
    registry: &'a RegistryUrl,
    registry_name: &'a str,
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
    release: &'a Envelope,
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
        let record = folder.join(ORIGIN_FILE);
        record.is_file().then(|| read_json(&record).ok()?).flatten()
    }

    /// Its release, and whether the key that signed that has been retired.
    pub(super) fn recall(&self, client: &Client, name: &SkillName) -> Result<(VerifiedRelease, bool)> {
        let (_, key) = client.by_identity(&self.registry_name, &self.registry)?;
        let recalled = client.logs.get(key.name())?.recall(key, self.release.clone(), name, &Selector::default());
        recalled.map_err(|error| Error::new(ErrorKind::Untrusted, error))
    }
}

impl<'a> Origin<'a> {
    pub(super) fn new(candidate: &'a Candidate, approved: &'a [Escalation]) -> Self {
        let release = &candidate.release;
        Self {
            registry: &candidate.url,
            registry_name: &release.registry,
            slug: &release.name,
            installed_version: &release.version,
            installed_at: now(),
            archive_sha256: release.integrity.hash(),
            archive_integrity_verified: true,
            integrity: release.integrity,
            permissions: &candidate.report.permissions,
            findings: &candidate.report.findings,
            approved,
            files: candidate.skill().files(),
            release: release.envelope(),
        }
    }
}
