//! Turns jobs into the steps of a plan: asks each registry once, and fetches a few releases at a time.

use std::path::PathBuf;

use registry_protocol::api::VersionState;
use registry_scanner::Scan;

use super::change::Change;
use super::fetch::Candidate;
use super::job::{Choice, Job};
use super::parallel::{AT_ONCE, side_by_side};
use super::plan::{Step, Work};
use super::request::{Goal, InstallOptions};
use crate::registry::offer::Offer;
use crate::state::inspect::OnDisk;
use crate::state::{Outcome, Project};
use crate::{Error, Result};

impl Project<'_> {
    pub(super) fn resolve(&self, jobs: Vec<Outcome<Job>>, goal: Goal, options: &InstallOptions) -> Vec<Step> {
        let mut steps = Vec::new();
        for batch in self.choose_versions(jobs, goal, options.offline).chunks(AT_ONCE) {
            let candidates = side_by_side(batch, |chosen| match &chosen.result {
                Ok((job, Choice::Take(offer))) => self.fetch_if_needed(job, offer, goal, options.offline),
                _ => Ok(None),
            });
            for (Outcome { name, result }, candidate) in batch.iter().zip(candidates) {
                let step = result.as_ref().map_err(Error::clone);
                let step = step.and_then(|(job, choice)| self.step(job, choice, candidate, options));
                steps.push(step.unwrap_or_else(|error| Step::new(name.clone(), Err(error))));
            }
        }
        steps
    }

    fn choose_versions(&self, jobs: Vec<Outcome<Job>>, goal: Goal, offline: bool) -> Vec<Outcome<(Job, Choice)>> {
        let requests: Vec<_> =
            jobs.iter().flat_map(|job| &job.result).map(|job| (job.remote.clone(), job.wanted.clone())).collect();
        let offers = std::thread::scope(|scope| {
            // The first scan builds the rules' matchers, which takes as long as resolving 50 skills.
            if goal == Goal::Install && !requests.is_empty() {
                scope.spawn(|| Scan::files([("SKILL.md".to_owned(), b"Text.".to_vec())], &self.client.policy));
            }
            self.offers(&requests, offline)
        });
        let mut offers = offers.into_iter();
        let mut choose = |job: Job| {
            let offer = offers.next().expect("there is one result for each request");
            job.choose(self.client, offer, goal == Goal::Update).map(|choice| (job, choice))
        };
        jobs.into_iter()
            .map(|Outcome { name, result }| Outcome { name, result: result.and_then(&mut choose) })
            .collect()
    }

    /// Downloads, verifies and scans. It gives nothing if the skill is to stay as it is.
    fn fetch_if_needed(&self, job: &Job, offer: &Offer, goal: Goal, offline: bool) -> Result<Option<Candidate>> {
        let (release, name, slot) = (&offer.release, &offer.release.name, &job.slot);
        self.check_targets(name, &slot.targets)?;
        let holds_it = |path: &PathBuf| {
            let state = OnDisk::read(self.client, path, name);
            state.is_ok_and(|state| {
                state.entry().is_some_and(|old| old.statement.is_some() && old.integrity == release.integrity)
            })
        };
        // Local edits are no obstacle to an update while there is nothing newer.
        let is_locked = slot.locked.as_ref().is_some_and(|entry| entry.version == release.version);
        if goal == Goal::Update && is_locked && self.paths(name, &slot.targets).iter().all(holds_it) {
            return Ok(None);
        }
        self.fetch(&job.remote, release, offline).map(Some)
    }

    fn step(
        &self,
        job: &Job,
        choice: &Choice,
        candidate: Result<Option<Candidate>>,
        options: &InstallOptions,
    ) -> Result<Step> {
        let Job { wanted, slot, .. } = job;
        let mut work = candidate.and_then(|candidate| match candidate {
            Some(candidate) => self.admit(slot, candidate, options),
            None => {
                let locked = slot.locked.as_ref().expect("only a locked skill stays as it is");
                let change = Change::none(locked, self.paths(&wanted.name, &slot.targets));
                Ok(Work { change, question: None, placement: None })
            }
        });
        let (mut warnings, mut notice) = (Vec::new(), None);
        match choice {
            Choice::Stay(reasons) => warnings.clone_from(reasons),
            Choice::Take(offer) => {
                if offer.state == VersionState::Yanked {
                    let reason = offer.reason.as_deref().unwrap_or_default();
                    warnings.push(format!("{} is yanked: {reason}", offer.release.label()));
                }
                notice = job.notice(self.client, offer)?;
                if let (Ok(work), Some(deprecation)) = (&mut work, &offer.deprecation) {
                    warnings.push(deprecation.in_words(&wanted.name));
                    work.change.deprecation = Some(deprecation.clone());
                }
            }
        }
        if let Ok(work) = &mut work {
            work.change.warnings = warnings;
        }
        Ok(Step { name: wanted.name.clone(), work, notice })
    }
}
