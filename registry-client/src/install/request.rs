//! What can be asked for, and how each request becomes a plan.

use registry_protocol::api::{Member, Wanted};
use registry_protocol::{Selector, SkillName, SkillSpec, Version};

use super::admit::Slot;
use super::change::Change;
use super::gate::Question;
use super::job::Job;
use super::plan::{Plan, Step};
use super::unsigned::Unsigned;
use crate::client::exists;
use crate::registry::remote::Remote;
use crate::state::lockfile::Entry;
use crate::state::targets::LockedPath;
use crate::state::{Outcome, Project};
use crate::{Error, Result};

/// What to install, for [`Project::plan`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Request {
    /// These skills, from a registry.
    Skills(Vec<SkillSpec>),
    /// Each skill of this collection, in its range.
    Collection(SkillName),
    /// Exactly what the lockfile lists.
    Lockfile,
    /// The highest version in the range of each of these skills. With no names, of every skill.
    Update(Vec<SkillName>),
    /// The signed release that has the files of each of these skills, which `registry` did not install. With no names,
    /// of every such skill.
    Adopt(Vec<SkillName>),
    /// The skills with these names in a git repository or a folder. With no names, all of them.
    Unsigned(Unsigned, Vec<SkillName>),
}

/// How to install, whatever is asked for.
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

/// A skill that a signed collection asks for.
#[derive(Clone)]
pub(crate) struct Want {
    pub(crate) name: SkillName,
    pub(crate) remote: Remote,
    pub(crate) range: Selector,
    /// A version to take in place of the best one.
    pub(crate) exact: Option<Version>,
    /// Beside those that have it already. With none, the project's usual ones.
    pub(crate) folders: Vec<LockedPath>,
}

/// Says yes or no to one skill's question.
pub(crate) type Approve<'a> = &'a mut dyn FnMut(&Question) -> bool;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Goal {
    /// Whatever version was asked for.
    Install,
    /// Only a newer one.
    Update,
}

impl<'a> Project<'a> {
    /// Downloads, verifies and scans what is asked for, and works out what installing it would do.
    ///
    /// It changes no skill, lockfile or approval. It adds only to the cache, and to what is known of the log.
    /// It fails as a whole only if a collection, a lockfile or an unsigned source can't be read.
    pub fn plan(&mut self, request: &Request, options: &InstallOptions) -> Result<Plan<'_, 'a>> {
        let steps = match request {
            Request::Skills(specs) => self.plan_skills(specs, options),
            Request::Collection(name) => self.plan_collection(name, options)?,
            Request::Lockfile => self.plan_lockfile(options)?,
            Request::Update(names) => self.plan_update(names, options),
            Request::Adopt(names) => self.plan_adoption(names, options),
            Request::Unsigned(from, names) => self.plan_unsigned(from, names, options)?,
        };
        Ok(Plan::new(self, options, steps))
    }

    /// Installs skills by name. `approve` answers for each one that asks for anything not yet approved.
    ///
    /// It makes a [`Plan`], puts its questions to `approve`, and applies it. So do the other calls that take `approve`.
    pub fn install(&mut self, specs: &[SkillSpec], options: &InstallOptions, approve: Approve) -> Vec<Outcome<Change>> {
        self.in_rounds(specs, |spec| &spec.name, Request::Skills, options, approve)
    }

    /// Installs each skill of a collection, in its range, from the one registry that has the collection.
    pub fn install_collection(
        &mut self,
        name: &SkillName,
        options: &InstallOptions,
        approve: Approve,
    ) -> Result<Vec<Outcome<Change>>> {
        Ok(self.plan(&Request::Collection(name.clone()), options)?.answer_and_apply(approve))
    }

    /// Installs the skills in `from` that have these `names`, or all of them.
    pub fn install_unsigned(
        &mut self,
        from: &Unsigned,
        names: &[SkillName],
        options: &InstallOptions,
        approve: Approve,
    ) -> Result<Vec<Outcome<Change>>> {
        Ok(self.plan(&Request::Unsigned(from.clone(), names.to_vec()), options)?.answer_and_apply(approve))
    }

