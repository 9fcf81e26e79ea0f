//! Carries out a plan: the one way into a skills folder.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use registry_protocol::{Escalation, SkillName};

use super::admit::Placement;
use super::new_origin::Origin;
use super::parallel::{AT_ONCE, side_by_side, turn_if_large};
use super::plan::{Step, Work};
use super::request::InstallOptions;
use crate::check::examine::Condition;
use crate::check::names;
use crate::home::to_json;
use crate::registry::offer::REVOKED_HINT;
use crate::state::Project;
use crate::state::inspect::OnDisk;
use crate::state::staging::{Backup, Staging};
use crate::state::targets::SkillsFolder;
use crate::{Error, Result};

impl Step {
    /// What is to be written, and what was approved for it, unless it has failed or its question is open.
    fn approved(&self) -> Option<(&Placement, &[Escalation])> {
        match &self.work {
            Ok(Work { placement: Some(placement), question: None, change }) => Some((placement, &change.granted)),
            _ => None,
        }
    }
}

fn fail_approved(steps: &mut [Step], error: &Error) {
    for step in steps {
        if step.approved().is_some() {
            step.work = Err(error.clone());
        }
    }
}

impl Project<'_> {
    /// A step that can't be carried out is left with its error.
    pub(super) fn apply(&mut self, steps: &mut [Step], options: &InstallOptions) {
        if let Err(error) = self.check_writable() {
            return fail_approved(steps, &error);
        }
        for batch in steps.chunks_mut(AT_ONCE) {
            let folders = batch.iter().filter_map(Step::approved).flat_map(|(placement, _)| placement.folders.clone());
            for folder in folders.collect::<BTreeSet<_>>() {
                self.write_batch(batch, &folder, options);
            }
        }
        if let Err(error) = self.record(steps, options) {
            fail_approved(steps, &error);
        }
        self.warn_of_clashes(steps);
    }

    /// Writes skills side by side, so that the disk syncs their files together.
    fn write_batch(&self, batch: &mut [Step], folder: &SkillsFolder, options: &InstallOptions) {
        let mut stale = batch.iter().filter_map(Step::approved).flat_map(|(placement, _)| &placement.stale);
        let has_files_to_write = stale.any(|path| path.parent() == Some(folder.path()));
        let staging = if has_files_to_write { Some(Staging::open(self, folder)) } else { None };
        side_by_side(batch, |step| {
            let Some((placement, granted)) = step.approved() else { return };
            if !placement.folders.contains(folder) {
                return;
            }
            let written = self.write(placement, granted, &folder.place_of(&step.name), staging.as_ref(), options);
            match (written, &mut step.work) {
                (Ok(backup), Ok(work)) => work.change.backups.extend(backup),
                (Err(error), work) => *work = Err(error),
                (Ok(_), Err(_)) => {}
            }
        });
    }

    /// Gives the backup, if one was made.
    fn write(
        &self,
        Placement { candidate, adopts, replaces, approvals, stale, .. }: &Placement,
        granted: &[Escalation],
        path: &Path,
        staging: Option<&Result<Staging>>,
        options: &InstallOptions,
    ) -> Result<Option<PathBuf>> {
        let _turn = turn_if_large(candidate.files.iter().map(|file| file.size).sum());
        let swap = match staging {
            Some(staging) if stale.iter().any(|stale| stale == path) => {
                Some((staging.as_ref().map_err(Error::clone)?, candidate.read_files(self.client)?))
            }
            _ => None,
        };
        // In this order, a crash can leave an approval without its files, but never files without their approval.
        for approval in approvals.iter().filter(|approval| approval.path == path) {
            approval.save(self.client)?;
        }
        let Some((staging, files)) = swap else { return Ok(None) };
        let origin = to_json(&Origin::new(candidate, granted))?;
        // Looked at again, since a person may have taken minutes to answer.
        let state = self.look(path, candidate, *adopts, options)?;
        let backup = staging.install(&candidate.name, &files, &origin, state.objection(path).is_some())?;
        let mut kept = self.keep_backup(&state, backup)?;
        for old in replaces.iter().filter(|old| old.parent() == path.parent()) {
            kept = kept.or(staging.remove(old, true)?.map(|backup| backup.path));
        }
        Ok(kept)
    }

    fn warn_of_clashes(&self, steps: &[Step]) {
        let mut written = BTreeMap::<_, Vec<_>>::new();
        for (placement, _) in steps.iter().filter_map(Step::approved) {
            for folder in placement.stale.iter().filter_map(|path| path.parent()) {
                written.entry(folder).or_default().push(&placement.candidate.name);
            }
        }
        for warning in written.iter().flat_map(|(folder, names)| names::clashes(folder, names)) {
            self.client.logs.warn(warning);
        }
    }

    /// Saves the approvals and the lockfile, once for a whole plan. Nothing that they lack counts as done.
    fn record(&mut self, steps: &[Step], options: &InstallOptions) -> Result<()> {
        let mut lock = self.lock.clone();
        for (Placement { candidate, entry, approved, .. }, _) in steps.iter().filter_map(Step::approved) {
            self.approve(&candidate.name, approved)?;
            lock.skills.insert(candidate.name.clone(), entry.clone());
        }
        self.save_approvals()?;
        if !options.locked {
            lock.note_dependants();
        }
        if lock != self.lock {
            self.save_lock(&lock)?;
            self.lock = lock;
        }
        Ok(())
    }

    /// A refused install changes nothing, so a revoked version that it was to replace is still in use.
    pub(super) fn tell_of_revoked_copies(&self, name: &SkillName, error: &mut Error) {
        let mut active = self.paths(name, &self.targets_for(self.lock.skills.get(name)));
        active.retain(|path| self.client.examine(path).is_ok_and(|found| found.condition == Condition::Revoked));
        if active.is_empty() {
            return;
        }
        let places: Vec<_> = active.iter().map(|path| path.display().to_string()).collect();
        error.message += &format!("; a revoked copy is still active in {}", places.join(", "));
        let global = if self.is_global { " --global" } else { "" };
        let then = match error.hint.take() {
            Some(hint) if hint != REVOKED_HINT => hint,
            _ => {
                format!("run `registry update{global} {name}` for another version, or `registry remove{global} {name}`")
            }
        };
        error.hint =
            Some(format!("run `registry audit --fix{global}` to take it out of every agent's sight; then {then}"));
    }

    /// The backup of a revoked skill must be no skill.
    pub(super) fn keep_backup(&self, state: &OnDisk, backup: Option<Backup>) -> Result<Option<PathBuf>> {
        let Some(backup) = backup else { return Ok(None) };
        match state.entry() {
            Some(entry) if self.client.is_revoked(entry)? => backup.disarm(),
            _ => Ok(Some(backup.path)),
        }
    }
}
