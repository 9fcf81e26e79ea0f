//! Takes skills out of a project.

use std::collections::BTreeSet;

use registry_protocol::SkillName;

use super::inspect::OnDisk;
use super::records::{Approval, Entry};
use super::swap::Workbench;
use super::{Action, Change, Outcome, Project};
use crate::Result;

impl Project<'_> {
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
        let change = Change { action: Action::Removed, backups, ..Change::none(&entry, paths) };
        if self.lock.skills.remove(name).is_some() {
            self.lock.skills.extend(
                Some((name.clone(), Entry { targets: staying, ..entry }))
                    .filter(|(_, entry)| !entry.targets.is_empty()),
            );
            self.lock.save(&self.lock_path)?;
        }
        Ok(change)
    }
}
