use registry_client::Question;
use registry_protocol::SkillSpec;

use super::changes::{Gate, print_change, report};
use crate::context::{Context, Place, warn};
use crate::output::Exit;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// NAME, NAME@1.2.0, NAME@^1.2, NAME@TAG or @OWNER/NAME [default: everything in skills.lock]
    #[arg(value_name = "SKILL")]
    skills: Vec<SkillSpec>,
    #[command(flatten)]
    place: Place,
    /// Take skills.lock as the approval, and fail instead of changing it
    #[arg(long)]
    locked: bool,
    /// Use the cache, and contact no registry
    #[arg(long, conflicts_with = "from_bundle")]
    offline: bool,
    #[command(flatten)]
    gate: Gate,
}

pub(crate) fn run(args: Args, context: &Context) -> Exit {
    let client = args.gate.client(context)?;
    let mut project = args.place.open(&client)?;
    let mut options = args.gate.options();
    (options.locked, options.offline) = (args.locked, args.offline);
    let approve = &mut |question: &Question| args.gate.answer(context, question);
    let outcomes = if args.skills.is_empty() {
        project.restore(&options, approve)?
    } else {
        project.install(&args.skills, &options, approve)
    };
    warn(&client);
    args.gate.warn_of_unused(&outcomes);
    for name in project.unlocked().iter().filter(|_| args.skills.is_empty()) {
        say!("warning: `{name}` is installed, but skills.lock doesn't list it; `registry remove {name}` removes it");
    }
    report(context, &outcomes, |name, change| print_change(name, change, options.dry_run))
}
