use registry_protocol::SkillName;

use super::changes::report;
use crate::context::{Context, Place};
use crate::output::Exit;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The skills to check [default: all]
    #[arg(value_name = "NAME")]
    names: Vec<SkillName>,
    #[command(flatten)]
    place: Place,
}

pub(crate) fn run(args: Args, context: &Context) -> Exit {
    let outcomes = args.place.open_to_read(&context.client()?)?.verify(&args.names);
    if outcomes.is_empty() {
        say!("No skill is installed here.");
    }
    report(context, &outcomes, |name, verified| {
        let standard = if verified.signed { "its signed release" } else { "skills.lock, and is unsigned" };
        out!("{name} {} matches {standard}", verified.version);
        for difference in verified.unchecked.iter() {
            out!("  {difference}");
        }
    })
}
