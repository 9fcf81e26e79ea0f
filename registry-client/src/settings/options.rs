//! What a client is told by its caller, or by the environment.

use std::path::PathBuf;

use registry_protocol::RegistryKey;

use crate::Result;
use crate::net::address::RegistryUrl;
use crate::net::connection::Connection;

/// How to open a [`Client`](crate::Client). Start from `from_env` or `default`, then set fields.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Options {
    /// Holds all of the user's state, in place of the system's usual folders.
    pub home: Option<PathBuf>,
    /// In place of `config.json5`.
    pub config: Option<PathBuf>,
    /// The registry to use, where several are known.
    pub registry: Option<RegistryUrl>,
    /// With `registry`, allowlists it for this client alone.
    pub key: Option<RegistryKey>,
    /// Sent to `registry`, or to the only allowlisted one, and to no other.
    pub token: Option<String>,
    /// Added to the saved settings of `registry`. A `mirror` that is the registry itself cancels a saved one.
    pub connection: Connection,
    /// Sent to the mirror of `registry`, or of the only allowlisted one. `token` never is.
    pub mirror_token: Option<String>,
    /// Takes releases from this bundle, and contacts nothing.
    pub bundle: Option<PathBuf>,
    /// Makes any change to a script need approval, as `skills.install.strictScripts` in the configuration does.
    pub strict_scripts: bool,
    /// A further file whose `skills.policy` binds this client, beside the machine's and the user's.
    pub policy_file: Option<PathBuf>,
}

impl Options {
    /// Reads `REGISTRY_HOME`, `REGISTRY_URL`, `REGISTRY_KEY`, `REGISTRY_TOKEN`, `REGISTRY_CA_FILE`,
    /// `REGISTRY_MIRROR`, `REGISTRY_MIRROR_TOKEN`, `REGISTRY_DOWNLOADS_FROM`, `REGISTRY_ALLOW_HTTP` and `REGISTRY_CLIENT_POLICY`.
    pub fn from_env() -> Result<Self> {
        let path = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let text =
            |name| std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
        let allow_http = text("REGISTRY_ALLOW_HTTP").is_some_and(|value| matches!(value.as_str(), "1" | "true"));
        let mirror = text("REGISTRY_MIRROR").map(|url| url.parse()).transpose()?;
        Ok(Self {
            home: path("REGISTRY_HOME"),
            config: None,
            strict_scripts: false,
            policy_file: path("REGISTRY_CLIENT_POLICY"),
            registry: text("REGISTRY_URL").map(|url| url.parse()).transpose()?,
            key: text("REGISTRY_KEY").map(|key| key.parse()).transpose()?,
            token: text("REGISTRY_TOKEN"),
            connection: Connection {
                allow_http,
                ca_file: path("REGISTRY_CA_FILE"),
                mirror,
                downloads_from: text("REGISTRY_DOWNLOADS_FROM").map(|url| url.parse()).transpose()?,
            },
            mirror_token: text("REGISTRY_MIRROR_TOKEN"),
            bundle: None,
        })
    }

    /// Chooses a registry. A key and a token that were given for another one are dropped.
    pub fn choose(&mut self, url: RegistryUrl) {
        if self.registry.as_ref().is_some_and(|other| *other != url) {
            let is_its_mirror = self.connection.mirror.take().as_ref() == Some(&url);
            let mirror_token = self.mirror_token.take();
            self.key = None;
            // A token goes only to the server that it was given for.
            self.token = if is_its_mirror { mirror_token } else { None };
            self.connection.allow_http &= is_its_mirror;
        }
        self.registry = Some(url);
    }
}
