use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use registry_client::{Error, Options, Pending, Reporting, SyncOptions, SyncReport, Synced};
use registry_protocol::Audience;

use super::changes::print_change;
use crate::context::{Context, FromBundle};
use crate::output::{self, Exit, NEEDS_APPROVAL};
use crate::render;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Keep syncing, as the service does
    #[arg(long, conflicts_with_all = ["dry_run", "overwrite", "from_bundle"])]
    watch: bool,
    /// The wait between syncs
    #[arg(long, value_name = "SECONDS", default_value_t = 20, requires = "watch", value_parser = clap::value_parser!(u64).range(1..=3600))]
    interval: u64,
    /// Print only errors
    #[arg(long, short)]
    quiet: bool,
    /// Replace local edits, or a folder that `registry` did not install, keeping a backup
    #[arg(long)]
    overwrite: bool,
    #[command(flatten)]
    source: FromBundle,
    /// Also take what the bundle assigns to this team:NAME or user:NAME
    #[arg(long, requires = "from_bundle")]
    audience: Vec<Audience>,
    /// Show what would happen, and change no skill
    #[arg(long)]
    dry_run: bool,
    /// Report the projects that are no longer where they were as deleted
    #[arg(long, conflicts_with = "watch")]
    forget_lost: bool,
    /// Print the check-in, or write it to FILE, in place of sending it
    #[arg(long, value_name = "FILE", num_args = 0..=1, conflicts_with_all = ["watch", "dry_run"])]
    show_report: Option<Option<PathBuf>>,
    /// Check in as the CI job of this name. Where CI is set, nothing is reported otherwise
    #[arg(long, value_name = "JOB", num_args = 0..=1, default_missing_value = "ci", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    report: Option<String>,
    /// The folder of your state, in place of REGISTRY_HOME
    #[arg(long, value_name = "DIR")]
    home: Option<PathBuf>,
}

pub(super) fn label(pending: &Pending) -> String {
    let version = pending.version.as_ref().map(|version| format!("@{version}")).unwrap_or_default();
    let place = pending.project.as_ref().map(|project| format!(" in {}", project.display())).unwrap_or_default();
    format!("{}{version}{place}", pending.name)
}

pub(super) fn print_work(report: &SyncReport, dry_run: bool) {
    for done in &report.quarantined {
        out!("{} {}: {}", if dry_run { "Would take out" } else { "Took out" }, render::path(&done.path), done.reason);
        if let Some(backup) = &done.backup {
            out!("  it is kept in {}", render::path(backup));
        }
    }
    for path in &report.restored {
        out!("{} {}", if dry_run { "Would put back" } else { "Put back" }, render::path(path));
    }
    for Synced { name, change } in &report.changes {
        print_change(name, change, dry_run);
    }
}

/// Explains each failure, and gives the exit code.
pub(super) fn exit_code(report: &SyncReport) -> u8 {
    let waits = if report.pending.is_empty() { 0 } else { NEEDS_APPROVAL };
    report.errors.iter().map(output::failure).max().unwrap_or(0).max(waits)
}

pub(super) fn print(report: &SyncReport, dry_run: bool) {
    print_work(report, dry_run);
    for warning in &report.warnings {
        say!("warning: {warning}");
    }
    for pending in &report.pending {
        out!("{} waits for approval", label(pending));
    }
    let SyncReport { changes, quarantined, restored, pending, errors, .. } = report;
    if !pending.is_empty() {
        say!("hint: `registry approve` shows what that means, and asks");
    } else if changes.is_empty() && quarantined.is_empty() && restored.is_empty() && errors.is_empty() {
        say!("Everything is up to date.");
    }
}

fn reporting_as(job: Option<String>) -> Reporting {
    Reporting { job, add_grants: registry_runtime::add_grants }
}

/// Each run of a CI job would be a new machine, which never confirms a removal.
fn reporting(job: Option<String>) -> Option<Reporting> {
    let is_in_ci = std::env::var("CI").is_ok_and(|value| !matches!(value.as_str(), "" | "0" | "false"));
    (job.is_some() || !is_in_ci).then(|| reporting_as(job))
}

fn show_report(options: &Options, how: SyncOptions, job: Option<String>, file: Option<PathBuf>) -> Exit {
    exit_code(&registry_client::sync(options, &SyncOptions { reporting: None, ..how })?);
    let check_in = registry_client::last_report(options, &reporting_as(job))?;
    let Some(file) = file else {
        output::json(&check_in);
        return Ok(0);
    };
    std::fs::write(&file, format!("{:#}\n", serde_json::json!(check_in)))
        .map_err(|error| Error::failed(format!("can't write {}: {error}", file.display())))?;
    say!("Wrote {}; where the registry is in reach, `registry fleet upload` sends it", file.display());
    Ok(0)
}

/// For a person's own command, in the folder that they are in.
pub(super) fn from_here() -> SyncOptions {
    SyncOptions {
        folder: std::env::current_dir().ok(),
        retry: true,
        reporting: reporting(None),
        ..SyncOptions::default()
    }
}

pub(crate) fn run(args: Args, context: &Context) -> Exit {
    let mut options = context.options()?;
    options.home = args.home.clone().or(options.home);
    options.bundle.clone_from(&args.source.from_bundle);
    if args.watch {
        return watch(&args, &options, context);
    }
    let Args { quiet, overwrite, audience: audiences, dry_run, forget_lost, .. } = args;
    let how = SyncOptions {
        retry: !quiet,
        overwrite,
        dry_run,
        audiences,
        forget_lost,
        reporting: reporting(args.report.clone()),
        ..from_here()
    };
    if let Some(file) = args.show_report {
        return show_report(&options, how, args.report, file);
    }
    let report = registry_client::sync(&options, &how)?;
    context.show(&report, |report| {
        if !quiet {
            print(report, dry_run);
        }
    })?;
    Ok(exit_code(&report))
}

/// It says a thing when it begins, and not again while it lasts.
fn watch(args: &Args, options: &Options, context: &Context) -> Exit {
    let lock = registry_client::watch_lock(options)?;
    if lock.try_lock().is_err() {
        say!("Another `registry sync --watch` is running. This one takes over when that ends.");
        lock.lock().map_err(Error::failed)?;
    }
    let mut said = BTreeSet::new();
    let how = SyncOptions { is_patient: true, reporting: reporting(args.report.clone()), ..SyncOptions::default() };
    loop {
        let report = registry_client::sync(options, &how)
            .unwrap_or_else(|error| SyncReport { errors: vec![error], ..SyncReport::default() });
        let mut lasting: BTreeSet<_> = report.errors.iter().map(|error| format!("error: {error}")).collect();
        if !args.quiet {
            lasting.extend(report.warnings.iter().map(|warning| format!("warning: {warning}")));
            lasting.extend(report.pending.iter().map(|pending| format!("{} waits for approval", label(pending))));
        }
        let has_worked = !(report.changes.is_empty() && report.quarantined.is_empty() && report.restored.is_empty());
        if context.json && (has_worked || lasting != said) {
            output::data(&serde_json::json!(report).to_string());
        } else if !args.quiet {
            print_work(&report, false);
        }
        for line in lasting.difference(&said) {
            say!("{line}");
        }
        said = lasting;
        std::thread::sleep(Duration::from_secs(args.interval));
    }
}
