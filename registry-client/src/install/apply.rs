//! The one way into a skills folder: every candidate, from every source, passes the gate here.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::PoisonError;

use registry_protocol::{Escalation, Selector, SkillName};

use super::change::{Action, Change};
use super::fetch::Candidate;
use super::gate::{History, Question};
use super::new_origin::Origin;
use super::parallel::side_by_side;
use super::request::{Approve, InstallOptions};
use crate::check::examine::Condition;
use crate::home::to_json;
use crate::registry::offer::REVOKED_HINT;
use crate::state::approvals::Approval;
use crate::state::inspect::{self, OnDisk};
use crate::state::lockfile::{Entry, Source};
use crate::state::origin::ForeignClaim;
use crate::state::staging::{Backup, Staging};
use crate::state::targets::{LockedPath, SkillsFolder};
use crate::state::{Outcome, Project};
use crate::{Error, ErrorKind, Result};

/// A skill's place in a project.
pub(super) struct Slot {
    pub(super) range: Selector,
    pub(super) targets: BTreeSet<LockedPath>,
    pub(super) locked: Option<Entry>,
    /// Whether another client's copy of the same files may be replaced.
    pub(super) adopts: bool,
}

impl Slot {
    /// The lockfile's entry afterwards. For the same version it stays as it is, unless more had to be approved.
    fn entry(&self, candidate: &Candidate, was_exceeded: bool) -> Entry {
        let followed = |entry: &Entry| match &entry.source {
            Source::Git { reference, .. } => reference.clone(),
            _ => None,
        };
        let facts = &candidate.facts;
        let kept = self.locked.as_ref().filter(|old| old.is_same_version(facts) && followed(old) == followed(facts));
        let entry = kept.filter(|_| !was_exceeded).unwrap_or(facts);
        Entry { range: self.range.clone(), targets: self.targets.clone(), ..entry.clone() }
    }

    /// All that the lockfile grants, if it covers the candidate and would not change.
    fn approve_by_lock(&self, candidate: &Candidate, entry: &Entry) -> Result<Vec<Escalation>> {
        if self.locked.as_ref() != Some(entry) {
            return Err(Error::failed(format!("installing {} would change skills.lock", candidate.label()))
                .hint("run it without --locked"));
        }
        let gains = candidate.at_gate().beyond_lock(entry);
        if gains.is_empty() {
            return Ok(candidate.at_gate().asks());
        }
        let (name, version) = (candidate.name.clone(), candidate.facts.version.clone());
        Err(Question { name, version, previous: None, is_escalation: true, gains }.refusal())
    }
}

/// A candidate that has passed the gate, and what is left to write.
pub(super) struct Placement {
    candidate: Candidate,
    adopts: bool,
    entry: Entry,
    /// What the files do. The lockfile's entry may claim more, to let a later version through.
    approved: Entry,
    change: Change,
    folders: Vec<SkillsFolder>,
    approvals: Vec<Approval>,
    /// The places that don't hold it yet.
    stale: Vec<PathBuf>,
}

impl Placement {
    fn has_work_at(&self, path: &Path) -> bool {
        self.stale.iter().any(|stale| stale == path) || self.approvals.iter().any(|approval| approval.path == path)
    }
}

