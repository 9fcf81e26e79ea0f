use registry_protocol::SkillName;

use super::changes::{Gate, print_change, report};
use crate::context::{Context, Place, warn};
use crate::output::Exit;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The skills to take over [default: all]
    #[arg(value_name = "NAME")]
    names: Vec<SkillName>,
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    gate: Gate,
}

pub(crate) fn run(Args { names, place, gate }: Args, context: &Context) -> Exit {
    let client = gate.client(context)?;
    let outcomes =
        gate.project(&place, &client)?.adopt(&names, &gate.options(), &mut |question| gate.answer(context, question));
    warn(&client);
    let exit = report(context, &outcomes, |name, change| print_change(name, change, gate.dry_run));
    if outcomes.is_empty() {
        say!("No other client has installed a skill here.");
    } else if !gate.dry_run && outcomes.iter().any(|outcome| outcome.result.is_ok()) {
        say!("hint: update them with `registry update` from now on; the other client would skip the gate");
    }
    exit
}
