//! The one way out: install, restore and update all pass the same verifier and the same gate.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use registry_protocol::api::Wanted;
use registry_protocol::{Escalation, Grant, Handle, Selector, SkillName, SkillSpec, VerifiedRelease};

use super::fetch::Candidate;
use super::gate::{History, Question};
use super::inspect::OnDisk;
use super::origin::Origin;
use super::records::{Approval, Entry, Source};
use super::swap::Workbench;
use super::{Action, Change, Outcome, Project};
use crate::home::to_json;
use crate::{Error, ErrorKind, Remote, Result};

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

struct Job {
    remote: Remote,
    wanted: Wanted,
    owner: Option<Handle>,
    range: Selector,
    targets: BTreeSet<String>,
    locked: Option<Entry>,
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
        let mut releases = self.client.resolve_all(&requests, options.offline).into_iter();
        let mut finish = |job: Job| {
            let release = releases.next().expect("there is one result for each request")?;
            self.apply(job, &release, goal, options, approve)
        };
        jobs.into_iter()
            .map(|Outcome { name, result }| Outcome { name, result: result.and_then(&mut finish) })
            .collect()
    }

    fn apply(
        &mut self,
        job: Job,
        release: &VerifiedRelease,
        goal: Goal,
        options: &InstallOptions,
        approve: Approve,
    ) -> Result<Change> {
        let name = &release.name;
        job.check(release)?;
        self.check_targets(name, &job.targets)?;
        let paths = self.paths(name, &job.targets);
        let mut change = Change {
            action: Action::Unchanged,
            version: release.version.clone(),
            previous: None,
            paths,
            granted: Vec::new(),
            backups: Vec::new(),
        };
        if let Some(current) = job.locked.as_ref().filter(|_| goal == Goal::Update) {
            let holds_it = |path: &PathBuf| {
                OnDisk::read(self.client, path, name)
                    .is_ok_and(|state| state.release().is_some_and(|old| old.integrity == release.integrity))
            };
            // An update never goes back, and local edits are no obstacle while there is nothing newer.
            if release.version < current.version
                || (release.version == current.version && change.paths.iter().all(holds_it))
            {
                return Ok(Change { version: current.version.clone(), ..change });
            }
        }

        let candidate = self.client.fetch(&job.remote, release, options.offline)?;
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
        let approved = Entry { grant, rules_version, ..entry.clone() };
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
        let has_work = self.inspect_for_change(path, &candidate.release.name, overwrite)?.objection(path).is_some();
        bench.install(candidate, &to_json(&Origin::new(candidate, granted))?, has_work)
    }
}

impl Job {
    fn is_locked_source(&self, release: &VerifiedRelease) -> impl Fn(&&Entry) -> bool {
        move |entry| matches!(&entry.source, Source::Registry { name, .. } if *name == release.registry)
    }

    fn check(&self, release: &VerifiedRelease) -> Result<()> {
        if let Some(owner) = self.owner.as_ref().filter(|owner| **owner != release.owner) {
            let message = format!("`{}` is from {}, not {owner}", release.name, release.owner);
            return Err(Error::new(ErrorKind::Untrusted, message)
                .hint("check the name; a release keeps the owner that it was published under, even after a transfer"));
        }
        let same = self
            .locked
            .as_ref()
            .filter(self.is_locked_source(release))
            .filter(|entry| entry.version == release.version);
        if same
            .is_some_and(|entry| entry.integrity != release.integrity || entry.content_digest != release.content_digest)
        {
            let message =
                format!("the registry's {} is not the one in skills.lock: their digests differ", release.label());
            return Err(Error::new(ErrorKind::Untrusted, message)
                .hint("a version never changes, so check the lockfile's history and tell the operator"));
        }
        Ok(())
    }

    /// The lockfile's entry after this job. For the same release it stays as it is, unless more had to be approved.
    fn entry(&self, candidate: &Candidate, was_exceeded: bool) -> Entry {
        let (release, range, targets) = (&candidate.release, self.range.clone(), self.targets.clone());
        let same = self.locked.as_ref().filter(self.is_locked_source(release));
        match same.filter(|entry| entry.version == release.version && !was_exceeded) {
            Some(entry) => Entry { range, targets, ..entry.clone() },
            None => Entry {
                range,
                targets,
                version: release.version.clone(),
                source: Source::Registry { name: release.registry.clone(), url: candidate.url.clone() },
                integrity: release.integrity,
                content_digest: release.content_digest,
                rules_version: candidate.report.rules_version,
                grant: Grant::of(&release.owner, &candidate.report),
            },
        }
    }

    /// All that the lockfile grants, if it covers the candidate and would not change.
    fn approve_by_lock(&self, candidate: &Candidate, entry: &Entry) -> Result<Vec<Escalation>> {
        let (name, version) = (candidate.release.name.clone(), candidate.release.version.clone());
        if self.locked.as_ref() != Some(entry) {
            return Err(Error::failed(format!("installing {name}@{version} would change skills.lock"))
                .hint("run it without --locked"));
        }
        let gains = candidate.beyond_lock(entry);
        if gains.is_empty() {
            Ok(candidate.asks())
        } else {
            Err(Question { name, version, previous: None, is_escalation: true, gains }.refusal())
        }
    }
}
