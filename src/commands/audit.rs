use registry_client::{Audited, Client, Standing};
use registry_protocol::SkillName;

use super::changes::report;
use crate::context::{Context, FromBundle, Place, warn};
use crate::output::{Exit, UNTRUSTED};
use crate::render;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    place: Place,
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
    let client = Client::open(options)?;
    let outcomes = args.place.open(&client)?.audit(args.fix, args.offline);
    warn(&client);
    let exit = report(context, &outcomes, print)?;
    if outcomes.is_empty() {
        say!("Nothing here is revoked{}.", if args.offline { ", as far as is known" } else { " or yanked" });
    }
    if outcomes.iter().flat_map(|outcome| &outcome.result).any(Audited::is_exposed) {
        if !args.fix {
            say!("hint: `registry audit --fix` moves what is revoked out of every agent's sight");
        }
        return Ok(exit.max(UNTRUSTED));
    }
    Ok(exit)
}

fn print(name: &SkillName, Audited { version, standing, reason, paths, quarantined, warnings, .. }: &Audited) {
    let what = match standing {
        Standing::Yanked => "is yanked",
        Standing::Revoked => "is revoked",
        _ => "is not the release that the registry's log has",
    };
    let label = version.as_ref().map_or_else(|| name.to_string(), |version| format!("{name} {version}"));
    out!("{label} {what}{}", reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default());
    paths.iter().for_each(|path| out!("  in {}", render::path(path)));
    quarantined.iter().for_each(|path| out!("  moved to {}", render::path(path)));
    warnings.iter().for_each(|warning| say!("warning: {warning}"));
    match standing {
        _ if !paths.is_empty() || version.is_none() => {}
        Standing::Unlogged => out!("  no agent sees it; run `registry remove {name}`, then install it anew"),
        _ => {
            out!("  no agent sees it; if skills.lock has it, run `registry update {name}` or `registry remove {name}`")
        }
    }
}
