use std::path::PathBuf;

use registry_client::{Client, Error, ErrorKind, Options, RegistryUrl, Result};
use registry_protocol::RegistryKey;
use serde_json::json;

use crate::context::{Context, ask};
use crate::output::Exit;
use crate::render;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Allowlist a registry and pin its key
    Add(Pin),
    /// Show the allowlist
    List,
    /// Take a registry off the allowlist, and forget its key and token
    Remove { url: RegistryUrl },
    /// Pin a registry anew and forget its log, after its operator has confirmed a restore or a new key
    Reset(Pin),
    /// Let lockfiles name a git repository, or with none, list those that they may
    Git {
        url: Option<String>,
        /// Take it off the list
        #[arg(long, requires = "url")]
        remove: bool,
    },
}

#[derive(clap::Args)]
struct Pin {
    url: RegistryUrl,
    /// The key, from the registry's operator [default: for `add`, the pinned one; or ask the registry, then ask you]
    #[arg(long)]
    key: Option<RegistryKey>,
    /// Reach it through this mirror, and never contact the registry itself
    #[arg(long, value_name = "URL")]
    mirror: Option<RegistryUrl>,
    /// Stop using a mirror for it
    #[arg(long, conflicts_with = "mirror")]
    no_mirror: bool,
    #[command(flatten)]
    connection: ConnectionFlags,
}

#[derive(clap::Args)]
pub(super) struct ConnectionFlags {
    /// Allow plain HTTP to this registry, beyond loopback
    #[arg(long)]
    allow_http: bool,
    /// PEM certificates to trust for this registry, beside the system's
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// Follow downloads to this storage, where the registry redirects them
    #[arg(long, value_name = "URL")]
    downloads_from: Option<RegistryUrl>,
}

impl ConnectionFlags {
    pub(super) fn options(self, context: &Context, url: &RegistryUrl) -> Result<Options> {
        let mut options = context.options()?;
        options.choose(url.clone());
        options.connection.allow_http |= self.allow_http;
        options.connection.ca_file = self.ca_file.or(options.connection.ca_file);
        options.connection.downloads_from = self.downloads_from.or(options.connection.downloads_from);
        Ok(options)
    }
}

pub(crate) fn run(args: Args, context: &Context) -> Exit {
    match args.action {
        Action::Add(pin) => add(pin, false, context),
        Action::Reset(pin) => add(pin, true, context),
        Action::Git { url: None, .. } => context.show(&context.client()?.trusted_git(), |urls| {
            for url in *urls {
                out!("{url}");
            }
            if urls.is_empty() {
                say!("Lockfiles may name no git repository.");
            }
        }),
        Action::Git { url: Some(url), remove } => {
            let url = context.client()?.trust_git(&url, !remove)?;
            context.done(format!("Lockfiles may {}name {url}", if remove { "no longer " } else { "" }))
        }
        Action::Remove { url } => {
            context.client()?.distrust(&url)?;
            context.show(&json!({ "url": url }), |_| out!("No longer trusting {url}"))
        }
        Action::List => context.show(&context.client()?.trusted(), |trusted| {
            if context.client().is_ok_and(|client| !client.trusted_git().is_empty()) {
                say!("You also trust git repositories; `registry trust git` lists them.");
            }
            let rows = trusted.iter().map(|registry| {
                let key = registry.key.as_ref().map_or_else(|| "not pinned".to_owned(), ToString::to_string);
                [
                    route(&registry.url, registry.connection.mirror.as_ref()),
                    if registry.signed_in { "yes" } else { "no" }.to_owned(),
                    key,
                ]
            });
            render::print_table(["REGISTRY", "SIGNED IN", "KEY"], rows);
        }),
    }
}

fn add(Pin { url, key, mirror, no_mirror, connection }: Pin, replace: bool, context: &Context) -> Exit {
    let mut options = connection.options(context, &url)?;
    if mirror.is_some() {
        options.connection.mirror = mirror;
    } else if no_mirror {
        options.connection.mirror = Some(url.clone());
    }
    let mut client = Client::open(options)?;
    let pinned = client.trusted().into_iter().find(|trusted| trusted.url == url && !replace).and_then(|it| it.key);
    let key = key.or(pinned).map_or_else(|| confirm_served_key(&client, &url, context), Ok)?;
    client.trust(&url, &key, replace)?;
    let mirror = client.trusted().into_iter().find(|trusted| trusted.url == url).and_then(|it| it.connection.mirror);
    context.show(&json!({ "url": url, "key": key, "mirror": mirror }), |_| {
        out!("Trusting {} with the key {key}", route(&url, mirror.as_ref()))
    })
}

fn route(url: &RegistryUrl, mirror: Option<&RegistryUrl>) -> String {
    mirror.map_or_else(|| url.to_string(), |mirror| format!("{url} (through {mirror})"))
}

fn confirm_served_key(client: &Client, url: &RegistryUrl, context: &Context) -> Result<RegistryKey> {
    let key = client.introduce(url, None)?.info()?.key;
    let details = vec![format!("  key          {key}"), format!("  fingerprint  {}", key.fingerprint())];
    if context.yes
        || ask(&format!("{url} says that this is its key:"), details, "Is it the one that its operator gave you?")
    {
        return Ok(key);
    }
    Err(Error::new(
        ErrorKind::NeedsApproval,
        format!("the key of {url}, with the fingerprint {}, was not confirmed", key.fingerprint()),
    )
    .hint(format!("if its operator confirms it, add --key {key}")))
}
