use std::io::Read;

use registry_client::{Client, Error, ErrorKind, RegistryUrl, Result};
use registry_protocol::RegistryKey;

use super::trust::ConnectionFlags;
use crate::context::{Context, has_terminal};
use crate::output::Exit;

#[derive(clap::Args)]
pub(crate) struct Args {
    url: RegistryUrl,
    /// The token, or - to read it from stdin [default: ask for it]
    #[arg(long)]
    token: Option<String>,
    /// The registry's key, from its operator. With it, you can also install from the registry
    #[arg(long)]
    key: Option<RegistryKey>,
    #[command(flatten)]
    connection: ConnectionFlags,
}

fn read_token(given: Option<String>) -> Result<String> {
    match given {
        Some(token) if token != "-" => Ok(token),
        Some(_) => {
            let mut token = String::new();
            std::io::stdin().read_to_string(&mut token).map(|_| token).map_err(Error::failed)
        }
        None if has_terminal() => rpassword::prompt_password("Token: ").map_err(Error::failed),
        None => Err(Error::failed("there is no terminal to ask for a token")
            .hint("give --token TOKEN, or --token - to read stdin")),
    }
}

pub(crate) fn run(Args { url, token, key, connection }: Args, context: &Context) -> Exit {
    let options = connection.options(context, &url)?;
    let token = read_token(token.or(options.token.clone()))?;
    let mut client = Client::open(options)?;
    if let Some(key) = &key {
        // Compared before the token is sent, so that a mistyped URL never receives it.
        let served = client.introduce(&url, None)?.info()?.key;
        if served != *key {
            return Err(Error::new(ErrorKind::Untrusted, format!("{url} has another key: {served}"))
                .hint("check the URL and the key with its operator"));
        }
        client.trust(&url, key, false)?;
    }
    let user = client.login(&url, &token)?;
    if !client.trusted().iter().any(|trusted| trusted.url == url && trusted.key.is_some()) {
        say!("hint: to install from it too, run `registry trust add {url} --key KEY`");
    }
    context.show(&user, |user| out!("Signed in to {url} as {}", user.handle))
}
