use registry_protocol::SkillName;

use super::changes::{print_change, report};
use crate::context::{Context, Place, warn};
use crate::output::Exit;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(value_name = "NAME", required = true)]
    names: Vec<SkillName>,
    #[command(flatten)]
    place: Place,
    /// Remove it even if it has local edits, keeping a backup
    #[arg(long)]
    overwrite: bool,
}

pub(crate) fn run(args: Args, context: &Context) -> Exit {
    let client = context.client()?;
    let outcomes = args.place.open(&client)?.remove(&args.names, args.overwrite);
    warn(&client);
    report(context, &outcomes, |name, change| print_change(name, change, false))
}
