//! Tells where one folder on disk is from, for an agent that is about to load it. Nothing is contacted.

use std::path::Path;

use registry_protocol::{ContentDigest, SkillName, Version};
use registry_scanner::SkillTree;
use serde::Serialize;

use crate::client::Client;
use crate::client::trust::Trusted;
use crate::net::address::RegistryUrl;
use crate::state::approvals::Approval;
use crate::state::inspect::OnDisk;
use crate::state::lockfile::Entry;
use crate::state::origin::Claim;
use crate::{Error, Result};

/// How far a folder on disk can be believed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Condition {
    /// Its files are those of a release that an allowlisted registry signed.
    Verified,
    /// Its files are those that this user installed from git or a folder.
    Unsigned,
    /// Its files or its record differ from what was installed, or can't be verified.
    Modified,
    /// As far as the revocations seen so far tell.
    Revoked,
    /// `registry` did not install it, or its registry is not allowlisted.
    Unmanaged,
}

/// What [`Client::examine`] found out about one folder.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Examined {
    /// The verdict to go by before loading it.
    pub condition: Condition,
    /// Why it is not verified, where there is more to say.
    pub cause: Option<String>,
    /// The name that it was installed under. It is proven only if it is verified.
    pub name: Option<SkillName>,
    /// The installed version, if its record could be checked.
    pub version: Option<Version>,
    /// The registry that its record names.
    pub claimed_registry: Option<RegistryUrl>,
    /// The allowlisted URLs of the registry that signed it.
    pub registries: Vec<RegistryUrl>,
    /// Whether this version passed this user's gate, for this folder.
    pub approved: bool,
    /// Whether it has a `__pycache__`, which no release covers, and which Python may run in place of what one does.
    pub has_bytecode: bool,
    /// If the user has marked the folder as their own work, the configuration entry that they gave it.
    pub own: Option<String>,
    /// Whose signed release it is, if it is one.
    #[doc(hidden)]
    pub release: Option<Lineage>,
}

/// What stays the same across the versions of one signed skill.
#[doc(hidden)]
#[derive(Debug, Clone)]
pub struct Lineage {
    pub registry: String,
    pub owner: String,
    pub signer: Option<String>,
}

impl Lineage {
    fn of(entry: &Entry) -> Option<Self> {
        let (registry, owner) = (entry.source.log_name()?.to_owned(), entry.grant.owner()?.to_string());
        Some(Self { registry, owner, signer: entry.signer.as_ref().map(ToString::to_string) })
    }
}

impl Client {
    /// Tells where a folder is from and whether it is intact, offline.
    pub fn examine(&self, folder: &Path) -> Result<Examined> {
        let folder = folder.canonicalize().map_err(Error::io("read", folder))?;
        let (claim, approval) = (Claim::read(&folder), Approval::load(self, &folder)?.map(|given| given.entry));
        let by_folder = approval.as_ref().and_then(|_| folder.file_name()?.to_str()?.parse().ok());
        let name: Option<SkillName> = claim.as_ref().map(|claim| claim.slug.clone()).or(by_folder);
        let state = name.as_ref().map_or(Ok(OnDisk::Nothing), |name| OnDisk::read(self, &folder, name))?;
        let entry = state.entry();
        let approved = entry.zip(approval.as_ref()).is_some_and(|(entry, given)| entry.is_same_version(given));
        let is_of_claim = |trusted: &Trusted| {
            trusted.key.as_ref().zip(claim.as_ref()).is_some_and(|(key, claim)| key.name() == claim.registry_name)
                && self.policies.check_registry(&trusted.url).is_ok()
        };
        let registries: Vec<_> = self.trusted().into_iter().filter(is_of_claim).map(|trusted| trusted.url).collect();

        // Deleting or spoiling the record must not hide a revocation.
        let is_revoked = match (entry, &approval, &claim) {
            (Some(entry), ..) if entry.statement.is_some() || approved => self.is_revoked(entry)?,
            (_, Some(given), _) if self.is_revoked(given)? => true,
            (.., Some(claim)) => self.logs.revokes(
                &claim.registry_name,
                claim.release.statement_hash(),
                ContentDigest::of(&claim.files),
            )?,
            _ => self.has_revoked_files(&folder)?,
        };
        let mut cause = state.objection(&folder).map(|error| error.message);
        let is_retired =
            || claim.as_ref().is_some_and(|claim| claim.recall(self, &claim.slug).is_ok_and(|(_, old)| old));
        let condition = match (&claim, &approval) {
            _ if is_revoked => Condition::Revoked,
            (None, None) => Condition::Unmanaged,
            (Some(claim), _) if registries.is_empty() => {
                cause = Some(format!("{} is not allowlisted with a pinned key", claim.registry));
                Condition::Unmanaged
            }
            _ if cause.is_some() => Condition::Modified,
            (Some(_), _) if !approved && is_retired() => {
                cause = Some("it is signed by a retired key, and was not checked against the log here".to_owned());
                Condition::Unmanaged
            }
            (Some(_), _) => Condition::Verified,
            (None, _) if approved => Condition::Unsigned,
            (None, _) => Condition::Modified,
        };
        Ok(Examined {
            version: entry.map(|entry| entry.version.clone()),
            release: entry.and_then(Lineage::of),
            claimed_registry: claim.map(|claim| claim.registry),
            own: self.own_entry(&folder)?,
            has_bytecode: matches!(&state, OnDisk::Installed(_, found) if found.iter().any(|it| it.path.ends_with("__pycache__"))),
            condition,
            cause,
            name,
            registries,
            approved,
        })
    }

    /// Whether a folder with no record has files that are revoked.
    fn has_revoked_files(&self, folder: &Path) -> Result<bool> {
        let logs = self.pinned_logs()?;
        if logs.iter().all(|(_, log)| *log.revoked() == Default::default()) {
            return Ok(false);
        }
        let tree = SkillTree::of_folder(folder, &self.policy).map_err(Error::failed)?;
        self.revokes_content(ContentDigest::of(&tree.entries()))
    }
}
