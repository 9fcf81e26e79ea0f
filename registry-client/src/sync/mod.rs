//! Makes the machine agree with its registries, and never waits for a person.
//!
//! A sync asks each registry what is new (`poll`). If nothing is, and no file that it watches has changed (`stamps`),
//! it is done. Otherwise it makes a `pass`: it takes what must not be used out of agents' sight (`set_aside`), and then
//! updates the `assigned` skills and the `projects`, through the gate. What it then finds is the `inventory`, which a
//! `check_in` reports.

mod assigned;
mod check_in;
mod follow;
mod inventory;
mod pass;
mod poll;
mod projects;
pub(crate) mod set_aside;
mod stamps;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::{Path, PathBuf};

use registry_protocol::{Audience, Escalation, Hash, SkillName, Version};
use serde::{Deserialize, Serialize};

pub use self::check_in::Reporting;
use self::check_in::Told;
use self::inventory::Inventory;
use self::pass::Pass;
pub use self::set_aside::{Cause, SetAside};
use self::stamps::Stamps;
use crate::client::Client;
use crate::home::{Access, Home, now, read_json, write_file, write_json};
use crate::install::change::Change;
use crate::settings::options::Options;
use crate::{Error, ErrorKind, Result};

/// Some things change with time alone, such as a release's age, or deeper in a folder than the stamps look.
const PASS_EVERY: i64 = 30 * 60_000;
const RETRY_AFTER: i64 = 60_000;

/// How to [`sync`].
#[derive(Debug, Clone, Default)]
pub struct SyncOptions {
    /// A folder whose project counts from now on, even if nothing was installed there.
    pub folder: Option<PathBuf>,
    /// Tries at once what failed last time.
    pub retry: bool,
    /// Also downloads new entries of lockfiles, to tell what they ask for.
    pub in_detail: bool,
    /// What a person has said yes to.
    pub approved: Vec<Pending>,
    /// Replaces local edits, and folders that we did not install, keeping a backup.
    pub overwrite: bool,
    pub dry_run: bool,
    /// Takes the projects that have gone to be deleted.
    pub forget_lost: bool,
    /// For a bundle, whose assignments to take beside everyone's.
    pub audiences: Vec<Audience>,
    /// With none, no registry is told anything.
    pub reporting: Option<Reporting>,
    /// Takes an answer from the last two seconds, which costs the registry less.
    pub is_patient: bool,
}

/// A version that waits for a person.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pending {
    /// None for an assigned skill.
    pub project: Option<PathBuf>,
    pub name: SkillName,
    /// None for a collection's new member that has not been looked up.
    pub version: Option<Version>,
    pub previous: Option<Version>,
    pub is_escalation: bool,
    pub gains: Vec<Escalation>,
    /// The log name of its registry.
    pub registry: Option<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Synced {
    pub name: SkillName,
    #[serde(flatten)]
    pub change: Change,
}

/// What a sync did, and what it left.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SyncReport {
    pub changes: Vec<Synced>,
    pub quarantined: Vec<SetAside>,
    pub restored: Vec<PathBuf>,
    pub pending: Vec<Pending>,
    pub errors: Vec<Error>,
    pub warnings: Vec<String>,
}

/// What the last pass had of one registry.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Applied {
    /// Stands for its revocations and its statements.
    news: Option<Hash>,
    /// The log size up to which its skills are up to date. None if it was out of reach.
    whole_to: Option<u64>,
    skills: BTreeSet<SkillName>,
}

/// What one sync leaves for the next. If it is lost, the next makes a pass.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct LastPass {
    passed_at: i64,
    registries: BTreeMap<String, Applied>,
    /// Those that an agent or the user was in, beside those that were installed into.
    visited: BTreeSet<PathBuf>,
    projects: BTreeSet<PathBuf>,
    stamps: Stamps,
    /// By log name.
    told: BTreeMap<String, Told>,
}

/// How the last sync ended.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Status {
    pub(crate) started_at: i64,
    pub(crate) pending: Vec<Pending>,
    /// Of the last pass.
    pub(crate) errors: Vec<Error>,
    warnings: Vec<String>,
    /// Of asking the registries.
    pub(crate) poll_errors: Vec<Error>,
    /// Whether one of them refused its token.
    pub(crate) is_signed_out: bool,
}

fn file(home: &Home, name: &str) -> PathBuf {
    home.state.join("sync").join(name)
}

impl Status {
    pub(crate) fn read(home: &Home) -> Self {
        read_json(&file(home, "status.json")).ok().flatten().unwrap_or_default()
    }

    pub(crate) fn report(self) -> SyncReport {
        let errors = self.poll_errors.into_iter().chain(self.errors).collect();
        SyncReport { pending: self.pending, errors, warnings: self.warnings, ..SyncReport::default() }
    }
}

/// The milliseconds since a sync last began, whatever came of it.
pub(crate) fn since_last_attempt(home: &Home) -> Option<u128> {
    Some(file(home, "attempted").metadata().ok()?.modified().ok()?.elapsed().ok()?.as_millis())
}

/// The file that `sync --watch` keeps locked.
pub fn watch_lock(options: &Options) -> Result<File> {
    Home::locate(options.home.as_deref())?.lock_file("watch")
}

fn open(options: &Options) -> Result<(Client, Vec<Error>)> {
    let (mut client, faults) = Client::open_despite_policies(options.clone())?;
    client.logs.may_go_unsaved = true;
    Ok((client, faults))
}

