use std::path::PathBuf;

use registry_client::{Agent, Error, ErrorKind, Pending, Result, SetupOptions, SetupPlan};
use serde_json::json;

use super::{approve, sync};
use crate::context::{Context, ask, has_terminal};
use crate::output::{self, Exit};
use crate::render;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// claude-code, codex, gemini-cli, opencode, or one with no hooks, such as cursor [default: every one that is found]
    #[arg(long, short, value_name = "AGENT", value_delimiter = ',')]
    agent: Vec<Agent>,
    /// Write the administrator's settings, for every user of this machine
    #[arg(long)]
    managed: bool,
    /// Write them below this folder in place of /, to package them
    #[arg(long, value_name = "DIR", requires = "managed")]
    root: Option<PathBuf>,
    /// The `registry` that hooks and the service are to call [default: this one]
    #[arg(long, value_name = "FILE")]
    program: Option<PathBuf>,
    /// Let the registry's reviewers approve assigned skills in your place
    #[arg(long, conflicts_with = "remove")]
    central_approval: bool,
    /// Don't install the background service
    #[arg(long)]
    no_service: bool,
    /// Undo it, for the named agents or for all
    #[arg(long)]
    remove: bool,
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
}

/// By its name on the `PATH` where it has one, since a package manager moves the file behind that at each upgrade.
fn this_program() -> Result<PathBuf> {
    let real = std::env::current_exe().and_then(std::fs::canonicalize).map_err(Error::failed)?;
    let on_path = which::which("registry").ok().filter(|path| path.canonicalize().is_ok_and(|path| path == real));
    Ok(on_path.unwrap_or_else(|| dunce::simplified(&real).to_owned()))
}

fn lines(plan: &SetupPlan) -> Vec<String> {
    let run = |words: &Vec<String>| format!("  run     {}", words.join(" "));
    let edits = plan.edits.iter().flat_map(|edit| {
        [format!("  {:7} {}", edit.action, render::path(&edit.path)), format!("            {}", edit.what)]
    });
    plan.before.iter().map(run).chain(edits).chain(plan.after.iter().map(run)).collect()
}

pub(crate) fn run(args: Args, context: &Context) -> Exit {
    let absolute = |path: PathBuf| std::path::absolute(path).map_err(Error::failed);
    let options = SetupOptions {
        agents: args.agent,
        managed: args.managed.then(|| absolute(args.root.unwrap_or_else(|| "/".into()))).transpose()?,
        service: !args.no_service,
        remove: args.remove,
        central_approval: args.central_approval,
        program: args.program.map_or_else(this_program, absolute)?,
    };
    let plan = context.client()?.plan_setup(&options)?;
    let is_asked = !plan.edits.is_empty() && !context.yes && !args.dry_run;
    if plan.edits.is_empty() {
        say!("No setting needs to change.");
    } else if !is_asked || !has_terminal() {
        say!("{}", if is_asked || args.dry_run { "This would change:" } else { "This changes:" });
        output::block(lines(&plan));
    }
    if args.dry_run {
        return context.show(&json!({ "setup": plan }), |_| {});
    }
    if is_asked && !ask("This changes:", lines(&plan), "Go on?") {
        return Err(Error::new(ErrorKind::NeedsApproval, "nothing was changed").hint("to go on, add --yes"));
    }
    for warning in plan.apply()? {
        say!("warning: {warning}");
    }

    let mut report = None;
    if !args.managed {
        let mut first = registry_client::sync(&context.options()?, &sync::from_here())?;
        first.warnings.retain(|warning| !(args.remove && warning.contains("`registry setup`")));
        let is_approved = |pending: &Pending| pending.project.is_none() && !args.remove && approve::asked(pending);
        report = Some(approve::settle(&context.options()?, sync::from_here(), first, is_approved)?);
    }
    context.show(&json!({ "setup": plan, "sync": report }), |_| {
        if let Some(report) = &report {
            sync::print(report, false);
        }
    })?;
    for note in &plan.notes {
        say!("note: {note}");
    }
    // The machine is set up, whatever waits for approval.
    Ok(report.iter().flat_map(|report| &report.errors).map(output::failure).max().unwrap_or(0))
}
