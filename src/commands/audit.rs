use std::path::PathBuf;

use registry_client::{AuditOptions, AuditReport, AuditScope, Audited, Standing};
use registry_protocol::SkillName;

use super::changes::report;
use crate::context::{Context, FromBundle, Place};
use crate::output::{Exit, UNTRUSTED};
use crate::render;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    place: Place,
    /// Look in every project that you have installed into, and in every agent's user folders and plugin caches
    #[arg(long, conflicts_with_all = ["dir", "agent", "global"])]
    all: bool,
    /// Move revoked skills to where no agent loads them
    #[arg(long)]
    fix: bool,
    /// Go by the revocations that are known already, and contact no registry
    #[arg(long, conflicts_with = "from_bundle")]
    offline: bool,
    #[command(flatten)]
    source: FromBundle,
}

pub(crate) fn run(args: Args, context: &Context) -> Exit {
    let mut options = context.options()?;
    options.bundle = args.source.from_bundle;
    let (scope, flags) = if args.all {
        (AuditScope::All(".".into()), " --all")
    } else if args.place.global {
        (AuditScope::Global, " --global")
    } else {
        (AuditScope::Project(".".into()), "")
    };
    let mut how = AuditOptions::default();
    (how.fix, how.offline, how.folders, how.agents) = (args.fix, args.offline, args.place.dir, args.place.agent);
    let AuditReport { outcomes, searched, warnings, .. } = registry_client::audit(options, &scope, &how)?;

    for warning in warnings {
        say!("warning: {warning}");
    }
    let exit = report(context, &outcomes, print)?;
    say_where(&searched);
    if outcomes.is_empty() {
        say!("Nothing here is revoked{}.", if args.offline { ", as far as is known" } else { " or yanked" });
    }
    if outcomes.iter().flat_map(|outcome| &outcome.result).any(Audited::is_exposed) {
        if !args.fix {
            say!("hint: `registry audit --fix{flags}` moves what is revoked out of every agent's sight");
        }
        return Ok(exit.max(UNTRUSTED));
    }
    if !args.all {
        say!("hint: `registry audit --all` also looks in every project of yours, and in each agent's own folders");
    }
    Ok(exit)
}

fn say_where(searched: &[PathBuf]) {
    if searched.is_empty() {
        return say!("Looked for skills folders, and found none.");
    }
    say!("Looked in:");
    for folder in searched {
        say!("  {}", render::path(folder));
    }
}

fn print(name: &SkillName, Audited { version, standing, reason, paths, quarantined, warnings, .. }: &Audited) {
    let what = match standing {
        Standing::Yanked => "is yanked",
        Standing::Revoked => "is revoked",
        _ => "is not the release that the registry's log has",
    };
    let label = version.as_ref().map_or_else(|| name.to_string(), |version| format!("{name} {version}"));
    out!("{label} {what}{}", reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default());
    for path in paths.iter() {
        out!("  in {}", render::path(path));
    }
    for path in quarantined.iter() {
        out!("  moved to {}", render::path(path));
    }
    for warning in warnings.iter() {
        say!("warning: {warning}");
    }
    match standing {
        _ if !paths.is_empty() || version.is_none() => {}
        Standing::Unlogged => out!("  no agent sees it; run `registry remove {name}`, then install it anew"),
        _ => {
            out!("  no agent sees it; if skills.lock has it, run `registry update {name}` or `registry remove {name}`")
        }
    }
}
