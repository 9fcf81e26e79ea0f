//! Adds the skills that skills need to a plan, with one version of each, and keeps a plan from breaking any such need.

use std::collections::{BTreeMap, BTreeSet};

use registry_protocol::api::Wanted;
use registry_protocol::{Selector, SkillName};

use super::admit::Slot;
use super::job::Job;
use super::plan::{Step, Work};
use super::request::{Goal, InstallOptions};
use crate::state::lockfile::Entry;
use crate::state::{Outcome, Project};
use crate::{Error, ErrorKind, Result};

/// In all, for one plan.
const MOST_LOOKUPS: usize = 1000;

/// The lockfile's entries, as they would be after some of the steps.
struct Outlook<'a>(BTreeMap<&'a SkillName, &'a Entry>);

/// One skill's need for another.
struct Need<'a> {
    dependant: &'a SkillName,
    entry: &'a Entry,
    range: Selector,
}

fn needs_of(entry: &Entry) -> Vec<(SkillName, Selector)> {
    if entry.source.log_name().is_some() { entry.grant.needed_skills() } else { Vec::new() }
}

fn conflict(name: &SkillName, needs: &[Need], own: Option<&Selector>) -> Error {
    let wishes = needs.iter().map(|need| format!("{}@{} needs {}", need.dependant, need.entry.version, need.range));
    let wishes: Vec<_> = wishes.chain(own.map(|range| format!("you asked for {range}"))).collect();
    Error::failed(format!("no one version of `{name}` will do: {}", wishes.join(", and ")))
        .hint("a project has one version of each skill; choose other versions, or remove one of them")
}

impl<'a> Outlook<'a> {
    fn of(project: &'a Project, steps: impl Iterator<Item = &'a Step>) -> Self {
        let planned = steps.filter_map(|step| Some((&step.name, &step.work.as_ref().ok()?.placement.as_ref()?.entry)));
        Self(project.lock.skills.iter().chain(planned).collect())
    }

    /// By the skill that is needed.
    fn needs(&self) -> BTreeMap<SkillName, Vec<Need<'a>>> {
        let mut all = BTreeMap::<_, Vec<_>>::new();
        for (dependant, entry) in &self.0 {
            for (name, range) in needs_of(entry) {
                all.entry(name).or_default().push(Need { dependant, entry, range });
            }
        }
        all
    }

    /// All that a skill needs, however far down, each with the skill that first leads to it.
    fn below(&self, name: &SkillName) -> BTreeMap<SkillName, SkillName> {
        let (mut found, mut waiting) = (BTreeMap::new(), vec![name.clone()]);
        while let Some(dependant) = waiting.pop() {
            for (needed, _) in self.0.get(&dependant).map(|entry| needs_of(entry)).unwrap_or_default() {
                if !found.contains_key(&needed) {
                    found.insert(needed.clone(), dependant.clone());
                    waiting.push(needed);
                }
            }
        }
        found
    }

    fn cycle_at(&self, name: &SkillName) -> Option<Error> {
        let (below, mut chain) = (self.below(name), vec![name.to_string()]);
        let mut link = below.get(name)?;
        while link != name {
            chain.insert(0, link.to_string());
            link = &below[link];
        }
        Some(
            Error::failed(format!("skills need each other in a circle: {name} -> {}", chain.join(" -> ")))
                .hint("tell their author"),
        )
    }
}

/// What a plan's steps mean for each other.
#[derive(Default)]
pub(super) struct Dependencies {
    /// The steps that were not asked for.
    pub(super) added: BTreeSet<SkillName>,
    /// Why a skill that is needed could not be had.
    failures: BTreeMap<SkillName, Error>,
}

