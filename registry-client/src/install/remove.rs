//! Takes skills out of a project.

use std::collections::BTreeSet;

use registry_protocol::SkillName;

use super::change::{Action, Change};
use crate::state::approvals::Approval;
use crate::state::inspect::OnDisk;
use crate::state::lockfile::Entry;
use crate::state::staging::Staging;
use crate::state::targets::LockedPath;
use crate::state::{Outcome, Project};
use crate::{Error, Result};

impl Project<'_> {
    /// Removes skills from the named folders, or from all, and then the skills that were there only for them. `overwrite`
    /// also removes edited ones, keeping a backup.
    pub fn remove(&mut self, names: &[SkillName], overwrite: bool) -> Vec<Outcome<Change>> {
        let mut selected = if names.is_empty() { Vec::new() } else { self.select(names, &self.usual_folders()) };
        let mut outcomes = Vec::new();
        while !selected.is_empty() {
            // Dependants go first.
            let is_free = |it: &Outcome<Entry>| {
                self.lock.dependants_of(&it.name).iter().all(|(other, _)| selected.iter().all(|it| it.name != **other))
            };
            let Outcome { name, result } = selected.remove(selected.iter().position(is_free).unwrap_or(0));
            let result = result.and_then(|entry| {
                let going = self.named_among(&entry);
                self.check_removable(&name, &going)?;
                self.remove_one(&name, entry, &going, overwrite)
            });
            outcomes.push(Outcome { name, result });
        }
        outcomes.extend(self.remove_unneeded(overwrite));
        outcomes
    }

    /// The same for skills that are no longer asked for. One that another needs stays, for that one.
    pub(crate) fn release(&mut self, names: &[SkillName], overwrite: bool) -> Vec<Outcome<Change>> {
        let mut outcomes = Vec::new();
        for name in names {
            let Some(entry) = self.lock.skills.get(name).cloned() else { continue };
            let dependants: BTreeSet<_> =
                self.lock.dependants_of(name).into_iter().map(|(other, _)| other.clone()).collect();
            let result = if dependants.is_empty() || !self.named.is_empty() {
                self.remove_one(name, entry.clone(), &self.named_among(&entry), overwrite)
            } else {
                let entry = Entry { required_by: dependants, ..entry };
                let change = Change::none(&entry, self.paths(name, &entry.targets));
                self.lock.skills.insert(name.clone(), entry);
                self.save_lock(&self.lock).map(|()| change)
            };
            outcomes.push(Outcome { name: name.clone(), result });
        }
        let removed = self.remove_unneeded(overwrite);
        outcomes.retain(|outcome| removed.iter().all(|it| it.name != outcome.name));
        outcomes.into_iter().chain(removed).collect()
    }

    /// Takes each skill that is there only for others out of the folders where none of those is.
    pub(super) fn remove_unneeded(&mut self, overwrite: bool) -> Vec<Outcome<Change>> {
        let mut outcomes = Vec::<Outcome<Change>>::new();
        loop {
            let unneeded = |(name, entry): (&SkillName, &Entry)| {
                let is_untried =
                    !entry.required_by.is_empty() && outcomes.iter().all(|it| it.name != *name || it.result.is_ok());
                let dependants = is_untried.then(|| self.lock.dependants_of(name))?;
                let needed_in =
                    dependants.iter().flat_map(|(other, _)| self.lock.skills[*other].targets.clone()).collect();
                let going = &entry.targets - &needed_in;
                // A repository's word that something is unneeded removes only what this user installed.
                let is_installed = self
                    .paths(name, &going)
                    .iter()
                    .any(|path| matches!(Approval::load(self.client, path), Ok(Some(_))));
                is_installed.then(|| (name.clone(), entry.clone(), going))
            };
            let Some((name, entry, going)) = self.lock.skills.iter().find_map(unneeded) else { return outcomes };
            let result = self.remove_one(&name, entry, &going, overwrite);
            outcomes.push(Outcome { name, result });
        }
    }

    fn named_among(&self, entry: &Entry) -> BTreeSet<LockedPath> {
        entry.targets.iter().filter(|target| self.named.is_empty() || self.named.contains(target)).cloned().collect()
    }

    fn check_removable(&self, name: &SkillName, going: &BTreeSet<LockedPath>) -> Result<()> {
        let is_there = |other: &&SkillName| !self.lock.skills[*other].targets.is_disjoint(going);
        if let Some(other) = self.lock.dependants_of(name).into_iter().map(|(other, _)| other).find(is_there) {
            return Err(Error::failed(format!("`{other}` needs `{name}`")).hint(format!("remove `{other}` too")));
        }
        Ok(())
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

    fn remove_one(
        &mut self,
        name: &SkillName,
        entry: Entry,
        going: &BTreeSet<LockedPath>,
        overwrite: bool,
    ) -> Result<Change> {
        self.check_writable()?;
        let (staying, mut folders) = (&entry.targets - going, self.check_targets(name, going)?);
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
        let shared = |target: &LockedPath| {
            let other = staying.iter().find(|other| self.peek(other) == self.peek(target))?;
            Some(format!(
                "`{name}` stays, since {target} and {other} are one folder, through a link; to remove it, name both"
            ))
        };
        let warnings = going.iter().filter_map(shared).collect();
        let change = Change { action: Action::Removed, backups, warnings, ..Change::none(&entry, paths) };
        if self.lock.skills.remove(name).is_some() {
            if !staying.is_empty() {
                self.lock.skills.insert(name.clone(), Entry { targets: staying, ..entry });
            }
            self.lock.note_dependants();
            self.save_lock(&self.lock)?;
        }
        Ok(change)
    }
}