/// What the chosen registry, or else the one that manages the machine, would be told of the last sync.
pub fn last_report(options: &Options, how: &Reporting) -> Result<registry_protocol::api::CheckIn> {
    let (client, _) = open(options)?;
    let _lock = client.home.lock("sync")?;
    match client.manager().filter(|_| options.registry.is_none()) {
        Some(setup) => client.check_in(setup.key.name(), how),
        None => client.check_in(client.remote()?.key()?.name(), how),
    }
}

/// Puts back the skills that are no longer disabled, if a sync has taken any out for that.
pub fn put_back_enabled(options: &Options) -> Result<Vec<PathBuf>> {
    if SetAside::all(&Home::locate(options.home.as_deref())?)?.iter().all(|it| it.cause != Cause::Disabled) {
        return Ok(Vec::new());
    }
    Ok(sync(options, &SyncOptions::default())?.restored)
}

/// One failure never stops the rest: it is in the report.
pub fn sync(client_options: &Options, options: &SyncOptions) -> Result<SyncReport> {
    let (called_at, home) = (now(), Home::locate(client_options.home.as_deref())?);
    // A disk that is full must not stop a quarantine.
    drop(write_file(&file(&home, "attempted"), b"", Access::Cache));
    let _lock = home.lock("sync").ok();
    let mut last: LastPass = read_json(&file(&home, "last-pass.json")).ok().flatten().unwrap_or_default();
    let mut status = Status::read(&home);
    let is_new_here = options.folder.as_deref().is_some_and(|folder| last.visit(folder));
    let is_special = is_new_here
        || options.in_detail
        || options.overwrite
        || options.forget_lost
        || options.reporting.as_ref().is_some_and(|how| how.job.is_some())
        || options.dry_run
        || !options.approved.is_empty()
        || client_options.bundle.is_some();
    // Another one began after this was called, and has done its work.
    if !is_special && (called_at + 1..=now()).contains(&status.started_at) {
        return Ok(status.report());
    }

    status.started_at = now();
    let (client, _) = open(client_options)?;
    let age = status.started_at - last.passed_at;
    let may_pass_now = |error: &Error| options.retry || (error.kind == ErrorKind::Failed && age >= RETRY_AFTER);
    let is_due = is_special || !(0..PASS_EVERY).contains(&age) || status.errors.iter().any(may_pass_now);
    let is_touched = is_due || !last.stamps.hold() || !Inventory::path(&home).exists();
    let projects = if is_touched { client.known_projects(&last.visited)? } else { last.projects.clone() };
    let polls = client.poll_all(&last, &projects, options, is_due);
    status.poll_errors = polls.values().filter_map(|poll| poll.error.clone()).collect();
    status.is_signed_out = polls.values().any(|poll| poll.is_signed_out);

    let mut report = SyncReport::default();
    let has_news = polls.iter().any(|(log_name, poll)| poll.is_news_to(last.registries.get(log_name)));
    let mut is_changed = is_touched || has_news;
    if is_changed {
        // Opened again, for the policies that have just come.
        let stamps = Stamps::of_settings(&client);
        let (fresh, faults) = open(client_options)?;
        let mut pass = Pass::new(&fresh, options, &polls, stamps, faults);
        pass.run(&projects, &status.pending);
        (last.passed_at, last.projects) = (status.started_at, projects);
        (report, last.registries, last.stamps) = pass.finish();
        last.visited.retain(|root| root.is_dir());
        last.told.values_mut().for_each(|told| told.is_current = false);
        report.warnings.extend(client.take_warnings());
        status.pending = std::mem::take(&mut report.pending);
        status.errors = std::mem::take(&mut report.errors);
        status.warnings = std::mem::take(&mut report.warnings);
    }
    for (log_name, applied) in &mut last.registries {
        let reached = polls.get(log_name).and_then(|poll| poll.whole_to);
        if reached.is_some() && reached != applied.whole_to {
            (applied.whole_to, is_changed) = (reached, true);
        }
    }
    if !options.dry_run {
        for (log_name, url) in client.registries() {
            let (Some(how), Some(poll)) =
                (&options.reporting, polls.get(&log_name).filter(|poll| poll.takes_check_ins))
            else {
                continue;
            };
            let has = last.told.get(&log_name).filter(|_| !poll.wants_report);
            if has.is_none_or(|told| !told.is_current) {
                match client.report_to((&log_name, &url), how, has) {
                    Ok(told) => is_changed |= last.told.insert(log_name, told.clone()) != Some(told),
                    Err(error) => {
                        // A sign of life would vouch for the old report.
                        is_changed |= last.told.remove(&log_name).is_some();
                        status.poll_errors.push(Error { message: format!("the check-in failed: {error}"), ..error });
                    }
                }
            }
        }
        let mut saved = write_json(&file(&home, "status.json"), &status, Access::Cache);
        if is_changed {
            saved = saved.and_then(|()| write_json(&file(&home, "last-pass.json"), &last, Access::Cache));
        }
        status.errors.extend(saved.err());
    }
    let SyncReport { changes, quarantined, restored, .. } = report;
    Ok(SyncReport { changes, quarantined, restored, ..status.report() })
}

impl LastPass {
    /// Remembers the project around a folder, if it has skills. Says whether it is a new one.
    fn visit(&mut self, folder: &Path) -> bool {
        projects::around(folder).is_some_and(|root| !self.projects.contains(&root) && self.visited.insert(root))
    }
}
