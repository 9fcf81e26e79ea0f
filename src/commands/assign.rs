use registry_protocol::api::Effect;
use registry_protocol::{Audience, SkillName};

use crate::context::Context;
use crate::output::Exit;

#[derive(clap::Args)]
pub(crate) struct Args {
    pub(super) collection: SkillName,
    /// everyone, team:NAME or user:NAME
    #[arg(long, value_name = "AUDIENCE", visible_alias = "from")]
    pub(super) to: Audience,
    /// Show what would happen, and change nothing
    #[arg(long)]
    pub(super) dry_run: bool,
}

/// `done` and `planned` say what a change did, and would do.
pub(super) fn show(context: &Context, effect: &Effect, dry_run: bool, [done, planned]: [String; 2]) -> Exit {
    for warning in &effect.warnings {
        say!("warning: {warning}");
    }
    context.show(effect, |effect| match (effect.changed, dry_run) {
        (false, _) => out!("That is so already"),
        (true, false) => out!("{done}"),
        (true, true) => {
            out!("{planned}");
            if effect.machines.as_ref().is_some_and(Vec::is_empty) {
                out!("  by their last reports, nothing would change on any machine");
            }
            for change in effect.machines.iter().flatten() {
                out!("  {}", change.in_words());
            }
        }
    })
}

pub(crate) fn run(Args { collection, to, dry_run }: Args, context: &Context) -> Exit {
    let effect = context.client()?.remote()?.assign(&collection, &to, dry_run)?;
    show(context, &effect, dry_run, ["Assigned", "Would assign"].map(|verb| format!("{verb} {collection} to {to}")))
}