    /// Installs exactly what the lockfile lists.
    pub fn restore(&mut self, options: &InstallOptions, approve: Approve) -> Result<Vec<Outcome<Change>>> {
        Ok(self.plan(&Request::Lockfile, options)?.answer_and_apply(approve))
    }

    /// Moves `names`, or every skill, to the highest version in its range.
    pub fn update(&mut self, names: &[SkillName], options: &InstallOptions, approve: Approve) -> Vec<Outcome<Change>> {
        self.in_rounds(names, |name| name, Request::Update, options, approve)
    }

    /// Locks `names`, or every skill that `registry` did not install, to the signed release that has its files. They pass
    /// the gate as new skills do.
    pub fn adopt(&mut self, names: &[SkillName], options: &InstallOptions, approve: Approve) -> Vec<Outcome<Change>> {
        self.in_rounds(names, |name| name, Request::Adopt, options, approve)
    }

    /// Installs the successor of a renamed skill in the same folders, through the gate, and then removes the old one.
    #[doc(hidden)]
    pub fn move_to(
        &mut self,
        old: &SkillName,
        new: &SkillName,
        options: &InstallOptions,
        approve: Approve,
    ) -> Vec<Outcome<Change>> {
        let job = self.select(std::slice::from_ref(old), &[]).remove(0).result.and_then(|entry| {
            let locked = self.lock.skills.get(new).cloned();
            let mut slot = self.slot(locked.as_ref().map_or(entry.range, |it| it.range.clone()), locked);
            slot.targets = slot.locked.iter().flat_map(|it| it.targets.clone()).chain(entry.targets).collect();
            slot.required_by.clear();
            let wanted = Wanted { name: new.clone(), selector: slot.range.clone() };
            Ok(Job { remote: self.client.remote_for(&entry.source)?, wanted, owner: None, slot })
        });
        let steps = self.resolve(vec![Outcome { name: new.clone(), result: job }], Goal::Install, options);
        let mut outcomes = Plan::new(self, options, steps).answer_and_apply(approve);
        if outcomes.iter().all(|outcome| outcome.result.is_ok()) {
            let old = std::slice::from_ref(old);
            outcomes.extend(if options.dry_run { self.removals(old) } else { self.release(old, options.overwrite) });
        }
        outcomes
    }

    /// A plan has one step for a skill, so a skill that is named again starts another plan.
    fn in_rounds<T: Clone>(
        &mut self,
        mut items: &[T],
        name_of: fn(&T) -> &SkillName,
        request: fn(Vec<T>) -> Request,
        options: &InstallOptions,
        approve: Approve,
    ) -> Vec<Outcome<Change>> {
        let mut outcomes = Vec::new();
        loop {
            let mut names = std::collections::BTreeSet::new();
            let (round, rest) = items.split_at(items.iter().take_while(|item| names.insert(name_of(item))).count());
            let plan =
                self.plan(&request(round.to_vec()), options).expect("a request by names fails only skill by skill");
            outcomes.extend(plan.answer_and_apply(approve));
            if rest.is_empty() {
                return outcomes;
            }
            items = rest;
        }
    }

    fn plan_skills(&self, specs: &[SkillSpec], options: &InstallOptions) -> Vec<Step> {
        let job = |spec: &SkillSpec| Outcome { name: spec.name.clone(), result: self.job_for(spec, None, options) };
        self.resolve(specs.iter().map(job).collect(), Goal::Install, options)
    }

    fn plan_collection(&self, name: &SkillName, options: &InstallOptions) -> Result<Vec<Step>> {
        let remote = self.client.locate_by(name, |remote| exists(remote.collection(name)))?;
        let collection = remote.collection(name)?;
        if collection.incomplete {
            return Err(Error::failed(format!("`{name}` has skills that you may not read")).hint(format!(
                "sign in with access to them, or install what `registry collection show {name}` lists"
            )));
        }
        let job = |member: &Member| {
            self.job_for(&format!("{}@{}", member.name, member.range).parse()?, Some(&remote), options)
        };
        let jobs = collection.skills.iter().map(|member| Outcome { name: member.name.clone(), result: job(member) });
        Ok(self.resolve(jobs.collect(), Goal::Install, options))
    }

