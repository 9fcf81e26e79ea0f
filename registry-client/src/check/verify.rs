//! Checks installed files, offline.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use registry_protocol::{SkillName, Version};
use serde::Serialize;

use crate::registry::offer::revoked;
use crate::state::approvals::Approval;
use crate::state::inspect::{Difference, OnDisk};
use crate::state::lockfile::Entry;
use crate::state::origin::Claim;
use crate::state::targets::resolve;
use crate::state::{Outcome, Project};
use crate::{Error, ErrorKind, Result};

/// A skill whose files are as they were installed.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Verified {
    /// The version that the files were checked against.
    pub version: Version,
    /// False for a skill from git or a folder, which is compared with the lockfile alone.
    pub signed: bool,
    /// Generated files, which no release covers.
    pub unchecked: Vec<Difference>,
}

impl Project<'_> {
    /// Checks every file against the signed release, the lockfile and the known revocations, offline.
    ///
    /// A copy in a folder that the lockfile doesn't name for the skill is checked too, since agents still load it.
    pub fn verify(&self, names: &[SkillName]) -> Vec<Outcome<Verified>> {
        let mut selected = self.select(names, &self.usual_folders());
        for (name, entry) in &self.lock.skills {
            let is_wanted = names.is_empty() || names.contains(name);
            let is_selected = selected.iter().any(|outcome| outcome.name == *name && outcome.result.is_ok());
            if is_wanted && !is_selected && self.stray_copies(name, entry).is_ok_and(|copies| !copies.is_empty()) {
                selected.retain(|outcome| outcome.name != *name);
                selected.push(Outcome { name: name.clone(), result: Ok(entry.clone()) });
            }
        }
        let verify = |Outcome { name, result }: Outcome<Entry>| Outcome {
            result: result.and_then(|entry| self.verify_one(&name, &entry)),
            name,
        };
        selected.into_iter().map(verify).collect()
    }

    /// The copies that `registry` installed, and that the entry's targets leave out.
    fn stray_copies(&self, name: &SkillName, entry: &Entry) -> Result<BTreeSet<PathBuf>> {
        let mut copies = BTreeSet::from_iter(self.paths(name, &self.usual_folders()));
        let approved: Vec<_> = self.approved_folders()?.into_iter().filter(|given| given.is_for(name)).collect();
        if self.named.is_empty() {
            copies.extend(approved.iter().map(|given| given.path.clone()));
        }
        let targets = self.paths(name, &entry.targets);
        copies.retain(|path| {
            let is_ours = Claim::read(path).is_some() || approved.iter().any(|given| given.path == *path);
            is_ours && path.is_dir() && !targets.contains(&resolve(path)) && !targets.contains(path)
        });
        Ok(copies.iter().map(|path| resolve(path)).collect())
    }

    fn verify_one(&self, name: &SkillName, entry: &Entry) -> Result<Verified> {
        let mut unchecked = Vec::new();
        for path in self.stray_copies(name, entry)? {
            self.verify_stray(name, entry, &path).map_err(|error| match error.kind {
                ErrorKind::Modified => error.hint("skills.lock doesn't name that folder; name it with `registry install --overwrite --dir`, or delete the copy"),
                _ => error,
            })?;
        }
        for folder in self.check_targets(name, &entry.targets)? {
            let path = folder.place_of(name);
            let cause = match self.verify_copy(name, &path)? {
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

    /// It must be the locked version, or the one that this user approved for that folder.
    fn verify_stray(&self, name: &SkillName, locked: &Entry, path: &Path) -> Result<()> {
        let (state, approval) = (self.verify_copy(name, path)?, Approval::load(self.client, path)?);
        match state.entry() {
            Some(held)
                if !held.has_files_of(locked) && approval.is_none_or(|given| !held.has_files_of(&given.entry)) =>
            {
                let cause =
                    format!("{} holds {}, but skills.lock has {}", path.display(), held.version, locked.version);
                Err(Error::new(ErrorKind::Modified, cause))
            }
            _ => Ok(()),
        }
    }

    /// What is at `path`, unless it is revoked, edited or not ours.
    fn verify_copy(&self, name: &SkillName, path: &Path) -> Result<OnDisk> {
        let state = OnDisk::read(self.client, path, name)?;
        match state.entry() {
            Some(old) if self.client.is_revoked(old)? => return Err(revoked(&format!("{name}@{}", old.version), None)),
            Some(old) if old.statement.is_some() => self.check_key(name, path)?,
            _ => {}
        }
        match state.objection(path) {
            Some(error) if error.hint.is_some() => Err(error),
            Some(error) => Err(error.hint("`registry install --overwrite` restores it, and keeps a backup")),
            None => Ok(state),
        }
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
}
