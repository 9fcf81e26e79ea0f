//! The one way out: install, restore and update all pass the same verifier and the same gate.

use std::path::{Path, PathBuf};

use registry_protocol::api::{VersionState, Wanted};
use registry_protocol::{Escalation, Grant, Selector, SkillName, SkillSpec};

use super::fetch::Candidate;
use super::gate::{History, Question};
use super::inspect::OnDisk;
use super::job::{Choice, Job};
use super::origin::Origin;
use super::records::{Approval, Entry};
use super::swap::{Workbench, disarm};
use super::{Action, Change, Outcome, Project};
use crate::home::to_json;
use crate::offer::Offer;
use crate::{Error, ErrorKind, Result};

#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct InstallOptions {
    /// Uses the cache, and contacts no registry.
    pub offline: bool,
    /// Replaces local edits and folders that we did not install, keeping a backup.
    pub overwrite: bool,
    /// Takes the lockfile as the approval, and fails instead of changing it.
    pub locked: bool,
    /// Checks everything, and changes no skill, lockfile or approval.
    pub dry_run: bool,
}

type Approve<'a> = &'a mut dyn FnMut(&Question) -> bool;

#[derive(Clone, Copy, PartialEq)]
enum Goal {
    /// Whatever version was asked for.
    Install,
    /// Only a newer one.
    Update,
}

