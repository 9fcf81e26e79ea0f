use crate::context::Context;
use crate::output::Exit;
use crate::render;

#[derive(clap::Args)]
pub(crate) struct Args {}

pub(crate) fn run(_: Args, context: &Context) -> Exit {
    let client = context.client()?;
    let remote = client.remote()?;
    // A mirror has accounts of its own.
    let mirror = client.trusted().into_iter().find(|it| it.url == *remote.url()).and_then(|it| it.connection.mirror);
    context.show(&remote.whoami_in_full()?, |reply| {
        let user = &reply.body;
        out!("{} ({}) at {}", user.handle, user.role, mirror.as_ref().unwrap_or(remote.url()));
        out!("scopes: {}", render::scopes(&user.scopes, &reply.later_scopes));
        if !user.teams.is_empty() {
            out!("teams: {}", render::list(&user.teams));
        }
    })
}