impl Project<'_> {
    pub(super) fn place(
        &self,
        slot: &Slot,
        candidate: Candidate,
        options: &InstallOptions,
        approve: Approve,
    ) -> Result<Change> {
        let placement = self.admit(slot, candidate, options, approve)?;
        self.carry_out(vec![placement], options).remove(0)
    }

    /// What is at `path`, if the candidate may replace it.
    fn look(&self, path: &Path, candidate: &Candidate, adopts: bool, options: &InstallOptions) -> Result<OnDisk> {
        if adopts && !path.is_symlink() && ForeignClaim::read(path).is_some() {
            inspect::check_files(path, &candidate.label(), candidate.skill().files()).map(|()| OnDisk::Nothing)
        } else {
            self.inspect_for_change(path, &candidate.name, options.overwrite)
        }
    }

    /// Asks whatever must be asked, and writes nothing.
    pub(super) fn admit(
        &self,
        slot: &Slot,
        candidate: Candidate,
        options: &InstallOptions,
        approve: Approve,
    ) -> Result<Placement> {
        let (name, facts) = (&candidate.name, &candidate.facts);
        let folders = self.check_targets(name, &slot.targets)?;
        let mut change = Change::none(facts, folders.iter().map(|folder| folder.place_of(name)).collect());
        let look = |path: &Path| self.look(path, &candidate, slot.adopts, options);
        let on_disk = change.paths.iter().map(|path| look(path)).collect::<Result<Vec<_>>>()?;
        let in_place = change.paths.iter().map(|path| Approval::load(self.client, path)).collect::<Result<Vec<_>>>()?;
        let in_place: Vec<_> = in_place.into_iter().flatten().collect();

        let mut own = self.approved(name, &in_place)?;
        let mut elsewhere: Vec<_> = in_place.iter().filter(|given| given.project != self.root).cloned().collect();
        if own.is_empty() && elsewhere.len() == change.paths.len() {
            // It goes only where it is already, as with `--dir` from another project.
            own.extend(elsewhere.drain(..).map(|given| given.entry));
        } else if own.is_empty() {
            elsewhere.extend(self.approved_in_nested_projects(name)?);
        }
        let history = History {
            approved: own.iter().collect(),
            elsewhere: elsewhere.iter().map(|given| &given.entry).collect(),
            locked: slot.locked.as_ref(),
            installed: on_disk.iter().filter_map(OnDisk::entry).collect(),
        };
        let question = candidate.at_gate().question(&history, &|approved| candidate.rescan(self.client, approved));
        let entry = slot.entry(&candidate, question.as_ref().is_some_and(|it| it.is_escalation) && !options.locked);
        change.granted = match question {
            _ if options.locked => slot.approve_by_lock(&candidate, &entry)?,
            Some(question) if !approve(&question) => return Err(question.refusal()),
            question => question.map(|question| question.gains).unwrap_or_default(),
        };

        let is_current = |(path, state): &(&PathBuf, &OnDisk)| {
            state.entry().is_some_and(|old| old.is_same_version(facts)) && state.objection(path).is_none()
        };
        let stale = change.paths.iter().zip(&on_disk).filter(|place| !is_current(place));
        let stale: Vec<_> = stale.map(|(path, _)| path.clone()).collect();
        change.previous = history.installed.iter().map(|old| old.version.clone()).find(|old| *old != facts.version);
        if !stale.is_empty() {
            change.action = match change.previous {
                _ if slot.adopts => Action::Adopted,
                Some(_) => Action::Updated,
                None => Action::Installed,
            };
        }

        let approved = Entry { range: entry.range.clone(), targets: entry.targets.clone(), ..facts.clone() };
        let approval =
            |path: &PathBuf| Approval { path: path.clone(), project: self.root.clone(), entry: approved.clone() };
        let approvals = change.paths.iter().map(approval).filter(|approval| !in_place.contains(approval)).collect();
        Ok(Placement { candidate, adopts: slot.adopts, entry, approved, change, folders, approvals, stale })
    }

    /// Writes skills of different names side by side, so that the disk syncs their files together.
    pub(super) fn carry_out(&self, placements: Vec<Placement>, options: &InstallOptions) -> Vec<Result<Change>> {
        let mut results: Vec<_> = placements.iter().map(|placement| Ok(placement.change.clone())).collect();
        if options.dry_run {
            return results;
        }
        for folder in placements.iter().flat_map(|placement| &placement.folders).collect::<BTreeSet<_>>() {
            let is_stale = placements.iter().flat_map(|it| &it.stale).any(|path| path.parent() == Some(folder.path()));
            let staging = is_stale.then(|| Staging::open(self, folder));
            let work = placements.iter().zip(&mut results).filter_map(|(placement, result)| {
                let path = folder.place_of(&placement.candidate.name);
                let is_due = result.is_ok() && placement.folders.contains(folder) && placement.has_work_at(&path);
                is_due.then_some((placement, path, result))
            });
            side_by_side(work, |(placement, path, result)| {
                match self.write(placement, &path, staging.as_ref(), options) {
                    Ok(backup) => result.iter_mut().for_each(|change| change.backups.extend(backup.clone())),
                    Err(error) => *result = Err(error),
                }
            });
        }
        let mut placed = self.placed.lock().unwrap_or_else(PoisonError::into_inner);
        for (Placement { candidate, entry, approved, .. }, result) in placements.into_iter().zip(&mut results) {
            if result.is_ok() {
                match self.approve(&candidate.name, &approved) {
                    Ok(()) => _ = placed.insert(candidate.name, entry),
                    Err(error) => *result = Err(error),
                }
            }
        }
        results
    }

    /// Gives the backup, if one was made.
    fn write(
        &self,
        Placement { candidate, adopts, change, approvals, stale, .. }: &Placement,
        path: &PathBuf,
        staging: Option<&Result<Staging>>,
        options: &InstallOptions,
    ) -> Result<Option<PathBuf>> {
        // In this order, a crash can leave an approval without its files, but never files without their approval.
        approvals.iter().filter(|it| it.path == *path).try_for_each(|approval| approval.save(self.client))?;
        let Some(staging) = staging.filter(|_| stale.contains(path)) else { return Ok(None) };
        // Looked at again, since a person may have taken minutes to answer.
        let state = self.look(path, candidate, *adopts, options)?;
        let origin = to_json(&Origin::new(candidate, &change.granted))?;
        let staging = staging.as_ref().map_err(Error::clone)?;
        self.shelve(
            &state,
            staging.install(&candidate.name, candidate.skill().tree(), &origin, state.objection(path).is_some())?,
        )
    }

    /// Saves the approvals and the lockfile, once for a whole command. Nothing that they lack counts as done.
    pub(super) fn conclude(&mut self, mut outcomes: Vec<Outcome<Change>>) -> Vec<Outcome<Change>> {
        let placed = std::mem::take(self.placed.get_mut().unwrap_or_else(PoisonError::into_inner));
        let saved = self.save_approvals().and_then(|()| self.lock_entries(&placed));
        for Outcome { name, result } in &mut outcomes {
            match (result, &saved) {
                (Err(error), _) => self.tell_of_revoked_copies(name, error),
                (result, Err(error)) if placed.contains_key(name) => *result = Err(error.clone()),
                _ => {}
            }
        }
        outcomes
    }

    fn lock_entries(&mut self, entries: &BTreeMap<SkillName, Entry>) -> Result<()> {
        let mut lock = self.lock.clone();
        lock.skills.extend(entries.clone());
        if lock != self.lock {
            lock.save(&self.lock_path)?;
            self.lock = lock;
        }
        Ok(())
    }

    /// A refused install changes nothing, so a revoked version that it was to replace is still in use.
    fn tell_of_revoked_copies(&self, name: &SkillName, error: &mut Error) {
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

    pub(super) fn inspect_for_change(&self, path: &Path, name: &SkillName, overwrite: bool) -> Result<OnDisk> {
        let state = OnDisk::read(self.client, path, name)?;
        let Some(error) = state.objection(path).filter(|_| !overwrite) else { return Ok(state) };
        let adopt =
            ForeignClaim::read(path).and(error.hint.as_ref()).map(|hint| format!("{hint}; ")).unwrap_or_default();
        Err(Error::new(ErrorKind::Modified, error)
            .hint(format!("{adopt}to go on all the same, add --overwrite, which keeps a backup")))
    }

    /// The backup of a revoked skill must be no skill.
    pub(super) fn shelve(&self, state: &OnDisk, backup: Option<Backup>) -> Result<Option<PathBuf>> {
        let Some(backup) = backup else { return Ok(None) };
        match state.entry() {
            Some(entry) if self.client.is_revoked(entry)? => backup.disarm(),
            _ => Ok(Some(backup.path)),
        }
    }
}
