use registry_protocol::api::Assignment;

use crate::context::Context;
use crate::output::Exit;
use crate::render;

#[derive(clap::Args)]
pub(crate) struct Args {}

pub(crate) fn run(_: Args, context: &Context) -> Exit {
    let row = |Assignment { collection, audience, assigned_by, assigned_at }: &Assignment| {
        let by = assigned_by.as_ref().map(ToString::to_string).unwrap_or_default();
        [collection.to_string(), audience.to_string(), by, assigned_at.map(render::day).unwrap_or_default()]
    };
    context.show(&context.client()?.remote()?.assignments()?, |all| {
        render::print_table(["COLLECTION", "TO", "BY", "SINCE"], all.iter().map(row));
    })
}
