//! Checks installed files, offline.

use std::path::Path;

use registry_protocol::{SkillName, Version};
use serde::Serialize;

use super::inspect::{Difference, OnDisk};
use super::origin::Claim;
use super::records::{Approval, Entry};
use super::{Outcome, Project};
use crate::offer::revoked;
use crate::{Error, ErrorKind, Result};

/// A skill whose files are as they were installed.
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
}
