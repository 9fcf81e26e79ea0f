//! Runs jobs a few at a time: fetched side by side, put to the gate one by one, and written side by side.

use std::path::PathBuf;
use std::sync::mpsc;

use registry_protocol::SkillName;
use registry_protocol::api::VersionState;
use registry_scanner::Scan;

use super::change::Change;
use super::fetch::Candidate;
use super::job::{Choice, Job};
use super::parallel::side_by_side;
use super::request::{Approve, Goal, InstallOptions};
use crate::state::inspect::OnDisk;
use crate::state::{Outcome, Project};
use crate::{Error, Result};

/// Two of these are in memory together: the next is fetched while one is written.
const BATCH: usize = 8;

type Decided = (SkillName, Result<(Job, Choice)>);

fn jobs_of(batch: &[Decided]) -> impl Iterator<Item = &(Job, Choice)> {
    batch.iter().flat_map(|(_, decided)| decided)
}

/// A skill that is named twice starts a new one.
fn batches(mut rest: &[Decided]) -> impl Iterator<Item = &[Decided]> {
    std::iter::from_fn(move || {
        let is_new = |index: &usize| rest[..*index].iter().all(|(name, _)| *name != rest[*index].0);
        let length = (0..rest.len().min(BATCH)).take_while(is_new).count();
        rest.split_off(..length).filter(|batch| !batch.is_empty())
    })
}

impl Project<'_> {
    pub(super) fn run(
        &mut self,
        jobs: Vec<Outcome<Job>>,
        goal: Goal,
        options: &InstallOptions,
        approve: Approve,
    ) -> Vec<Outcome<Change>> {
        let requests: Vec<_> =
            jobs.iter().flat_map(|job| &job.result).map(|job| (job.remote.clone(), job.wanted.clone())).collect();
        let offers = std::thread::scope(|scope| {
            // The first scan builds the rules' matchers, which takes as long as resolving 50 skills.
            if goal == Goal::Install && !requests.is_empty() {
                scope.spawn(|| Scan::files([("SKILL.md".to_owned(), b"Text.".to_vec())], &self.client.policy));
            }
            self.offers(&requests, options.offline)
        });
        let mut offers = offers.into_iter();
        let mut decide = |job: Job| {
            let offer = offers.next().expect("there is one result for each request");
            job.choose(self.client, offer, goal == Goal::Update).map(|choice| (job, choice))
        };
        let decided: Vec<_> =
            jobs.into_iter().map(|Outcome { name, result }| (name, result.and_then(&mut decide))).collect();
        let outcomes = std::thread::scope(|scope| {
            let (project, (sender, fetched)) = (&*self, mpsc::sync_channel(0));
            let prepare = move |(job, choice): &(Job, Choice)| project.prepare(job, choice, goal, options.offline);
            let mut batches = batches(&decided);
            scope.spawn(move || {
                batches.try_for_each(|batch| sender.send((batch, side_by_side(jobs_of(batch), prepare))).ok())
            });
            fetched
                .into_iter()
                .flat_map(|(batch, candidates)| project.finish(batch, candidates, options, approve))
                .collect()
        });
        self.conclude(outcomes)
    }

    fn finish(
        &self,
        batch: &[Decided],
        candidates: Vec<Result<Option<Candidate>>>,
        options: &InstallOptions,
        approve: Approve,
    ) -> Vec<Outcome<Change>> {
        let mut placements = Vec::new();
        let admit = |((job, _), candidate): (&(Job, Choice), Result<Option<Candidate>>)| match candidate? {
            Some(candidate) => {
                self.admit(&job.slot, candidate, options, approve).map(|it| placements.push(it)).map(Some)
            }
            None => Ok(None),
        };
        let admitted: Vec<_> = jobs_of(batch).zip(candidates).map(admit).collect();
        let (mut admitted, mut placed) = (admitted.into_iter(), self.carry_out(placements, options).into_iter());

        let mut finish = |(job, choice): &(Job, Choice)| {
            let change = admitted.next().expect("each job was put to the gate").and_then(|moved| match moved {
                Some(()) => placed.next().expect("each placement has its result"),
                None => {
                    let locked = job.slot.locked.as_ref().expect("only a locked skill stays as it is");
                    Ok(Change::none(locked, self.paths(&job.wanted.name, &job.slot.targets)))
                }
            });
            self.with_warnings(job, choice, change)
        };
        let outcome = |(name, decided): &Decided| Outcome {
            name: name.clone(),
            result: decided.as_ref().map_err(Error::clone).and_then(&mut finish),
        };
        batch.iter().map(outcome).collect()
    }

    /// Downloads, verifies and scans. It gives nothing if the skill is to stay as it is.
    fn prepare(&self, job: &Job, choice: &Choice, goal: Goal, offline: bool) -> Result<Option<Candidate>> {
        let Choice::Take(offer) = choice else { return Ok(None) };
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

    fn with_warnings(&self, job: &Job, choice: &Choice, mut change: Result<Change>) -> Result<Change> {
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
