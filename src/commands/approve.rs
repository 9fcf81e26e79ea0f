use registry_client::{Error, ErrorKind, Options, Pending, Result, SyncOptions, SyncReport};
use registry_protocol::{SkillName, Version};

use super::changes::exact;
use super::sync::{self, label};
use crate::context::{Context, FromBundle, ask, has_terminal};
use crate::output::Exit;
use crate::render;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Approve all that these exact versions ask for [default: show what waits, and ask]
    #[arg(value_name = "NAME@VERSION", value_parser = exact)]
    versions: Vec<(SkillName, Version)>,
    #[command(flatten)]
    source: FromBundle,
    /// Also take what the bundle assigns to this team:NAME or user:NAME
    #[arg(long, requires = "from_bundle")]
    audience: Vec<registry_protocol::Audience>,
}

fn heading(pending: &Pending) -> String {
    match &pending.previous {
        Some(previous) if pending.is_escalation => format!("{}, after {previous}, gains:", label(pending)),
        _ if pending.gains.is_empty() => format!("{} is new there, and asks for nothing.", label(pending)),
        _ => format!("{} asks for:", label(pending)),
    }
}

/// Whether it is the user's own, or in the project that they are in.
fn is_here(pending: &Pending) -> bool {
    let here = std::env::current_dir().and_then(std::fs::canonicalize).unwrap_or_default();
    pending.project.as_ref().is_none_or(|project| here.starts_with(project))
}

pub(super) fn asked(pending: &Pending) -> bool {
    pending.version.is_some() && ask(&heading(pending), render::gains(&pending.gains), "Allow this?")
}

/// Installs what `is_approved` picks. Nothing is locked while a person thinks, so the service goes on.
pub(super) fn settle(
    options: &Options,
    mut how: SyncOptions,
    first: SyncReport,
    is_approved: impl Fn(&Pending) -> bool,
) -> Result<SyncReport> {
    how.approved = first.pending.iter().filter(|pending| is_approved(pending)).cloned().collect();
    if how.approved.is_empty() {
        return Ok(first);
    }
    let mut report = registry_client::sync(options, &how)?;
    report.changes.splice(0..0, first.changes);
    report.quarantined.splice(0..0, first.quarantined);
    report.restored.splice(0..0, first.restored);
    Ok(report)
}

pub(crate) fn run(Args { versions, source, audience }: Args, context: &Context) -> Exit {
    let mut options = context.options()?;
    options.bundle = source.from_bundle;
    let how = SyncOptions { in_detail: true, audiences: audience, ..sync::from_here() };
    let first = registry_client::sync(&options, &how)?;
    let is_it = |pending: &Pending, (name, version): &(SkillName, Version)| {
        pending.name == *name && pending.version.as_ref() == Some(version)
    };
    if let Some((name, version)) = versions.iter().find(|it| !first.pending.iter().any(|pending| is_it(pending, it))) {
        sync::exit_code(&first);
        return Err(Error::new(ErrorKind::NotFound, format!("{name}@{version} is not waiting for approval"))
            .hint("`registry approve` shows what is"));
    }
    // A version that waits here is not approved for other projects too.
    let waits_here: Vec<_> =
        versions.iter().filter(|it| first.pending.iter().any(|p| is_here(p) && is_it(p, it))).collect();
    let mut report = settle(&options, how, first, |pending| match versions.is_empty() {
        true => (context.yes && is_here(pending) && !pending.is_escalation) || asked(pending),
        false => versions.iter().any(|it| is_it(pending, it) && (is_here(pending) || !waits_here.contains(&it))),
    })?;

    context.show(&report, |report| {
        sync::print_work(report, false);
        for pending in report.pending.iter().filter(|_| !has_terminal() || !versions.is_empty()) {
            out!("{}", heading(pending));
            for line in render::gains(&pending.gains) {
                out!("{line}");
            }
        }
        match report.pending.iter().find_map(|pending| Some((pending, pending.version.as_ref()?))) {
            Some((Pending { name, previous: Some(previous), .. }, version)) if previous != version => {
                say!("hint: read it with `registry diff {name} {previous} {version}`, then run `registry approve {name}@{version}`");
            }
            Some((Pending { name, .. }, version)) => say!("hint: to approve one, run `registry approve {name}@{version}`"),
            None if report.pending.is_empty() => say!("Nothing waits for approval."),
            None => {}
        }
    })?;
    // Whoever named versions has got what they asked for.
    report
        .pending
        .retain(|pending| versions.is_empty() || versions.iter().any(|it| is_here(pending) && is_it(pending, it)));
    Ok(sync::exit_code(&report))
}
