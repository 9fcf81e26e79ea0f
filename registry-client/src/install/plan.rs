//! What an install would do, worked out before anything is changed.

use std::collections::BTreeSet;

use registry_protocol::{Hash, SkillName};

use super::admit::Placement;
use super::change::Change;
use super::dependencies::Dependencies;
use super::gate::Question;
use super::request::InstallOptions;
use crate::state::{Outcome, Project};
use crate::{Error, Result};

/// What an install would do to each skill. [`Project::plan`] makes one.
///
/// It borrows the project, so nothing else can change that before the plan is applied or dropped.
///
/// ```no_run
/// use registry_client::{Client, InstallOptions, Options, Request};
///
/// let client = Client::open(Options::from_env()?)?;
/// let mut project = client.project(".".as_ref())?;
/// let mut plan = project.plan(&Request::Update(Vec::new()), &InstallOptions::default())?;
/// println!("{} updates need approval", plan.questions().count());
/// plan.answer(&mut |question| question.name.as_str() == "pdf-tools");
/// let outcomes = plan.apply();
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "nothing happens until the plan is applied"]
pub struct Plan<'p, 'a> {
    project: &'p mut Project<'a>,
    options: InstallOptions,
    steps: Vec<Step>,
    dependencies: Dependencies,
}

/// One skill's part in a plan.
pub(super) struct Step {
    pub(super) name: SkillName,
    pub(super) work: Result<Work>,
    /// What the user should know of the version that it replaces, whether or not the step succeeds.
    pub(super) notice: Option<String>,
}

pub(super) struct Work {
    pub(super) change: Change,
    /// Until this is answered with yes, nothing is written.
    pub(super) question: Option<Question>,
    /// None if the skill stays as it is.
    pub(super) placement: Option<Placement>,
}

impl Step {
    pub(super) fn new(name: SkillName, work: Result<Work>) -> Self {
        Self { name, work, notice: None }
    }

    /// A question that is still open counts as refused.
    pub(super) fn result(&self) -> Result<Change> {
        let Work { change, question, .. } = self.work.as_ref().map_err(Error::clone)?;
        match question {
            Some(question) => Err(question.clone().refusal()),
            None => Ok(change.clone()),
        }
    }

    fn question(&self) -> Option<&Question> {
        self.work.as_ref().ok()?.question.as_ref()
    }

    fn outcome(&self, project: &Project, mut result: Result<Change>) -> Outcome<Change> {
        match &mut result {
            Ok(change) => change.warnings.extend(self.notice.clone()),
            Err(error) => {
                if let Some(notice) = &self.notice {
                    error.message += &format!("; {notice}");
                }
                project.tell_of_revoked_copies(&self.name, error);
            }
        }
        Outcome { name: self.name.clone(), result }
    }
}

impl<'p, 'a> Plan<'p, 'a> {
    pub(super) fn new(project: &'p mut Project<'a>, options: &InstallOptions, mut steps: Vec<Step>) -> Self {
        // Each step was compared with the project as it is now, so a second one for a skill would be out of date.
        let mut names = BTreeSet::new();
        for step in &mut steps {
            if !names.insert(step.name.clone()) {
                step.work = Err(Error::failed(format!("`{}` is asked for twice", step.name)).hint("ask for it once"));
            }
        }
        let dependencies = project.add_dependencies(&mut steps, options);
        let mut plan = Self { project, options: options.clone(), steps, dependencies };
        // Nobody is asked about what could not be installed anyway.
        plan.stop_at_obstacles(true);
        plan
    }

    fn stop_at_obstacles(&mut self, is_hopeful: bool) {
        let mut obstacles = self.project.obstacles(&self.steps, &self.dependencies, is_hopeful);
        self.steps.retain_mut(|step| match obstacles.remove(&step.name) {
            Some(Some(error)) if !self.dependencies.added.contains(&step.name) => {
                step.work = Err(error);
                true
            }
            obstacle => obstacle.is_none(),
        });
    }

    /// The steps whose first questions go with this step's.
    fn companions(&self, step: &Step) -> Vec<usize> {
        if self.dependencies.added.is_empty() || step.question().is_none() {
            return Vec::new();
        }
        let mut needed = self.project.needed_by(&self.steps, &step.name);
        // What comes with another skill's escalation belongs to that question.
        let is_escalation =
            |other: &&Step| needed.contains(&other.name) && other.question().is_some_and(|it| it.is_escalation);
        let theirs =
            self.steps.iter().filter(is_escalation).flat_map(|other| self.project.needed_by(&self.steps, &other.name));
        needed = &needed - &theirs.collect();
        let goes_with_it = |other: &Step| {
            needed.contains(&other.name)
                && self.dependencies.added.contains(&other.name)
                && other.question().is_some_and(|it| !it.is_escalation)
        };
        (0..self.steps.len()).filter(|index| goes_with_it(&self.steps[*index])).collect()
    }

