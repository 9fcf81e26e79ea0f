//! Install, restore and update: from what is asked for to a verified candidate.

use std::path::PathBuf;

use registry_protocol::api::{VersionState, Wanted};
use registry_protocol::{SkillName, SkillSpec};

use super::fetch::Candidate;
use super::gate::Question;
use super::inspect::OnDisk;
use super::job::{Choice, Job};
use super::records::Entry;
use super::{Change, Outcome, Project};
use crate::{Error, Remote, Result};

/// All of these are in memory together.
const FETCHED_AT_ONCE: usize = 8;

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

pub(super) type Approve<'a> = &'a mut dyn FnMut(&Question) -> bool;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Goal {
    /// Whatever version was asked for.
    Install,
    /// Only a newer one.
    Update,
}

impl Project<'_> {
    /// Installs skills by name. `approve` answers for each one that asks for anything not yet approved.
    pub fn install(&mut self, specs: &[SkillSpec], options: &InstallOptions, approve: Approve) -> Vec<Outcome<Change>> {
        let jobs = specs
            .iter()
            .map(|spec| Outcome { name: spec.name.clone(), result: self.job_for(spec, None, options) })
            .collect();
        self.run(jobs, Goal::Install, options, approve)
    }

    /// Installs each skill of a collection, in its range, from the one registry that has the collection.
    pub fn install_collection(
        &mut self,
        name: &SkillName,
        options: &InstallOptions,
        approve: Approve,
    ) -> Result<Vec<Outcome<Change>>> {
        let remote = self.client.locate_by(name, |remote| crate::client::exists(remote.collection(name)))?;
        let collection = remote.collection(name)?;
        if collection.incomplete {
            return Err(Error::failed(format!("`{name}` has skills that you may not read")).hint(format!(
                "sign in with access to them, or install what `registry collection show {name}` lists"
            )));
        }
        let job = |member: &registry_protocol::api::Member| {
            self.job_for(&format!("{}@{}", member.name, member.range).parse()?, Some(&remote), options)
        };
        let jobs = collection.skills.iter().map(|member| Outcome { name: member.name.clone(), result: job(member) });
        Ok(self.run(jobs.collect(), Goal::Install, options, approve))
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
        Ok(self.renew(entries.collect(), Goal::Install, options, approve))
    }

    /// Moves `names`, or every skill, to the highest version in its range.
    pub fn update(&mut self, names: &[SkillName], options: &InstallOptions, approve: Approve) -> Vec<Outcome<Change>> {
        self.renew(self.select(names, &self.named), Goal::Update, options, approve)
    }

    fn job_for(&self, spec: &SkillSpec, from: Option<&Remote>, options: &InstallOptions) -> Result<Job> {
        let locked = self.lock.skills.get(&spec.name).cloned();
        // A bare name that only adds a folder means the version that the project has.
        let adds_folder = |entry: &Entry| self.named.iter().any(|target| !entry.targets.contains(target));
        let signed = locked.as_ref().filter(|entry| entry.source.log_name().is_some());
        let pinned = signed.filter(|entry| spec.selector.is_none() && (options.locked || adds_folder(entry)));
        let range = spec.selector.clone().or(pinned.map(|entry| entry.range.clone())).unwrap_or_default();
        let wanted = Wanted {
            name: spec.name.clone(),
            selector: pinned.map_or(range.clone(), |entry| entry.version.clone().into()),
        };
        let remote = match (from, signed) {
            (Some(remote), _) => remote.clone(),
            (_, Some(entry)) if self.client.options.registry.is_none() => self.client.remote_for(&entry.source)?,
            _ if options.offline => self.client.locate_cached(&wanted)?,
            _ => self.client.locate(&spec.name)?,
        };
        Ok(Job {
            remote,
            wanted,
            owner: spec.owner.clone(),
            range,
            targets: self.targets_for(locked.as_ref()),
            locked,
            adopts: false,
        })
    }

    /// Brings entries to their locked versions, or to newer ones, each from its own source.
    fn renew(
        &mut self,
        entries: Vec<Outcome<Entry>>,
        goal: Goal,
        options: &InstallOptions,
        approve: Approve,
    ) -> Vec<Outcome<Change>> {
        let order: Vec<_> = entries.iter().map(|outcome| outcome.name.clone()).collect();
        let (mut jobs, mut unsigned) = (Vec::new(), Vec::new());
        for Outcome { name, result } in entries {
            match result {
                Ok(entry) if entry.source.log_name().is_none() => unsigned.push((name, entry)),
                result => {
                    jobs.push(Outcome { result: result.and_then(|entry| self.locked_job(&name, entry, goal)), name })
                }
            }
        }
        let mut outcomes = self.run(jobs, goal, options, approve);
        outcomes.extend(self.renew_unsigned(unsigned, goal, options, approve));
        outcomes.sort_by_cached_key(|outcome| order.iter().position(|name| *name == outcome.name));
        outcomes
    }

    fn locked_job(&self, name: &SkillName, entry: Entry, goal: Goal) -> Result<Job> {
        let selector = if goal == Goal::Update { entry.range.clone() } else { entry.version.clone().into() };
        Ok(Job {
            remote: self.client.remote_for(&entry.source)?,
            wanted: Wanted { name: name.clone(), selector },
            owner: None,
            range: entry.range.clone(),
            targets: self.targets_for(Some(&entry)),
            locked: Some(entry),
            adopts: false,
        })
    }

    pub(super) fn run(
        &mut self,
        jobs: Vec<Outcome<Job>>,
        goal: Goal,
        options: &InstallOptions,
        approve: Approve,
    ) -> Vec<Outcome<Change>> {
        let requests: Vec<_> =
            jobs.iter().flat_map(|job| &job.result).map(|job| (job.remote.clone(), job.wanted.clone())).collect();
        let mut offers = self.offers(&requests, options.offline).into_iter();
        let mut decide = |job: Job| {
            let offer = offers.next().expect("there is one result for each request");
            job.choose(self.client, offer, goal == Goal::Update).map(|choice| (job, choice))
        };
        let decided: Vec<_> =
            jobs.into_iter().map(|Outcome { name, result }| (name, result.and_then(&mut decide))).collect();
        let mut outcomes = Vec::new();
        for batch in decided.chunks(FETCHED_AT_ONCE) {
            let prepared = std::thread::scope(|scope| {
                let prepare = |(job, choice): &(Job, Choice)| self.prepare(job, choice, goal, options.offline);
                let threads: Vec<_> =
                    batch.iter().map(|(_, it)| scope.spawn(move || it.as_ref().map_or(Ok(None), prepare))).collect();
                let joined = threads
                    .into_iter()
                    .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
                joined.collect::<Vec<_>>()
            });
            for ((name, decided), candidate) in batch.iter().zip(prepared) {
                let result = decided.as_ref().map_err(Error::clone);
                let result = result.and_then(|(job, choice)| self.finish(job, choice, candidate, options, approve));
                outcomes.push(Outcome { name: name.clone(), result });
            }
        }
        self.conclude(outcomes)
    }

    /// Downloads, verifies and scans. It gives nothing if the skill is to stay as it is.
    fn prepare(&self, job: &Job, choice: &Choice, goal: Goal, offline: bool) -> Result<Option<Candidate>> {
        let Choice::Take(offer) = choice else { return Ok(None) };
        let (release, name) = (&offer.release, &offer.release.name);
        self.check_targets(name, &job.targets)?;
        let holds_it = |path: &PathBuf| {
            let state = OnDisk::read(self.client, path, name);
            state.is_ok_and(|state| {
                state.entry().is_some_and(|old| old.statement.is_some() && old.integrity == release.integrity)
            })
        };
        // Local edits are no obstacle to an update while there is nothing newer.
        let is_locked = job.locked.as_ref().is_some_and(|entry| entry.version == release.version);
        if goal == Goal::Update && is_locked && self.paths(name, &job.targets).iter().all(holds_it) {
            return Ok(None);
        }
        self.fetch(&job.remote, release, offline).map(Some)
    }

    fn finish(
        &mut self,
        job: &Job,
        choice: &Choice,
        candidate: Result<Option<Candidate>>,
        options: &InstallOptions,
        approve: Approve,
    ) -> Result<Change> {
        let mut change = candidate.and_then(|candidate| match (candidate, &job.locked) {
            (Some(candidate), _) => self.place(&job.slot(), &candidate, options, approve),
            (None, locked) => {
                let version = locked.as_ref().expect("only a locked skill stays as it is").version.clone();
                Ok(Change::none(version, self.paths(&job.wanted.name, &job.targets)))
            }
        });
        match (choice, &mut change) {
            (Choice::Stay(warnings), Ok(change)) => change.warnings.clone_from(warnings),
            (Choice::Take(offer), Ok(change)) => {
                let yanked =
                    || format!("{} is yanked: {}", offer.release.label(), offer.reason.as_deref().unwrap_or_default());
                change.warnings.extend((offer.state == VersionState::Yanked).then(yanked));
                change.warnings.extend(job.notice(self.client, offer)?);
            }
            (Choice::Take(offer), Err(error)) => {
                job.notice(self.client, offer)?.iter().for_each(|it| error.message += &format!("; {it}"))
            }
            (Choice::Stay(_), Err(_)) => {}
        }
        change
    }
}
