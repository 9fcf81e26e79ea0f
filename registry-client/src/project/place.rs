//! The one way into a skills folder: every candidate, from every source, passes the gate here.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use registry_protocol::{Escalation, Selector, SkillName};

use super::fetch::Candidate;
use super::gate::{History, Question};
use super::inspect::OnDisk;
use super::install::{Approve, InstallOptions};
use super::origin::{ForeignClaim, Origin};
use super::records::{Approval, Entry, Source};
use super::swap::{Workbench, disarm};
use super::{Action, Change, Outcome, Project, adopt};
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

impl Project<'_> {
    pub(super) fn place(
        &mut self,
        slot: &Slot,
        candidate: &Candidate,
        options: &InstallOptions,
        approve: Approve,
    ) -> Result<Change> {
        let (name, facts) = (&candidate.name, &candidate.facts);
        self.check_targets(name, &slot.targets)?;
        let mut change = Change::none(facts.version.clone(), self.paths(name, &slot.targets));
        let look = |path: &Path| match ForeignClaim::read(path).filter(|_| slot.adopts && !path.is_symlink()) {
            Some(_) => {
                adopt::check_files(path, &candidate.label(), candidate.skill().files()).map(|()| OnDisk::Nothing)
            }
            None => self.inspect_for_change(path, name, options.overwrite),
        };
        let on_disk = change.paths.iter().map(|path| look(path)).collect::<Result<Vec<_>>>()?;
        let approvals =
            change.paths.iter().map(|path| Approval::load(self.client, path)).collect::<Result<Vec<_>>>()?;
        let history = History {
            approved: approvals.iter().flatten().map(|approval| &approval.entry).collect(),
            locked: slot.locked.as_ref(),
            installed: on_disk.iter().filter_map(OnDisk::entry).collect(),
        };
        let question = candidate.question(self.client, &history);
        let entry = slot.entry(candidate, question.as_ref().is_some_and(|it| it.is_escalation) && !options.locked);
        change.granted = match question {
            _ if options.locked => slot.approve_by_lock(candidate, &entry)?,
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
        if options.dry_run {
            return Ok(change);
        }

        // The user approved what the files do. A lockfile's entry may claim more, to let a later version through.
        let approved = Entry { range: entry.range.clone(), targets: entry.targets.clone(), ..facts.clone() };
        // In this order, a crash can leave an approval without its files, but never files without their approval.
        for (path, old) in change.paths.iter().zip(&approvals) {
            let approval = Approval { path: path.clone(), project: self.root.clone(), entry: approved.clone() };
            if old.as_ref() != Some(&approval) {
                approval.save(self.client)?;
            }
        }
        for path in &stale {
            let bench = Workbench::open(self, path.parent().unwrap_or(path))?;
            // Looked at again, since a person may have taken minutes to answer.
            let (state, origin) = (look(path)?, to_json(&Origin::new(candidate, &change.granted))?);
            let backup = bench.install(candidate, &origin, state.objection(path).is_some())?;
            change.backups.extend(self.shelve(&state, backup)?);
        }
        if self.lock.skills.get(name) != Some(&entry) {
            self.lock.skills.insert(name.clone(), entry);
            self.unsaved.push(name.clone());
        }
        Ok(change)
    }

    /// Saves the lockfile, once for a whole command. Nothing that it lacks counts as done.
    pub(super) fn conclude(&mut self, mut outcomes: Vec<Outcome<Change>>) -> Vec<Outcome<Change>> {
        if !self.unsaved.is_empty()
            && let Err(error) = self.lock.save(&self.lock_path)
        {
            outcomes
                .iter_mut()
                .filter(|it| self.unsaved.contains(&it.name))
                .for_each(|it| it.result = Err(error.clone()));
        } else {
            self.unsaved.clear();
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
