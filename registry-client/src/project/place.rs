//! The one way into a skills folder: every candidate, from every source, passes the gate here.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::PoisonError;

use registry_protocol::{Escalation, Selector, SkillName};

use super::fetch::Candidate;
use super::gate::{History, Question};
use super::inspect::OnDisk;
use super::install::{Approve, InstallOptions};
use super::origin::{ForeignClaim, Origin};
use super::records::{Approval, Entry, Source};
use super::swap::{Workbench, disarm};
use super::{Action, Change, Outcome, Project, adopt, side_by_side};
use crate::home::to_json;
use crate::{Error, ErrorKind, Result};

/// A skill's place in a project.
pub(super) struct Slot {
    pub(super) range: Selector,
    pub(super) targets: BTreeSet<String>,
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
        let gains = candidate.beyond_lock(entry);
        if gains.is_empty() {
            return Ok(candidate.asks());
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
    change: Change,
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
            adopt::check_files(path, &candidate.label(), candidate.skill().files()).map(|()| OnDisk::Nothing)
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
        self.check_targets(name, &slot.targets)?;
        let mut change = Change::none(facts, self.paths(name, &slot.targets));
        let look = |path: &Path| self.look(path, &candidate, slot.adopts, options);
        let on_disk = change.paths.iter().map(|path| look(path)).collect::<Result<Vec<_>>>()?;
        let approvals =
            change.paths.iter().map(|path| Approval::load(self.client, path)).collect::<Result<Vec<_>>>()?;
        let history = History {
            approved: approvals.iter().flatten().map(|approval| &approval.entry).collect(),
            locked: slot.locked.as_ref(),
            installed: on_disk.iter().filter_map(OnDisk::entry).collect(),
        };
        let question = candidate.question(self.client, &history);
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

        // The user approved what the files do. A lockfile's entry may claim more, to let a later version through.
        let approved = Entry { range: entry.range.clone(), targets: entry.targets.clone(), ..facts.clone() };
        let unrecorded = |(path, old): (&PathBuf, &Option<Approval>)| {
            let approval = Approval { path: path.clone(), project: self.root.clone(), entry: approved.clone() };
            Some(approval).filter(|approval| old.as_ref() != Some(approval))
        };
        let approvals = change.paths.iter().zip(&approvals).filter_map(unrecorded).collect();
        Ok(Placement { candidate, adopts: slot.adopts, entry, change, approvals, stale })
    }

    /// Writes skills of different names side by side, so that the disk syncs their files together.
    pub(super) fn carry_out(&self, placements: Vec<Placement>, options: &InstallOptions) -> Vec<Result<Change>> {
        let mut results: Vec<_> = placements.iter().map(|placement| Ok(placement.change.clone())).collect();
        if options.dry_run {
            return results;
        }
        let paths = placements.iter().flat_map(|placement| &placement.change.paths);
        for folder in paths.filter_map(|path| path.parent()).collect::<BTreeSet<_>>() {
            let is_stale = placements.iter().flat_map(|it| &it.stale).any(|path| path.parent() == Some(folder));
            let bench = is_stale.then(|| Workbench::open(self, folder));
            let work = placements.iter().zip(&mut results).filter_map(|(placement, result)| {
                let path = folder.join(placement.candidate.name.as_str());
                (result.is_ok() && placement.has_work_at(&path)).then_some((placement, path, result))
            });
            side_by_side(work, |(placement, path, result)| {
                match self.write(placement, &path, bench.as_ref(), options) {
                    Ok(backup) => result.iter_mut().for_each(|change| change.backups.extend(backup.clone())),
                    Err(error) => *result = Err(error),
                }
            });
        }
        let done = placements.into_iter().zip(&results).filter(|(_, result)| result.is_ok());
        let mut placed = self.placed.lock().unwrap_or_else(PoisonError::into_inner);
        placed.extend(done.map(|(placement, _)| (placement.candidate.name, placement.entry)));
        results
    }

    /// Gives the backup, if one was made.
    fn write(
        &self,
        Placement { candidate, adopts, change, approvals, stale, .. }: &Placement,
        path: &PathBuf,
        bench: Option<&Result<Workbench>>,
        options: &InstallOptions,
    ) -> Result<Option<PathBuf>> {
        // In this order, a crash can leave an approval without its files, but never files without their approval.
        approvals.iter().filter(|it| it.path == *path).try_for_each(|approval| approval.save(self.client))?;
        let Some(bench) = bench.filter(|_| stale.contains(path)) else { return Ok(None) };
        // Looked at again, since a person may have taken minutes to answer.
        let state = self.look(path, candidate, *adopts, options)?;
        let origin = to_json(&Origin::new(candidate, &change.granted))?;
        let bench = bench.as_ref().map_err(Error::clone)?;
        self.shelve(&state, bench.install(candidate, &origin, state.objection(path).is_some())?)
    }

    /// Saves the lockfile, once for a whole command. Nothing that it lacks counts as done.
    pub(super) fn conclude(&mut self, mut outcomes: Vec<Outcome<Change>>) -> Vec<Outcome<Change>> {
        let mut placed = std::mem::take(self.placed.get_mut().unwrap_or_else(PoisonError::into_inner));
        placed.retain(|name, entry| self.lock.skills.get(name) != Some(entry));
        if placed.is_empty() {
            return outcomes;
        }
        let mut lock = self.lock.clone();
        lock.skills.extend(placed.clone());
        match lock.save(&self.lock_path) {
            Ok(()) => self.lock = lock,
            Err(error) => outcomes
                .iter_mut()
                .filter(|it| placed.contains_key(&it.name))
                .for_each(|it| it.result = Err(error.clone())),
        }
        outcomes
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
    pub(super) fn shelve(&self, state: &OnDisk, backup: Option<PathBuf>) -> Result<Option<PathBuf>> {
        if let (Some(entry), Some(backup)) = (state.entry(), &backup)
            && self.client.is_revoked(entry)?
        {
            disarm(backup).map_err(Error::io("quarantine", backup))?;
        }
        Ok(backup)
    }
}