    /// Brings the `wanted` skills to the best version in their ranges, and the `locked` ones to the lockfile's.
    pub(crate) fn plan_wanted(
        &mut self,
        wanted: Vec<Want>,
        locked: &[SkillName],
        options: &InstallOptions,
    ) -> Plan<'_, 'a> {
        let (mut installs, mut updates) = (Vec::new(), Vec::new());
        for Want { name, remote, range, exact, folders } in wanted {
            let entry = self.lock.skills.get(&name).cloned();
            // An update never goes back, so a range that has changed is installed anew.
            let is_update = exact.is_none()
                && entry.as_ref().is_some_and(|entry| entry.range == range && entry.required_by.is_empty());
            let wanted = Wanted { name: name.clone(), selector: exact.map_or(range.clone(), Selector::from) };
            let mut slot = Slot { required_by: Default::default(), ..self.slot(range, entry) };
            if !folders.is_empty() {
                slot.targets = slot.locked.iter().flat_map(|entry| entry.targets.clone()).chain(folders).collect();
            }
            let job = Outcome { name, result: Ok(Job { remote, wanted, owner: None, slot }) };
            if is_update { updates.push(job) } else { installs.push(job) }
        }
        // What they need is kept up to date with them.
        let mut named: Vec<_> = installs.iter().chain(&updates).map(|job| job.name.clone()).collect();
        while let Some((name, entry)) = self.lock.skills.iter().find(|(name, entry)| {
            !named.contains(name)
                && !locked.contains(name)
                && entry.required_by.iter().any(|other| named.contains(other))
        }) {
            updates.push(Outcome { name: name.clone(), result: self.locked_job(name, entry.clone(), Goal::Update) });
            named.push(name.clone());
        }
        let mut steps = self.resolve(installs, Goal::Install, options);
        steps.extend(self.resolve(updates, Goal::Update, options));
        if !locked.is_empty() {
            steps.extend(self.plan_entries(self.select(locked, &[]), Goal::Install, options));
        }
        Plan::new(self, options, steps)
    }

    fn plan_lockfile(&self, options: &InstallOptions) -> Result<Vec<Step>> {
        if !self.lock_path.exists() {
            return Err(
                Error::failed("there is no skills.lock here or above").hint("name a skill: `registry install NAME`")
            );
        }
        // A named folder is a further place to install to, so it must not narrow the selection.
        let entries =
            self.lock.skills.iter().map(|(name, entry)| Outcome { name: name.clone(), result: Ok(entry.clone()) });
        Ok(self.plan_entries(entries.collect(), Goal::Install, options))
    }

    fn plan_update(&self, names: &[SkillName], options: &InstallOptions) -> Vec<Step> {
        self.plan_entries(self.select(names, &self.named), Goal::Update, options)
    }

    /// Brings entries to their locked versions, or to newer ones, each from its own source.
    fn plan_entries(&self, entries: Vec<Outcome<Entry>>, goal: Goal, options: &InstallOptions) -> Vec<Step> {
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
        let mut steps = self.resolve(jobs, goal, options);
        steps.extend(self.plan_unsigned_entries(unsigned, goal, options));
        steps.sort_by_cached_key(|step| order.iter().position(|name| *name == step.name));
        steps
    }

    pub(super) fn slot(&self, range: Selector, locked: Option<Entry>) -> Slot {
        let required_by = locked.as_ref().map(|entry| entry.required_by.clone()).unwrap_or_default();
        Slot {
            range,
            targets: self.targets_for(locked.as_ref()),
            locked,
            required_by,
            adopts: false,
            replaces: Vec::new(),
        }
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
        let mut slot = self.slot(range, locked);
        if !options.locked {
            slot.required_by.clear();
        }
        Ok(Job { remote, wanted, owner: spec.owner.clone(), slot })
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
