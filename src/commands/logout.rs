use crate::context::Context;
use crate::output::Exit;

#[derive(clap::Args)]
pub(crate) struct Args {}

pub(crate) fn run(_: Args, context: &Context) -> Exit {
    let url = context.client()?.logout()?;
    context.show(&serde_json::json!({ "registry": url }), |_| out!("Signed out of {url}"))
}
