//! Takes skills out of a project.

use std::collections::BTreeSet;

use registry_protocol::SkillName;

use super::change::{Action, Change};
use crate::Result;
use crate::state::approvals::Approval;
use crate::state::inspect::OnDisk;
use crate::state::lockfile::Entry;
use crate::state::staging::Staging;
use crate::state::{Outcome, Project};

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

    /// What removing these skills of the lockfile would do.
    pub(crate) fn removals(&self, names: &[SkillName]) -> Vec<Outcome<Change>> {
        let removal = |name: &SkillName| {
            let entry = self.lock.skills.get(name)?;
            let going = entry.targets.iter().filter(|target| self.named.is_empty() || self.named.contains(target));
            let change = Change { action: Action::Removed, ..Change::none(entry, self.paths(name, going)) };
            Some(Outcome { name: name.clone(), result: Ok(change) })
        };
        names.iter().filter_map(removal).collect()
    }

    fn remove_one(&mut self, name: &SkillName, entry: Entry, overwrite: bool) -> Result<Change> {
        self.check_writable()?;
        let (going, staying): (BTreeSet<_>, _) =
            entry.targets.iter().cloned().partition(|target| self.named.is_empty() || self.named.contains(target));
        let mut folders = self.check_targets(name, &going)?;
        // Through a link, a target that stays can be the same folder.
        folders.retain(|folder| !self.paths(name, &staying).contains(&folder.place_of(name)));
        let (paths, mut backups): (Vec<_>, _) =
            (folders.iter().map(|folder| folder.place_of(name)).collect(), Vec::new());
        let states =
            paths.iter().map(|path| self.inspect_for_change(path, name, overwrite)).collect::<Result<Vec<_>>>()?;
        for ((folder, path), state) in folders.iter().zip(&paths).zip(states) {
            if !matches!(state, OnDisk::Nothing) {
                let backup = Staging::open(self, folder)?.remove(path, state.objection(path).is_some())?;
                backups.extend(self.keep_backup(&state, backup)?);
            }
            Approval::forget(self.client, path)?;
        }
        if staying.is_empty() {
            self.end_approval(name)?;
        }
        let change = Change { action: Action::Removed, backups, ..Change::none(&entry, paths) };
        if self.lock.skills.remove(name).is_some() {
            if !staying.is_empty() {
                self.lock.skills.insert(name.clone(), Entry { targets: staying, ..entry });
            }
            self.lock.save(&self.lock_path)?;
        }
        Ok(change)
    }
}