    /// A step's question, with all that the skills that it brings along ask for.
    fn whole_question(&self, step: &Step) -> Option<Question> {
        let mut question = step.question()?.clone();
        for Question { name, version, gains, .. } in
            self.companions(step).into_iter().filter_map(|index| self.steps[index].question())
        {
            for mut gain in gains.iter().cloned() {
                gain.location = Some(format!(
                    "in {name}@{version}{}",
                    gain.location.map(|place| format!(", {place}")).unwrap_or_default()
                ));
                question.gains.push(gain);
            }
        }
        Some(question)
    }

    /// Whether another step's question covers this one's.
    fn is_companion(&self, index: usize) -> bool {
        self.dependencies.added.contains(&self.steps[index].name)
            && self.steps.iter().any(|step| self.companions(step).contains(&index))
    }

    fn approve(&mut self, index: usize) {
        for index in self.companions(&self.steps[index]).into_iter().chain([index]) {
            if let Ok(work) = &mut self.steps[index].work {
                work.question = None;
            }
        }
    }

    /// What needs approval, and has not been answered.
    pub fn questions(&self) -> impl Iterator<Item = &Question> {
        self.steps.iter().filter_map(Step::question)
    }

    /// Puts each open question to `approve`. One that it refuses stays open, and its skill is not installed.
    ///
    /// A skill's question also has what the new skills that it needs ask for, and a yes covers those.
    pub fn answer(&mut self, approve: &mut dyn FnMut(&Question) -> bool) {
        for index in 0..self.steps.len() {
            if !self.is_companion(index)
                && self.whole_question(&self.steps[index]).is_some_and(|question| approve(&question))
            {
                self.approve(index);
            }
        }
    }

    /// Like [`answer`](Self::answer), with the hash of the release's statement if the question is about that alone. The
    /// skills in `new` are put to `approve` even if they ask for nothing. Gives the questions that stay open.
    pub(crate) fn answer_releases(
        &mut self,
        new: &BTreeSet<SkillName>,
        mut approve: impl FnMut(&Question, Option<Hash>) -> bool,
    ) -> Vec<Question> {
        for Step { name, work, .. } in self.steps.iter_mut().filter(|step| new.contains(&step.name)) {
            if let Ok(Work { change, question: question @ None, placement: Some(_) }) = work {
                let (name, version) = (name.clone(), change.version.clone());
                *question = Some(Question { name, version, previous: None, is_escalation: false, gains: Vec::new() });
            }
        }
        for index in 0..self.steps.len() {
            let step = &self.steps[index];
            let placement = step.work.as_ref().ok().and_then(|work| work.placement.as_ref());
            let statement =
                placement.and_then(|it| it.candidate.facts.statement).filter(|_| self.companions(step).is_empty());
            if !self.is_companion(index)
                && self.whole_question(step).is_some_and(|question| approve(&question, statement))
            {
                self.approve(index);
            }
        }
        let open = self.steps.iter().enumerate().filter(|(index, _)| !self.is_companion(*index));
        open.filter_map(|(_, step)| self.whole_question(step)).collect()
    }

    /// What [`apply`](Self::apply) would do to each skill, with the answers so far.
    pub fn changes(&self) -> Vec<Outcome<Change>> {
        let obstacles = self.project.obstacles(&self.steps, &self.dependencies, false);
        let outcome = |(index, step): (usize, &Step)| {
            let result = match (obstacles.get(&step.name), self.whole_question(step)) {
                _ if self.is_companion(index) => return None,
                (Some(obstacle), _) => Err(obstacle.clone()?),
                (None, Some(question)) => Err(question.refusal()),
                (None, None) => step.result(),
            };
            Some(step.outcome(self.project, result))
        };
        self.steps.iter().enumerate().filter_map(outcome).collect()
    }

    /// Writes the skills, the approvals and the lockfile, and removes the skills that are no longer needed. A skill with an
    /// open question fails as needing approval.
    ///
    /// For a plan that was made with `dry_run`, this is [`changes`](Self::changes).
    pub fn apply(mut self) -> Vec<Outcome<Change>> {
        if self.options.dry_run {
            return self.changes();
        }
        self.stop_at_obstacles(false);
        self.project.apply(&mut self.steps, &self.options);
        let mut outcomes = self.changes();
        if !self.options.locked && self.project.check_writable().is_ok() {
            let removed = self.project.remove_unneeded(self.options.overwrite);
            outcomes.retain(|outcome| removed.iter().all(|it| it.name != outcome.name));
            outcomes.extend(removed);
        }
        outcomes
    }

    pub(crate) fn answer_and_apply(mut self, approve: &mut dyn FnMut(&Question) -> bool) -> Vec<Outcome<Change>> {
        self.answer(approve);
        self.apply()
    }
}
