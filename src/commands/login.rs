use std::time::Duration;

use registry_client::{Client, Error, RegistryUrl, Remote, Result, Trusted};
use registry_protocol::RegistryKey;

use super::trust::ConnectionFlags;
use crate::context::{Context, has_terminal};
use crate::output::Exit;

#[derive(clap::Args)]
pub(crate) struct Args {
    url: RegistryUrl,
    /// The token, or - to read it from stdin [default: sign in through a browser]
    #[arg(long)]
    token: Option<String>,
    /// Sign in through a browser, even with no terminal
    #[arg(long, conflicts_with = "token")]
    browser: bool,
    /// The registry's key, from its operator. With it, you can also install from the registry
    #[arg(long)]
    key: Option<RegistryKey>,
    #[command(flatten)]
    connection: ConnectionFlags,
}

fn through_browser(remote: &Remote) -> Result<String> {
    let login = remote.begin_login()?;
    say!("Open {} and enter this code: {}", login.url, login.code);
    // The registry ends the wait, after ten minutes.
    loop {
        std::thread::sleep(Duration::from_secs(1));
        if let Some(token) = remote.collect_login(&login)? {
            return Ok(token);
        }
    }
}

fn read_stdin() -> Result<String> {
    std::io::read_to_string(std::io::stdin()).map_err(|error| Error::failed(format!("can't read the token: {error}")))
}

pub(crate) fn run(Args { url, token, browser, key, connection }: Args, context: &Context) -> Exit {
    let options = connection.options(context, &url)?;
    let token = if token.is_none() && !browser { options.token.clone() } else { token };
    if token.is_none() && !browser && !has_terminal() {
        return Err(Error::failed("with no terminal, nothing waits for you to sign in")
            .hint("give --token TOKEN, --token - to read stdin, or --browser"));
    }
    let mut client = Client::open(options)?;
    if let Some(key) = &key {
        // Compared before the token is sent, so that a mistyped URL never receives it.
        client.confirm_and_trust(&url, key)?;
    }
    let token = match token {
        Some(token) if token == "-" => read_stdin()?,
        Some(token) => token,
        None => through_browser(&client.approach(&url, None)?)?,
    };
    let user = client.login(&url, &token)?;
    let is_it = |trusted: &Trusted| trusted.url == url || trusted.connection.mirror.as_ref() == Some(&url);
    if !client.trusted().iter().any(|trusted| is_it(trusted) && trusted.key.is_some()) {
        let origin = client.introduce(&url, None).and_then(|remote| remote.info()).ok().and_then(|info| info.mirror_of);
        let what =
            origin.and_then(|origin| origin.parse::<RegistryUrl>().ok()).map(|origin| format!("{origin} --mirror "));
        say!("hint: to install from it too, run `registry trust add {}{url} --key KEY`", what.unwrap_or_default());
    }
    context.show(&user, |user| out!("Signed in to {url} as {}", user.handle))
}
