//! What waits for the person's approval, with its differences.

use askama::Template;
use registry_client::{Client, Error, InstallOptions, Outcome, Pending, Plan, Question, Request, Result, SyncOptions};
use registry_protocol::api::Wanted;
use registry_protocol::{Escalation, Hash, SkillName, Version};
use registry_scanner::{Change, FileDiff, SkillTree};
use serde_json::json;

use super::page::{self, Reply, Visit};
use crate::commands::machine::{self, Destination};
use crate::commands::{approve, sync};
use crate::render;

const MOST_LINES: usize = 2000;
const LONGEST_LINE: usize = 2000;

/// One question of the gate.
#[derive(Template)]
#[template(path = "asked.html")]
pub(super) struct Asked {
    pub(super) name: SkillName,
    version: Version,
    previous: Option<Version>,
    place: String,
    gains: Vec<Escalation>,
    /// Each file, and whether some of its changes are left out.
    files: Result<Vec<(FileDiff, bool)>>,
    /// A yes holds only for a question with the same stamp, so never for more than was shown.
    pub(super) stamp: Hash,
}

fn stamp_of(question: &Question) -> Hash {
    Hash::of(json!([question.name, question.version, question.gains]).to_string())
}

fn pending_stamp(pending: &Pending) -> Hash {
    Hash::of(json!(pending).to_string())
}

/// Between two verified releases. A first version is compared with nothing.
fn differences(
    client: &Client,
    name: &SkillName,
    old: Option<&Version>,
    new: &Version,
) -> Result<Vec<(FileDiff, bool)>> {
    let remote = client.locate(name)?;
    let read = |version: &Version| {
        let release = remote.resolve(&[Wanted { name: name.clone(), selector: version.clone().into() }])?.remove(0)?;
        remote.read(&release)
    };
    let (old, none) = (old.filter(|old| *old != new).map(read).transpose()?, SkillTree::default());
    Ok(registry_scanner::diff_briefly(
        old.as_ref().map_or(&none, |scan| scan.tree()),
        read(new)?.tree(),
        MOST_LINES,
        LONGEST_LINE,
    ))
}

impl Asked {
    pub(super) fn of(client: &Client, question: &Question, place: &str) -> Self {
        let Question { name, version, previous, gains, .. } = question;
        Self {
            files: differences(client, name, previous.as_ref(), version),
            name: name.clone(),
            version: version.clone(),
            previous: previous.clone(),
            place: place.to_owned(),
            gains: Escalation::briefly(gains),
            stamp: stamp_of(question),
        }
    }

    fn of_pending(client: &Client, pending: &Pending) -> Option<Self> {
        let version = pending.version.clone()?;
        Some(Self {
            files: differences(client, &pending.name, pending.previous.as_ref(), &version),
            name: pending.name.clone(),
            previous: pending.previous.clone(),
            place: pending
                .project
                .as_ref()
                .map_or("assigned to you".to_owned(), |project| format!("in {}", project.display())),
            gains: Escalation::briefly(&pending.gains),
            stamp: pending_stamp(pending),
            version,
        })
    }
}

/// A skill whose update has questions: its own, and those of the skills that it needs.
struct Update {
    name: SkillName,
    global: bool,
    asked: Vec<Asked>,
}

#[derive(Template)]
#[template(path = "approvals.html")]
struct Approvals {
    pending: Vec<Asked>,
    updates: Vec<Update>,
    errors: Vec<Error>,
}

fn syncing(visit: &Visit, dry_run: bool) -> SyncOptions {
    let folder = machine::workspace(&visit.options).canonicalize().ok();
    SyncOptions { folder, in_detail: true, dry_run, ..sync::from_here() }
}

impl Approvals {
    fn add_updates(&mut self, visit: &Visit, client: &Client, global: bool) -> Result<()> {
        let workspace = machine::workspace(&visit.options);
        let mut project = if global { client.global_project_to_read()? } else { client.project_to_read(workspace)? };
        let (place, mut options) = (format!("in {}", render::path(project.lockfile())), InstallOptions::default());
        options.dry_run = true;
        for outdated in project.outdated() {
            let (name, mut questions) = (outdated.name, Vec::new());
            let mut note = |question: &Question| {
                questions.push(question.clone());
                true
            };
            let outcomes = project.update(std::slice::from_ref(&name), &options, &mut note);
            self.errors.extend(outcomes.into_iter().filter_map(|outcome| outcome.result.err()));
            let is_listed = |question: &Question| {
                self.pending.iter().any(|it| it.name == question.name && it.version == question.version)
                    || self
                        .updates
                        .iter()
                        .flat_map(|it| &it.asked)
                        .any(|it| it.stamp == stamp_of(question) && it.place == place)
            };
            if !questions.iter().all(is_listed) {
                let asked = questions.iter().map(|question| Asked::of(client, question, &place)).collect();
                self.updates.push(Update { name, global, asked });
            }
        }
        Ok(())
    }
}

pub(super) fn list(visit: &Visit) -> Result<Reply> {
    let (report, client) = (registry_client::sync(&visit.options.client, &syncing(visit, true))?, visit.client()?);
    let pending = report.pending.iter().filter_map(|pending| Asked::of_pending(&client, pending)).collect();
    let mut page = Approvals { pending, updates: Vec::new(), errors: report.errors };
    for global in [false, true] {
        let outcome = page.add_updates(visit, &client, global);
        page.errors.extend(outcome.err());
    }
    page.errors.dedup_by(|a, b| a.message == b.message);
    page::show("Approvals", &page)
}

pub(super) fn changed_meanwhile() -> Error {
    Error::failed("what waits has changed since it was shown, so nothing was approved")
        .hint("open it again, to see it as it is now")
}

pub(super) fn approve(visit: &Visit) -> Result<Reply> {
    let (options, how) = (&visit.options.client, syncing(visit, false));
    let is_it = |pending: &Pending| pending_stamp(pending).to_string() == visit.field("approve");
    let first = registry_client::sync(options, &how)?;
    let name = first.pending.iter().find(|pending| is_it(pending)).ok_or_else(changed_meanwhile)?.name.clone();
    let report = approve::settle(options, how, first, is_it)?;
    if report.changes.iter().any(|synced| synced.name == name) {
        return page::done(format!("{name} is approved and installed."), "approvals");
    }
    let failure = report.errors.into_iter().next();
    Err(failure.unwrap_or_else(|| Error::failed(format!("`{name}` still waits")).hint("approve what it needs first")))
}

/// Applies a plan if its questions are exactly those that the form has a yes for. Otherwise, it gives them.
pub(super) fn apply_if_shown(
    visit: &Visit,
    mut plan: Plan,
) -> Result<Vec<Outcome<registry_client::Change>>, Vec<Question>> {
    let mut questions = Vec::new();
    plan.answer(&mut |question: &Question| {
        questions.push(question.clone());
        true
    });
    let stamps = questions.iter().map(|question| stamp_of(question).to_string());
    if visit.all("approve").filter(|stamp| !stamp.is_empty()).eq(stamps) { Ok(plan.apply()) } else { Err(questions) }
}

pub(super) fn update(visit: &Visit) -> Result<Reply> {
    let (client, request) = (visit.client()?, Request::Update(vec![visit.field("name").parse()?]));
    let destination = Destination { global: visit.field("global") == "true", ..Destination::default() };
    let mut project = destination.open(&client, &visit.options)?;
    let outcomes = apply_if_shown(visit, project.plan(&request, &InstallOptions::default())?);
    page::done(machine::in_words(outcomes.map_err(|_| changed_meanwhile())?)?, "approvals")
}
