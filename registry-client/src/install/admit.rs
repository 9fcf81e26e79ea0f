//! Compares a candidate with the project and puts it to the gate, whatever its source. Nothing here writes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use registry_protocol::{Escalation, Selector, SkillName};

use super::change::{Action, Change};
use super::fetch::Candidate;
use super::gate::{History, Question};
use super::plan::Work;
use super::request::InstallOptions;
use crate::state::Project;
use crate::state::approvals::Approval;
use crate::state::inspect::{self, OnDisk};
use crate::state::lockfile::{Entry, Source};
use crate::state::origin::{Claim, OtherClientClaim};
use crate::state::targets::{LockedPath, SkillsFolder};
use crate::{Error, ErrorKind, Result};

/// A skill's place in a project.
pub(super) struct Slot {
    pub(super) range: Selector,
    pub(super) targets: BTreeSet<LockedPath>,
    pub(super) locked: Option<Entry>,
    /// Empty for a skill that was asked for.
    pub(super) required_by: BTreeSet<SkillName>,
    /// Whether another client's copy of the same files may be replaced.
    pub(super) adopts: bool,
    /// Such copies under another name, which are moved to the backups.
    pub(super) replaces: Vec<PathBuf>,
}

impl Slot {
    /// The lockfile's entry afterwards. For the same version it stays as it is, unless more had to be approved.
    fn entry(&self, candidate: &Candidate, was_exceeded: bool) -> Entry {
        let followed = |entry: &Entry| match &entry.source {
            Source::Git { reference, .. } => reference.clone(),
            _ => None,
        };
        let facts = &candidate.facts;
        let entry = match &self.locked {
            Some(old) if !was_exceeded && old.is_same_version(facts) && followed(old) == followed(facts) => old,
            _ => facts,
        };
        Entry {
            range: self.range.clone(),
            targets: self.targets.clone(),
            required_by: self.required_by.clone(),
            ..entry.clone()
        }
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

/// What is to be written for one candidate.
pub(super) struct Placement {
    pub(super) candidate: Candidate,
    pub(super) adopts: bool,
    pub(super) replaces: Vec<PathBuf>,
    /// For the lockfile.
    pub(super) entry: Entry,
    /// What the files do. The lockfile's entry may claim more, to let a later version through.
    pub(super) approved: Entry,
    pub(super) folders: Vec<SkillsFolder>,
    /// The folders' records that are missing or out of date.
    pub(super) approvals: Vec<Approval>,
    /// The places that don't hold it yet.
    pub(super) stale: Vec<PathBuf>,
}

impl Project<'_> {
    pub(super) fn admit(&self, slot: &Slot, mut candidate: Candidate, options: &InstallOptions) -> Result<Work> {
        candidate.scan_for(self.client, slot.locked.as_ref());
        let (name, facts) = (&candidate.name, &candidate.facts);
        let folders = self.check_targets(name, &slot.targets)?;
        let mut change = Change::none(facts, folders.iter().map(|folder| folder.place_of(name)).collect());
        let (mut on_disk, mut in_place) = (Vec::new(), Vec::new());
        for path in &change.paths {
            on_disk.push(self.look(path, &candidate, slot.adopts, options)?);
            in_place.extend(Approval::load(self.client, path)?);
        }

        let (own, elsewhere) = self.earlier_approvals(name, &in_place, change.paths.len())?;
        let history = History {
            approved: own.iter().collect(),
            elsewhere: elsewhere.iter().collect(),
            locked: slot.locked.as_ref(),
            installed: on_disk.iter().filter_map(OnDisk::entry).collect(),
        };
        let mut question = candidate.at_gate().question(&history, &|approved| candidate.rescan(self.client, approved));
        let entry = slot.entry(&candidate, question.as_ref().is_some_and(|it| it.is_escalation) && !options.locked);
        if options.locked {
            change.granted = slot.approve_by_lock(&candidate, &entry)?;
            question = None;
        } else if let Some(question) = &question {
            change.granted.clone_from(&question.gains);
        }

        change.required_by = slot.required_by.iter().cloned().collect();

        let mut stale = Vec::new();
        for (path, state) in change.paths.iter().zip(&on_disk) {
            let is_current = state.entry().is_some_and(|old| old.is_same_version(facts));
            if !is_current || state.objection(path).is_some() {
                stale.push(path.clone());
            }
        }
        change.previous = history.installed.iter().map(|old| old.version.clone()).find(|old| *old != facts.version);
        change.action = match change.previous {
            _ if slot.adopts => Action::Adopted,
            _ if stale.is_empty() => Action::Unchanged,
            Some(_) => Action::Updated,
            None => Action::Installed,
        };

        let approved = Entry { range: entry.range.clone(), targets: entry.targets.clone(), ..facts.clone() };
        let approval =
            |path: &PathBuf| Approval { path: path.clone(), project: self.root.clone(), entry: approved.clone() };
        let approvals = change.paths.iter().map(approval).filter(|approval| !in_place.contains(approval)).collect();
        let placement = Placement {
            candidate,
            adopts: slot.adopts,
            replaces: slot.replaces.clone(),
            entry,
            approved,
            folders,
            approvals,
            stale,
        };
        Ok(Work { change, question, placement: Some(placement) })
    }

    /// The user's approvals that count for this project, and those from other projects, which only raise questions.
    /// `in_place` are the records of the folders that the skill goes to, of which there are `folders`.
    fn earlier_approvals(
        &self,
        name: &SkillName,
        in_place: &[Approval],
        folders: usize,
    ) -> Result<(Vec<Entry>, Vec<Entry>)> {
        let own = self.approved(name, in_place)?;
        let others = in_place.iter().filter(|given| given.project != self.root);
        let mut elsewhere: Vec<_> = others.map(|given| given.entry.clone()).collect();
        if own.is_empty() {
            if elsewhere.len() == folders {
                // It goes only where it is already, as with `--dir` from another project.
                return Ok((elsewhere, Vec::new()));
            }
            elsewhere.extend(self.approved_in_nested_projects(name)?.into_iter().map(|given| given.entry));
        }
        Ok((own, elsewhere))
    }

    /// What is at `path`, if the candidate may replace it.
    pub(super) fn look(
        &self,
        path: &Path,
        candidate: &Candidate,
        adopts: bool,
        options: &InstallOptions,
    ) -> Result<OnDisk> {
        if adopts && !path.is_symlink() && path.is_dir() && Claim::read(path).is_none() {
            inspect::check_files(path, &candidate.label(), &candidate.files).map(|()| OnDisk::Nothing)
        } else {
            self.inspect_for_change(path, &candidate.name, options.overwrite)
        }
    }

    /// What is at `path`, unless changing that would lose somebody's work and `overwrite` is off.
    pub(super) fn inspect_for_change(&self, path: &Path, name: &SkillName, overwrite: bool) -> Result<OnDisk> {
        let state = OnDisk::read(self.client, path, name)?;
        if !overwrite && let Some(error) = state.objection(path) {
            let adopt = match &error.hint {
                Some(hint) if OtherClientClaim::read(path).is_some() => format!("{hint}; "),
                _ => String::new(),
            };
            return Err(Error::new(ErrorKind::Modified, error)
                .hint(format!("{adopt}to go on all the same, add --overwrite, which keeps a backup")));
        }
        Ok(state)
    }
}