impl Project<'_> {
    /// Installs skills by name. `approve` answers for each one that asks for anything not yet approved.
    pub fn install(&mut self, specs: &[SkillSpec], options: &InstallOptions, approve: Approve) -> Vec<Outcome<Change>> {
        let jobs =
            specs.iter().map(|spec| Outcome { name: spec.name.clone(), result: self.job_for(spec, options) }).collect();
        self.run(jobs, Goal::Install, options, approve)
    }

    /// Installs exactly what the lockfile lists.
    pub fn restore(&mut self, options: &InstallOptions, approve: Approve) -> Result<Vec<Outcome<Change>>> {
        if !self.lock_path.exists() {
            return Err(
                Error::failed("there is no skills.lock here or above").hint("name a skill: `registry install NAME`")
            );
        }
        // A named folder is a further place to install to, so it must not narrow the selection.
        let entries =
            self.lock.skills.iter().map(|(name, entry)| Outcome { name: name.clone(), result: Ok(entry.clone()) });
        let jobs = self.locked_jobs(entries.collect(), |entry| entry.version.clone().into());
        Ok(self.run(jobs, Goal::Install, options, approve))
    }

    /// Moves `names`, or every skill, to the highest version in its range.
    pub fn update(&mut self, names: &[SkillName], options: &InstallOptions, approve: Approve) -> Vec<Outcome<Change>> {
        let jobs = self.locked_jobs(self.select(names, &self.named), |entry| entry.range.clone());
        self.run(jobs, Goal::Update, options, approve)
    }

    fn job_for(&self, spec: &SkillSpec, options: &InstallOptions) -> Result<Job> {
        let locked = self.lock.skills.get(&spec.name).cloned();
        // A bare name that only adds a folder means the version that the project has.
        let adds_folder = |entry: &Entry| self.named.iter().any(|target| !entry.targets.contains(target));
        let pinned = locked.as_ref().filter(|entry| spec.selector.is_none() && (options.locked || adds_folder(entry)));
        let range = spec.selector.clone().or(pinned.map(|entry| entry.range.clone())).unwrap_or_default();
        let wanted = Wanted {
            name: spec.name.clone(),
            selector: pinned.map_or(range.clone(), |entry| entry.version.clone().into()),
        };
        let remote = match &locked {
            Some(entry) if self.client.options.registry.is_none() => self.client.remote_for(&entry.source)?,
            _ if options.offline => self.client.locate_cached(&wanted)?,
            _ => self.client.locate(&spec.name)?,
        };
        Ok(Job { remote, wanted, owner: spec.owner.clone(), range, targets: self.targets_for(locked.as_ref()), locked })
    }

    fn locked_jobs(&self, entries: Vec<Outcome<Entry>>, selector: impl Fn(&Entry) -> Selector) -> Vec<Outcome<Job>> {
        let job = |name: &SkillName, entry: Entry| {
            Ok(Job {
                remote: self.client.remote_for(&entry.source)?,
                wanted: Wanted { name: name.clone(), selector: selector(&entry) },
                owner: None,
                range: entry.range.clone(),
                targets: self.targets_for(Some(&entry)),
                locked: Some(entry),
            })
        };
        entries
            .into_iter()
            .map(|Outcome { name, result }| Outcome { result: result.and_then(|entry| job(&name, entry)), name })
            .collect()
    }

    fn run(
        &mut self,
        jobs: Vec<Outcome<Job>>,
        goal: Goal,
        options: &InstallOptions,
        approve: Approve,
    ) -> Vec<Outcome<Change>> {
        let requests: Vec<_> =
            jobs.iter().flat_map(|job| &job.result).map(|job| (job.remote.clone(), job.wanted.clone())).collect();
        let mut offers = self.offers(&requests, options.offline).into_iter();
        let mut finish = |job: Job| {
            let offer = offers.next().expect("there is one result for each request");
            match job.choose(self.client, offer, goal == Goal::Update)? {
                Choice::Take(offer) => {
                    let notice = job.notice(self.client, &offer)?;
                    let mut result = self.apply(job, &offer, goal, options, approve);
                    match (&mut result, notice) {
                        (Ok(change), Some(notice)) => change.warnings.push(notice),
                        (Err(error), Some(notice)) => error.message = format!("{error}; {notice}"),
                        (_, None) => {}
                    }
                    result
                }
                Choice::Stay(warnings) => {
                    let version = job.locked.expect("only a locked skill is updated").version;
                    Ok(Change { warnings, ..Change::none(version, self.paths(&job.wanted.name, &job.targets)) })
                }
            }
        };
        jobs.into_iter()
            .map(|Outcome { name, result }| Outcome { name, result: result.and_then(&mut finish) })
            .collect()
    }

    fn apply(
        &mut self,
        job: Job,
        offer: &Offer,
        goal: Goal,
        options: &InstallOptions,
        approve: Approve,
    ) -> Result<Change> {
        let (release, name) = (&offer.release, &offer.release.name);
        self.check_targets(name, &job.targets)?;
        let mut change = Change::none(release.version.clone(), self.paths(name, &job.targets));
        if offer.state == VersionState::Yanked {
            change.warnings.push(format!(
                "{} is yanked: {}",
                release.label(),
                offer.reason.as_deref().unwrap_or_default()
            ));
        }
        let holds_it = |path: &PathBuf| {
            OnDisk::read(self.client, path, name)
                .is_ok_and(|state| state.release().is_some_and(|old| old.integrity == release.integrity))
        };
        // Local edits are no obstacle to an update while there is nothing newer.
        let is_locked = job.locked.as_ref().is_some_and(|entry| entry.version == release.version);
        if goal == Goal::Update && is_locked && change.paths.iter().all(holds_it) {
            return Ok(change);
        }

        let candidate = self.fetch(&job.remote, release, options.offline)?;

        let on_disk = change
            .paths
            .iter()
            .map(|path| self.inspect_for_change(path, name, options.overwrite))
            .collect::<Result<Vec<_>>>()?;
        let approvals =
            change.paths.iter().map(|path| Approval::load(self.client, path)).collect::<Result<Vec<_>>>()?;
        let history = History {
            approved: approvals.iter().flatten().map(|approval| &approval.entry).collect(),
            locked: job.locked.as_ref(),
            installed: on_disk.iter().filter_map(OnDisk::release).collect(),
        };
        let question = candidate.question(self.client, &history);
        let entry =
            job.entry(&candidate, question.as_ref().is_some_and(|question| question.is_escalation) && !options.locked);
        change.granted = match question {
            _ if options.locked => job.approve_by_lock(&candidate, &entry)?,
            Some(question) if !approve(&question) => return Err(question.refusal()),
            question => question.map(|question| question.gains).unwrap_or_default(),
        };

        let is_current = |(path, state): &(&PathBuf, &OnDisk)| {
            state.release().is_some_and(|old| old.envelope() == release.envelope()) && state.objection(path).is_none()
        };
        let stale: Vec<_> = change
            .paths
            .iter()
            .zip(&on_disk)
            .filter(|place| !is_current(place))
            .map(|(path, _)| path.clone())
            .collect();
        change.previous = history.installed.iter().map(|old| old.version.clone()).find(|old| *old != release.version);
        if !stale.is_empty() {
            change.action = if change.previous.is_some() { Action::Updated } else { Action::Installed };
        }
        if options.dry_run {
            return Ok(change);
        }
        // The user approved what the files do. A lockfile's entry may claim more, to let a later version through.
        let (grant, rules_version) = (Grant::of(&release.owner, &candidate.report), candidate.report.rules_version);
        let approved = Entry { grant, rules_version, signer: release.attribution.signer().cloned(), ..entry.clone() };
        // In this order, a crash can leave an approval without its files, but never files without their approval.
        for (path, old) in change.paths.iter().zip(&approvals) {
            let approval = Approval { path: path.clone(), project: self.root.clone(), entry: approved.clone() };
            if old.as_ref() != Some(&approval) {
                approval.save(self.client)?;
            }
        }
        for path in &stale {
            change.backups.extend(self.write(path, &candidate, &change.granted, options.overwrite)?);
        }
        if self.lock.skills.get(name) != Some(&entry) {
            self.lock.skills.insert(name.clone(), entry);
            self.lock.save(&self.lock_path)?;
        }
        Ok(change)
    }

    pub(super) fn inspect_for_change(&self, path: &Path, name: &SkillName, overwrite: bool) -> Result<OnDisk> {
        let state = OnDisk::read(self.client, path, name)?;
        match state.objection(path).filter(|_| !overwrite) {
            Some(error) => Err(Error::new(ErrorKind::Modified, error)
                .hint("to go on all the same, add --overwrite, which keeps a backup")),
            None => Ok(state),
        }
    }

    fn write(
        &self,
        path: &Path,
        candidate: &Candidate,
        granted: &[Escalation],
        overwrite: bool,
    ) -> Result<Option<PathBuf>> {
        let bench = Workbench::open(self, path.parent().unwrap_or(path))?;
        // Looked at again, since a person may have taken minutes to answer.
        let state = self.inspect_for_change(path, &candidate.release.name, overwrite)?;
        let origin = to_json(&Origin::new(candidate, granted))?;
        self.shelve(&state, bench.install(candidate, &origin, state.objection(path).is_some())?)
    }

    /// The backup of a revoked skill must be no skill.
    pub(super) fn shelve(&self, state: &OnDisk, backup: Option<PathBuf>) -> Result<Option<PathBuf>> {
        if let (Some(release), Some(backup)) = (state.release(), &backup)
            && self.client.logs.revokes(
                &release.registry,
                release.envelope().statement_hash(),
                release.content_digest,
            )?
        {
            disarm(backup).map_err(Error::io("quarantine", backup))?;
        }
        Ok(backup)
    }
}
