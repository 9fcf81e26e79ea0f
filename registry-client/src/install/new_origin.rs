//! The `origin.json` that an install writes. `state::origin` reads it back.

use registry_protocol::{Envelope, Escalation, FileEntry, Finding, Hash, Integrity, Permissions, SkillName, Version};
use serde::Serialize;

use super::fetch::Candidate;
use crate::home::now;
use crate::net::address::RegistryUrl;
use crate::state::lockfile::{Entry, Source};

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
            files: &candidate.files,
            proof: match (&facts.source, &candidate.release) {
                (Source::Registry { name, url }, Some(release)) => {
                    Proof::Signed { registry: url, registry_name: name, release: release.envelope() }
                }
                _ => Proof::Unsigned { unsigned: facts },
            },
        }
    }
}
