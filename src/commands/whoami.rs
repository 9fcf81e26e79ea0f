use crate::context::Context;
use crate::output::Exit;

#[derive(clap::Args)]
pub(crate) struct Args {}

pub(crate) fn run(_: Args, context: &Context) -> Exit {
    let remote = context.client()?.remote()?;
    context.show(&remote.whoami()?, |user| {
        out!("{} ({}) at {}", user.handle, user.role, remote.url());
        out!("scopes: {}", user.scopes.iter().map(|scope| scope.as_str()).collect::<Vec<_>>().join(", "));
        if !user.teams.is_empty() {
            out!("teams: {}", user.teams.iter().map(|team| team.as_str()).collect::<Vec<_>>().join(", "));
        }
    })
}
