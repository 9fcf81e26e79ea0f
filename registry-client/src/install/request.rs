//! Install, restore and update: from what is asked for to a job for each skill.

use registry_protocol::api::Wanted;
use registry_protocol::{Selector, SkillName, SkillSpec};

use super::apply::Slot;
use super::change::Change;
use super::gate::Question;
use super::job::Job;
use crate::registry::remote::Remote;
use crate::state::lockfile::Entry;
use crate::state::{Outcome, Project};
use crate::{Error, Result};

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

    pub(super) fn slot(&self, range: Selector, locked: Option<Entry>) -> Slot {
        Slot { range, targets: self.targets_for(locked.as_ref()), locked, adopts: false }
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
        Ok(Job { remote, wanted, owner: spec.owner.clone(), slot: self.slot(range, locked) })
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
            slot: self.slot(entry.range.clone(), Some(entry)),
        })
    }
}
