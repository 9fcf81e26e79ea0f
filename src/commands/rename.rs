use registry_protocol::SkillName;
use registry_protocol::api::VersionState;

use crate::context::Context;
use crate::output::Exit;

#[derive(clap::Args)]
pub(crate) struct Args {
    old: SkillName,
    new: SkillName,
}

pub(crate) fn run(Args { old, new }: Args, context: &Context) -> Exit {
    context.show(&context.client()?.locate(&old)?.rename(&old, &new)?, |published| {
        let state = if published.state == VersionState::Held { "held for review" } else { "published" };
        out!("Renamed {old} to {new}; {new}@{} is {state}", published.version);
        say!("hint: write `name: {new}` in your SKILL.md. `{old}` keeps its versions, and `registry update` offers its users the move");
    })
}
