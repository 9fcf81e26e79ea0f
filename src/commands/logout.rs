use crate::context::Context;
use crate::output::Exit;

#[derive(clap::Args)]
pub(crate) struct Args {}

pub(crate) fn run(_: Args, context: &Context) -> Exit {
    let mut client = context.client()?;
    let login = client.saved_login();
    let url = client.logout()?;
    if let Err(error) = login.and_then(|remote| remote.map_or(Ok(()), |remote| remote.end_login())) {
        say!("warning: the token is forgotten here, but the registry did not end it: {error}");
        say!("hint: if it is still listed at {url}/account, revoke it there");
    }
    context.show(&serde_json::json!({ "registry": url }), |_| out!("Signed out of {url}"))
}
