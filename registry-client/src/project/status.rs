//! Lists, verifies and removes what is installed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use registry_protocol::api::{Chosen, VersionState, Wanted};
use registry_protocol::{Selector, SkillName, Version};
use serde::Serialize;

use super::inspect::{Difference, OnDisk};
use super::origin::Claim;
use super::records::{Approval, Entry, Source};
use super::swap::Workbench;
use super::{Action, Change, Outcome, Project};
use crate::offer::{Offer, revoked};
use crate::{Error, ErrorKind, RegistryUrl, Remote, Result};

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Listed {
    pub name: SkillName,
    pub version: Version,
    pub range: Selector,
    /// None for an unsigned skill.
    pub registry: Option<RegistryUrl>,
    /// The git repository or the folder of an unsigned skill.
    pub unsigned: Option<String>,
    pub paths: Vec<PathBuf>,
    /// The version on disk, if every folder has the same one.
    pub installed: Option<Version>,
    /// False for a skill that is still on disk, though skills.lock doesn't list it.
    pub locked: bool,
    /// As far as is known, without asking the registry.
    pub revoked: bool,
}

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Outdated {
    pub current: Version,
    /// The highest version in the skill's range.
    pub wanted: Version,
    pub latest: Option<Version>,
    /// Whether the locked version is revoked.
    pub revoked: bool,
}

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Verified {
    pub version: Version,
    /// False for a skill from git or a folder, which is compared with the lockfile alone.
    pub signed: bool,
    /// Generated files, which no release covers.
    pub unchecked: Vec<Difference>,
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
        let (log_name, mut chosen, mut others) = (remote.key()?.name(), Vec::new(), Vec::new());
        for (name, entry) in &self.lock.skills {
            match entry.source.log_name() == Some(log_name) {
                true => chosen.push(Chosen {
                    name: name.as_str().parse()?,
                    versions: vec![entry.version.clone()],
                    since: 0,
                }),
                false => others.push(name.clone()),
            }
        }
        if chosen.is_empty() {
            return Err(
                Error::failed(format!("nothing in skills.lock is from {}", remote.url())).hint("check --registry")
            );
        }
        Ok((remote, chosen, others))
    }

    pub fn list(&self) -> Vec<Listed> {
        let listed = |(name, entry): (SkillName, Entry)| {
            let revoked = self.client.is_revoked(&entry).unwrap_or(false);
            let paths = self.paths(&name, &entry.targets);
            let (registry, unsigned) = match entry.source {
                Source::Registry { url, .. } => (Some(url), None),
                other => (None, Some(other.identity())),
            };
            let (installed, locked) = (self.version_on_disk(&name, &paths), self.lock.skills.contains_key(&name));
            Listed {
                name,
                version: entry.version,
                range: entry.range,
                registry,
                unsigned,
                paths,
                installed,
                locked,
                revoked,
            }
        };
        self.entries(&self.usual_folders()).into_iter().map(listed).collect()
    }

    /// The skills that are revoked, or have a newer version in or out of their range.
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
        let offered =
            |offer: Offer| Some(offer.release.version.clone()).filter(|_| offer.state == VersionState::Published);
        let mut versions = self.offers(&requests, false).into_iter().map(|offer| offer.map(offered));
        let mut compare = |current: Version, entry: &Entry| {
            let [wanted, latest] = [(); 2].map(|()| versions.next().expect("there are two results for each skill"));
            // A skill that has only pre-releases has no `latest`, which is no failure.
            let (wanted, latest) = (wanted?.unwrap_or_else(|| current.clone()), latest.ok().flatten());
            let revoked = self.client.is_revoked(entry)?;
            let is_behind = wanted > current || latest.as_ref() > Some(&current);
            Ok((is_behind || revoked).then_some(Outdated { current, wanted, latest, revoked }))
        };
        let outcomes = entries.into_iter().map(|(remote, name, entry)| {
            let current =
                self.version_on_disk(&name, &self.paths(&name, &entry.targets)).unwrap_or(entry.version.clone());
            (name, remote.and_then(|_| compare(current, &entry)))
        });
        outcomes.filter_map(|(name, result)| Some(Outcome { name, result: result.transpose()? })).collect()
    }

    /// Checks every file against the signed release, the lockfile and the known revocations, offline.
    pub fn verify(&self, names: &[SkillName]) -> Vec<Outcome<Verified>> {
        let verify = |Outcome { name, result }: Outcome<Entry>| Outcome {
            result: result.and_then(|entry| self.verify_one(&name, &entry)),
            name,
        };
        self.select(names, &self.usual_folders()).into_iter().map(verify).collect()
    }

    fn verify_one(&self, name: &SkillName, entry: &Entry) -> Result<Verified> {
        let mut unchecked = Vec::new();
        for path in self.paths(name, &entry.targets) {
            let state = OnDisk::read(self.client, &path, name)?;
            match state.entry() {
                Some(old) if self.client.is_revoked(old)? => {
                    return Err(revoked(&format!("{name}@{}", old.version), None));
                }
                Some(old) if old.statement.is_some() => self.check_key(name, &path)?,
                _ => {}
            }
            if let Some(error) = state.objection(&path) {
                let hint = error
                    .hint
                    .clone()
                    .unwrap_or_else(|| "`registry install --overwrite` restores it, and keeps a backup".to_owned());
                return Err(error.hint(hint));
            }
            let cause = match state {
                OnDisk::Installed(release, differences) if release.has_files_of(entry) => {
                    unchecked.extend(differences);
                    continue;
                }
                OnDisk::Installed(release, _) => {
                    format!("holds {}, but skills.lock has {}", release.version, entry.version)
                }
                _ => "is missing".to_owned(),
            };
            return Err(
                Error::new(ErrorKind::Modified, format!("{} {cause}", path.display())).hint("run `registry install`")
            );
        }
        Ok(Verified { version: entry.version.clone(), signed: entry.statement.is_some(), unchecked })
    }

    /// A retired key may be in a thief's hands, so its signature counts only on what this user once found in the log.
    fn check_key(&self, name: &SkillName, path: &Path) -> Result<()> {
        let claim = Claim::read(path).ok_or_else(|| Error::failed(format!("{} has just changed", path.display())))?;
        let ((_, is_retired), statement) = (claim.recall(self.client, name)?, Some(claim.release.statement_hash()));
        if is_retired && Approval::load(self.client, path)?.is_none_or(|approval| approval.entry.statement != statement)
        {
            let message =
                format!("{} is signed by a retired key, and was not checked against the log here", path.display());
            return Err(Error::new(ErrorKind::Untrusted, message).hint("run `registry install`"));
        }
        Ok(())
    }

    /// Removes skills from the named folders, or from all. `overwrite` also removes edited ones, keeping a backup.
    pub fn remove(&mut self, names: &[SkillName], overwrite: bool) -> Vec<Outcome<Change>> {
        let selected = if names.is_empty() { Vec::new() } else { self.select(names, &self.usual_folders()) };
        let remove = |Outcome { name, result }: Outcome<Entry>| Outcome {
            result: result.and_then(|entry| self.remove_one(&name, entry, overwrite)),
            name,
        };
        selected.into_iter().map(remove).collect()
    }

    fn remove_one(&mut self, name: &SkillName, entry: Entry, overwrite: bool) -> Result<Change> {
        let (going, staying): (BTreeSet<_>, _) =
            entry.targets.iter().cloned().partition(|target| self.named.is_empty() || self.named.contains(target));
        self.check_targets(name, &going)?;
        let (mut paths, mut backups) = (self.paths(name, &going), Vec::new());
        // Through a link, a target that stays can be the same folder.
        paths.retain(|path| !self.paths(name, &staying).contains(path));
        let states =
            paths.iter().map(|path| self.inspect_for_change(path, name, overwrite)).collect::<Result<Vec<_>>>()?;
        for (path, state) in paths.iter().zip(states) {
            if !matches!(state, OnDisk::Nothing) {
                let bench = Workbench::open(self, path.parent().unwrap_or(path))?;
                let backup = bench.remove(path, state.objection(path).is_some())?;
                backups.extend(self.shelve(&state, backup)?);
            }
            Approval::forget(self.client, path)?;
        }
        let version = entry.version.clone();
        if self.lock.skills.remove(name).is_some() {
            self.lock.skills.extend(
                Some((name.clone(), Entry { targets: staying, ..entry }))
                    .filter(|(_, entry)| !entry.targets.is_empty()),
            );
            self.lock.save(&self.lock_path)?;
        }
        Ok(Change { action: Action::Removed, backups, ..Change::none(version, paths) })
    }
}
