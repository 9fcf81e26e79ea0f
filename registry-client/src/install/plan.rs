//! What an install would do, worked out before anything is changed.

use std::collections::BTreeSet;

use registry_protocol::{Hash, SkillName};

use super::admit::Placement;
use super::change::Change;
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
    fn result(&self) -> Result<Change> {
        let Work { change, question, .. } = self.work.as_ref().map_err(Error::clone)?;
        match question {
            Some(question) => Err(question.clone().refusal()),
            None => Ok(change.clone()),
        }
    }

    fn outcome(&self, project: &Project) -> Outcome<Change> {
        let mut result = self.result();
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
        Self { project, options: options.clone(), steps }
    }

    /// What needs approval, and has not been answered.
    pub fn questions(&self) -> impl Iterator<Item = &Question> {
        self.steps.iter().filter_map(|step| step.work.as_ref().ok()?.question.as_ref())
    }

    /// Puts each open question to `approve`. One that it refuses stays open, and its skill is not installed.
    pub fn answer(&mut self, approve: &mut dyn FnMut(&Question) -> bool) {
        for step in &mut self.steps {
            if let Ok(work) = &mut step.work
                && work.question.as_ref().is_some_and(&mut *approve)
            {
                work.question = None;
            }
        }
    }

    /// Like [`answer`](Self::answer), with the hash of each release's statement. The skills in `new` are put to
    /// `approve` even if they ask for nothing. Gives the questions that stay open.
    pub(crate) fn answer_releases(
        &mut self,
        new: &BTreeSet<SkillName>,
        mut approve: impl FnMut(&Question, Option<Hash>) -> bool,
    ) -> Vec<Question> {
        for Step { name, work, .. } in &mut self.steps {
            let Ok(Work { change, question, placement: Some(placement) }) = work else { continue };
            if new.contains(name) && question.is_none() {
                let (name, version) = (name.clone(), change.version.clone());
                *question = Some(Question { name, version, previous: None, is_escalation: false, gains: Vec::new() });
            }
            question.take_if(|question| approve(question, placement.candidate.facts.statement));
        }
        self.questions().cloned().collect()
    }

    /// What [`apply`](Self::apply) would do to each skill, with the answers so far.
    pub fn changes(&self) -> Vec<Outcome<Change>> {
        self.steps.iter().map(|step| step.outcome(self.project)).collect()
    }

    /// Writes the skills, the approvals and the lockfile. A skill with an open question fails as needing approval.
    ///
    /// For a plan that was made with `dry_run`, this is [`changes`](Self::changes).
    pub fn apply(mut self) -> Vec<Outcome<Change>> {
        if !self.options.dry_run {
            self.project.apply(&mut self.steps, &self.options);
        }
        self.changes()
    }

    pub(crate) fn answer_and_apply(mut self, approve: &mut dyn FnMut(&Question) -> bool) -> Vec<Outcome<Change>> {
        self.answer(approve);
        self.apply()
    }
}
