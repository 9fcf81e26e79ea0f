//! Lists what is installed, and what is behind.

use std::collections::BTreeSet;
use std::path::PathBuf;

use registry_protocol::api::{Chosen, VersionState, Wanted};
use registry_protocol::{Selector, SkillName, Version};
use serde::Serialize;

use crate::net::address::RegistryUrl;
use crate::registry::offer::Offer;
use crate::registry::remote::Remote;
use crate::state::inspect::OnDisk;
use crate::state::lockfile::{Entry, Source};
use crate::state::{Outcome, Project};
use crate::{Error, Result};

/// One skill of a project, as [`Project::list`] gives it.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Listed {
    /// The skill's name, which is also its folder's.
    pub name: SkillName,
    /// The version in the lockfile, or the approved one if the lockfile doesn't list the skill.
    pub version: Version,
    /// The range or tag that an update follows.
    pub range: Selector,
    /// None for an unsigned skill.
    pub registry: Option<RegistryUrl>,
    /// The git repository or the folder of an unsigned skill.
    pub unsigned: Option<String>,
    /// The folders where it should be installed.
    pub paths: Vec<PathBuf>,
    /// The version on disk, if every folder has the same one.
    pub installed: Option<Version>,
    /// False for a skill that is still on disk, though skills.lock doesn't list it.
    pub locked: bool,
    /// As far as is known, without asking the registry.
    pub revoked: bool,
    /// The skills that need it, if it is there only for them.
    #[serde(rename = "requiredBy", skip_serializing_if = "Vec::is_empty")]
    pub required_by: Vec<SkillName>,
}

/// The versions of a skill that is revoked or has a newer release.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Outdated {
    /// The version on disk, or else the locked one.
    pub current: Version,
    /// The highest version in the skill's range.
    pub wanted: Version,
    /// What the `latest` tag gives, even outside the range. None if it gives no published version.
    pub latest: Option<Version>,
    /// Whether the locked version is revoked.
    pub revoked: bool,
    /// Present if the skill is deprecated or renamed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deprecation: Option<registry_protocol::api::Deprecation>,
}

impl Project<'_> {
    fn version_on_disk(&self, name: &SkillName, paths: &[PathBuf]) -> Option<Version> {
        let version = |path: &PathBuf| Some(OnDisk::read(self.client, path, name).ok()?.entry()?.version.clone());
        paths.iter().map(version).reduce(|a, b| a.filter(|a| Some(a) == b.as_ref())).flatten()
    }

    /// The skills that are on disk, though skills.lock doesn't list them.
    pub fn unlocked(&self) -> Vec<SkillName> {
        self.unlocked_entries(&self.usual_folders()).into_keys().collect()
    }

    /// The registry to export the lockfile from, the versions to choose there, and the skills that are from elsewhere.
    #[doc(hidden)]
    pub fn to_export(&self) -> Result<(Remote, Vec<Chosen>, Vec<SkillName>)> {
        let names: BTreeSet<_> = self.lock.skills.values().filter_map(|entry| entry.source.log_name()).collect();
        let remote = match self.lock.skills.values().find(|entry| entry.source.log_name().is_some()) {
            None => {
                return Err(Error::failed("no skills.lock here or above lists a skill from a registry")
                    .hint("run it in the project"));
            }
            Some(entry) if names.len() == 1 && self.client.options.registry.is_none() => {
                self.client.remote_for(&entry.source)?
            }
            Some(_) => self.client.remote()?,
        };
        let log_name = remote.key()?.name();
        let mut chosen = Vec::new();
        let mut others = Vec::new();
        for (name, entry) in &self.lock.skills {
            if entry.source.log_name() == Some(log_name) {
                chosen.push(Chosen { name: name.as_str().parse()?, versions: vec![entry.version.clone()], since: 0 });
            } else {
                others.push(name.clone());
            }
        }
        if chosen.is_empty() {
            return Err(
                Error::failed(format!("nothing in skills.lock is from {}", remote.url())).hint("check --registry")
            );
        }
        Ok((remote, chosen, others))
    }

    /// Lists the skills in the lockfile, and others that this user installed here. It contacts nothing.
    pub fn list(&self) -> Vec<Listed> {
        let listed = |(name, entry): (SkillName, Entry)| {
            let revoked = self.client.is_revoked(&entry).unwrap_or(false);
            let paths = self.paths(&name, &entry.targets);
            let (registry, unsigned) = match entry.source {
                Source::Registry { url, .. } => (Some(url), None),
                other => (None, Some(other.identity())),
            };
            let installed = self.version_on_disk(&name, &paths);
            let locked = self.lock.skills.contains_key(&name);
            Listed {
                name,
                version: entry.version,
                range: entry.range,
                registry,
                unsigned,
                paths,
                installed,
                locked,
                required_by: entry.required_by.into_iter().collect(),
                revoked,
            }
        };
        self.entries(&self.usual_folders()).into_iter().map(listed).collect()
    }

    /// The skills that are revoked or deprecated, or have a newer version in or out of their range.
    pub fn outdated(&self) -> Vec<Outcome<Outdated>> {
        let entries: Vec<_> = self
            .entries(&self.usual_folders())
            .into_iter()
            .filter(|(_, entry)| entry.source.log_name().is_some())
            .map(|(name, entry)| (self.client.remote_for(&entry.source), name, entry))
            .collect();
        let mut requests = Vec::new();
        for (remote, name, entry) in &entries {
            for selector in [entry.range.clone(), Selector::default()] {
                requests.extend(remote.clone().map(|remote| (remote, Wanted { name: name.clone(), selector })));
            }
        }
        let offered = |offer: Offer| {
            if offer.state == VersionState::Published { Some(offer.release.version.clone()) } else { None }
        };
        let mut versions = self.offers(&requests, false).into_iter();
        let mut compare = |current: Version, entry: &Entry| {
            let [wanted, latest] = [(); 2].map(|()| versions.next().expect("there are two results for each skill"));
            // A skill that has only pre-releases has no `latest`, which is no failure.
            let wanted = wanted?;
            let (deprecation, latest) = (wanted.deprecation.clone(), latest.ok().and_then(offered));
            let wanted = offered(wanted).unwrap_or_else(|| current.clone());
            let revoked = self.client.is_revoked(entry)?;
            let is_behind = wanted > current || latest.as_ref() > Some(&current);
            if !is_behind && !revoked && deprecation.is_none() {
                return Ok(None);
            }
            Ok(Some(Outdated { current, wanted, latest, revoked, deprecation }))
        };
        let outcomes = entries.into_iter().map(|(remote, name, entry)| {
            let current =
                self.version_on_disk(&name, &self.paths(&name, &entry.targets)).unwrap_or(entry.version.clone());
            (name, remote.and_then(|_| compare(current, &entry)))
        });
        outcomes.filter_map(|(name, result)| Some(Outcome { name, result: result.transpose()? })).collect()
    }
}
