use crate::context::Context;
use crate::output::Exit;
use crate::render;

#[derive(clap::Args)]
pub(crate) struct Args {}

pub(crate) fn run(_: Args, context: &Context) -> Exit {
    let remote = context.client()?.remote()?;
    context.show(&remote.whoami()?, |user| {
        out!("{} ({}) at {}", user.handle, user.role, remote.url());
        out!("scopes: {}", render::list(&user.scopes));
        if !user.teams.is_empty() {
            out!("teams: {}", render::list(&user.teams));
        }
    })
}
