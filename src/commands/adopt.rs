use std::path::{Path, PathBuf};

use registry_client::{Error, Remote, Result};
use registry_protocol::SkillName;
use registry_protocol::api::{PublishQuery, Published, VersionState};
use registry_scanner::{Policy, Scan};

use super::changes::{Gate, print_change, report};
use super::uploads::{about, policy_of};
use crate::context::{Context, Place, ask, warn};
use crate::output::{self, Exit};
use crate::render;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The skills to take over, by their folders' names [default: all]
    #[arg(value_name = "NAME")]
    names: Vec<SkillName>,
    /// Upload those that match no release, to be held for review
    #[arg(long, conflicts_with = "dry_run")]
    submit: bool,
    /// Let only you read what is submitted
    #[arg(long)]
    private: bool,
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    gate: Gate,
}

fn submit(remote: &Remote, policy: &Policy, folder: &Path, private: bool) -> Result<Published> {
    let scan = Scan::path(folder, policy, true).map_err(Error::failed)?;
    let mut query = PublishQuery::default();
    (query.name, query.private, query.for_review, query.dry_run) = (scan.name(), private, true, true);
    let skill = scan.accept().map_err(|report| Error::rejected("it", report.findings))?;
    let trial = remote.publish(&skill, &query)?;
    if trial.state == VersionState::Published && !trial.unchanged {
        return Err(Error::failed("this registry would publish it with no review")
            .hint("use `registry publish` if you mean that"));
    }
    query.dry_run = false;
    remote.publish(&skill, &query)
}

fn submit_all(folders: &[PathBuf], private: bool, context: &Context) -> Exit {
    let remote = context.client()?.remote()?;
    let (policy, mut exit) = (policy_of(&remote)?, 0);
    for folder in folders {
        match submit(&remote, &policy, folder, private).map_err(about(&render::path(folder))) {
            Ok(Published { name, version, state, .. }) => say!("Submitted {name}@{version}, which is {state}"),
            Err(error) => exit = exit.max(output::failure(&error)),
        }
    }
    say!("hint: once a reviewer has approved one, run this again to take it over");
    Ok(exit)
}

pub(crate) fn run(Args { names, submit, private, place, gate }: Args, context: &Context) -> Exit {
    let client = gate.client(context)?;
    let mut project = gate.project(&place, &client)?;
    let mut outcomes = project.adopt(&names, &gate.options(), &mut |question| gate.answer(context, question));
    let is_named = |folder: &PathBuf, name: &SkillName| {
        folder.file_name().and_then(|own| SkillName::from_title(&own.to_string_lossy())).as_ref() == Some(name)
    };
    let is_unmatched = |error: &Error| {
        matches!(error.kind, registry_client::ErrorKind::NotFound | registry_client::ErrorKind::Modified)
    };
    let mut others = project.unmanaged();
    others.retain(|folder| match outcomes.iter().find(|outcome| is_named(folder, &outcome.name)) {
        Some(outcome) => outcome.result.as_ref().is_err_and(is_unmatched),
        None => names.is_empty(),
    });
    drop(project);
    warn(&client);
    if submit {
        outcomes.retain(|outcome| !others.iter().any(|folder| is_named(folder, &outcome.name)));
    }

    let mut exit = report(context, &outcomes, |name, change| print_change(name, change, gate.dry_run))?;
    if outcomes.is_empty() && others.is_empty() {
        say!("No other client has installed a skill here.");
    } else if !gate.dry_run && outcomes.iter().any(|outcome| outcome.result.is_ok()) {
        say!("hint: update them with `registry update` from now on; another client would skip the gate");
    }
    if others.is_empty() {
        return Ok(exit);
    }
    let listed: Vec<_> = others.iter().map(|folder| format!("  {}", render::path(folder))).collect();
    let heading = "These match no release:";
    if submit || (!gate.dry_run && ask(heading, listed.clone(), "Upload them to the registry, for review?")) {
        exit = exit.max(submit_all(&others, private, context)?);
    } else {
        if gate.dry_run || !crate::context::has_terminal() {
            say!("{heading}");
            output::block(listed);
        }
        say!("hint: add --submit to upload them for review; mark one that you wrote with `registry own FOLDER`");
    }
    Ok(exit)
}