impl Project<'_> {
    /// The job that would give every dependant what it needs. None if they have it.
    fn job_for_needs(
        &self,
        name: &SkillName,
        needs: &[Need],
        current: Option<&Entry>,
        is_planned: bool,
    ) -> Result<Option<Job>> {
        let source = &needs[0].entry.source;
        if let Some(other) = needs.iter().map(|need| need.entry).chain(current).find(|it| !it.source.is_same(source)) {
            let cause = format!(
                "it must be from {}, but this project has or needs one from {}",
                source.identity(),
                other.source.identity()
            );
            return Err(Error::failed(cause).hint("remove that first"));
        }
        let targets: BTreeSet<_> =
            needs.iter().map(|need| need.entry).chain(current).flat_map(|it| it.targets.clone()).collect();
        let fitting = current.filter(|entry| needs.iter().all(|need| need.range.allows(&entry.version)));
        let fitting = fitting.filter(|entry| !self.client.is_revoked(entry).unwrap_or(true));
        let is_there = |entry: &Entry| {
            entry.targets == targets && (is_planned || self.paths(name, &targets).iter().all(|path| path.exists()))
        };
        if fitting.is_some_and(is_there) {
            return Ok(None);
        }
        let own = current.filter(|entry| entry.required_by.is_empty()).map(|entry| &entry.range);
        let range =
            needs.iter().map(|need| &need.range).chain(own).try_fold(Selector::default(), |all, range| all.and(range));
        let range = range.ok_or_else(|| conflict(name, needs, own.filter(|own| own.tag().is_none())))?;
        let required_by = needs.iter().filter(|_| own.is_none()).map(|need| need.dependant.clone()).collect();
        let slot = Slot {
            targets,
            required_by,
            ..self.slot(own.unwrap_or(&range).clone(), self.lock.skills.get(name).cloned())
        };
        let wanted =
            Wanted { name: name.clone(), selector: fitting.map_or(range, |entry| entry.version.clone().into()) };
        Ok(Some(Job { remote: self.client.remote_for(source)?, wanted, owner: None, slot }))
    }

    /// Adds a step for each skill that is needed and not there, and holds a step back to what its dependants allow.
    pub(super) fn add_dependencies(&self, steps: &mut Vec<Step>, options: &InstallOptions) -> Dependencies {
        let (mut found, mut tried) = (Dependencies::default(), BTreeSet::new());
        loop {
            let (outlook, mut jobs, mut conflicts) = (Outlook::of(self, steps.iter()), Vec::new(), BTreeMap::new());
            let working: BTreeSet<_> = steps.iter().filter(|step| step.work.is_ok()).map(|step| &step.name).collect();
            let mut concerned: BTreeSet<_> = working.iter().flat_map(|name| outlook.below(name).into_keys()).collect();
            concerned.extend(working.iter().map(|name| (*name).clone()));
            for (name, needs) in outlook.needs().into_iter().filter(|(name, _)| concerned.contains(name)) {
                let current = outlook.0.get(&name).copied();
                match self.job_for_needs(&name, &needs, current, working.contains(&name)) {
                    Ok(Some(job))
                        if tried.len() < MOST_LOOKUPS
                            && tried.insert((
                                name.clone(),
                                job.wanted.selector.to_string(),
                                job.slot.targets.clone(),
                            )) =>
                    {
                        let own = current
                            .filter(|it| it.required_by.is_empty() && it.range.tag().is_none())
                            .map(|it| &it.range);
                        conflicts.insert(
                            name.clone(),
                            (conflict(&name, &needs, own), needs.len() + usize::from(own.is_some()) > 1),
                        );
                        jobs.push(Outcome { name, result: Ok(job) });
                    }
                    Ok(_) => {}
                    Err(error) => _ = found.failures.insert(name, error),
                }
            }
            if jobs.is_empty() {
                return found;
            }
            for mut step in self.resolve(jobs, Goal::Install, options) {
                let (place, (conflict, is_contested)) =
                    (steps.iter().position(|it| it.name == step.name), &conflicts[&step.name]);
                match (&mut step.work, place) {
                    (Err(error), _) => {
                        let has_no_version = *is_contested && error.message.starts_with("no version of");
                        found.failures.insert(step.name, if has_no_version { conflict } else { error }.clone());
                    }
                    (Ok(work), Some(place)) => {
                        let asked = steps[place].work.as_ref().ok().filter(|_| !found.added.contains(&step.name));
                        if let Some(asked) = asked.filter(|asked| asked.change.version > work.change.version) {
                            let (name, version) = (&step.name, &asked.change.version);
                            work.change.warnings.push(format!(
                                "{name}@{version} is not taken, since a skill here needs another version"
                            ));
                        }
                        steps[place] = step;
                    }
                    (Ok(_), None) => {
                        found.added.insert(step.name.clone());
                        steps.push(step);
                    }
                }
            }
        }
    }

    /// All that a step's skill would need.
    pub(super) fn needed_by(&self, steps: &[Step], name: &SkillName) -> BTreeSet<SkillName> {
        Outlook::of(self, steps.iter()).below(name).into_keys().collect()
    }

    /// The steps that can't be taken, though nothing is wrong with them alone. One with no error is simply not needed.
    /// With `is_hopeful`, open questions count as answered with yes.
    pub(super) fn obstacles(
        &self,
        steps: &[Step],
        found: &Dependencies,
        is_hopeful: bool,
    ) -> BTreeMap<SkillName, Option<Error>> {
        let mut stopped = BTreeMap::<SkillName, Option<Error>>::new();
        loop {
            let is_ready = |work: &Work| is_hopeful || work.question.is_none();
            let going =
                steps.iter().filter(|step| !stopped.contains_key(&step.name) && step.work.as_ref().is_ok_and(is_ready));
            let outlook = Outlook::of(self, going.clone());
            let needs = outlook.needs();
            let why_not = |name: &SkillName| {
                let own = steps.iter().find(|step| step.name == *name).and_then(|step| step.result().err());
                found.failures.get(name).cloned().or_else(|| stopped.get(name).cloned().flatten()).or(own)
            };
            let unmet = |step: &Step| {
                let entry = outlook.0.get(&step.name)?;
                let has = |name: &SkillName, range: &Selector| {
                    outlook.0.get(name).is_some_and(|it| {
                        it.source.is_same(&entry.source)
                            && range.allows(&it.version)
                            && !self.client.is_revoked(it).unwrap_or(true)
                    })
                };
                let below = outlook.below(&step.name);
                let mut all = [entry]
                    .into_iter()
                    .chain(below.keys().filter_map(|name| outlook.0.get(name)))
                    .flat_map(|it| needs_of(it));
                let (name, range) = all.find(|(name, range)| !has(name, range))?;
                let cause = why_not(&name).unwrap_or_else(|| conflict(&name, &needs[&name], None));
                let kind = if cause.kind == ErrorKind::NotFound { ErrorKind::Failed } else { cause.kind };
                Some(Error { kind, message: format!("`{}` needs {name}@{range}: {cause}", step.name), ..cause })
            };
            let breaks_another = |step: &Step| {
                let (entry, needs) = (outlook.0.get(&step.name)?, needs.get(&step.name)?);
                let is_changed = self.lock.skills.get(&step.name).is_none_or(|old| !old.is_same_version(entry));
                let is_broken =
                    |need: &Need| !need.range.allows(&entry.version) || !need.entry.source.is_same(&entry.source);
                (is_changed && needs.iter().any(is_broken)).then(|| {
                    found.failures.get(&step.name).cloned().unwrap_or_else(|| conflict(&step.name, needs, None))
                })
            };
            let is_spare = |step: &&Step| found.added.contains(&step.name) && !needs.contains_key(&step.name);
            let next = going
                .clone()
                .find_map(|step| Some((step, Some(outlook.cycle_at(&step.name).or_else(|| unmet(step))?))));
            let next = next.or_else(|| going.clone().find(is_spare).map(|step| (step, None)));
            match next.or_else(|| going.clone().find_map(|step| Some((step, Some(breaks_another(step)?))))) {
                Some((step, error)) => _ = stopped.insert(step.name.clone(), error),
                None => return stopped,
            }
        }
    }
}
