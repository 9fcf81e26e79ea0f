//! The flags that make a server a mirror.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use clap::builder::BoolishValueParser;
use registry_protocol::{Handle, NamePattern, RegistryKey, SkillName};
use url::Url;

use super::{http_url, interval, is_loopback, secret};
use crate::error::StartError;

#[derive(Clone, Args)]
#[command(next_help_heading = "Mirroring")]
pub(crate) struct Mirroring {
    /// Serve as a read-only mirror of the registry at this URL
    #[arg(long, env = "REGISTRY_MIRROR_OF", value_name = "URL", value_parser = plain_url, requires = "mirror_key")]
    mirror_of: Option<Url>,
    /// That registry's key, from its operator
    #[arg(long, env = "REGISTRY_MIRROR_KEY", value_name = "KEY", requires = "mirror_of")]
    pub(crate) mirror_key: Option<RegistryKey>,
    /// Contact nothing, and take bundles from `registry mirror import`
    #[arg(long, env = "REGISTRY_OFFLINE", value_parser = BoolishValueParser::new(), requires = "mirror_of")]
    pub(crate) offline: bool,
    /// Follow this other mirror, in place of the origin itself
    #[arg(long, env = "REGISTRY_MIRROR_VIA", value_name = "URL", value_parser = plain_url, requires = "mirror_of")]
    mirror_via: Option<Url>,
    /// A token of the server that is followed. The private skills that it may read are copied too
    #[arg(long, env = "REGISTRY_MIRROR_TOKEN", value_name = "TOKEN", hide_env_values = true)]
    mirror_token: Option<String>,
    /// A file that holds that token
    #[arg(long, env = "REGISTRY_MIRROR_TOKEN_FILE", value_name = "FILE", conflicts_with = "mirror_token")]
    mirror_token_file: Option<PathBuf>,
    /// Carry only these skills or prefixes, as in acme-*, and those of --mirror-owners
    #[arg(long, env = "REGISTRY_MIRROR_NAMES", value_name = "NAME", value_delimiter = ',', requires = "mirror_of")]
    mirror_names: Vec<NamePattern>,
    /// Carry only these owners' skills, and those of --mirror-names
    #[arg(long, env = "REGISTRY_MIRROR_OWNERS", value_name = "OWNER", value_delimiter = ',', requires = "mirror_of")]
    mirror_owners: Vec<Handle>,
    /// The wait between syncs
    #[arg(long, env = "REGISTRY_MIRROR_INTERVAL", value_name = "TIME", default_value = "30s", value_parser = interval)]
    pub(crate) mirror_interval: Duration,
    /// PEM certificates to trust for the server that is followed, beside the system's
    #[arg(long, env = "REGISTRY_MIRROR_CA_FILE", value_name = "FILE")]
    pub(crate) mirror_ca_file: Option<PathBuf>,
    /// Follow over plain HTTP beyond loopback, where others can read the token and private skills
    #[arg(long, env = "REGISTRY_MIRROR_ALLOW_HTTP", value_parser = BoolishValueParser::new())]
    mirror_allow_http: bool,
}

/// The origin's URL is shown to every visitor.
fn plain_url(text: &str) -> Result<Url, &'static str> {
    let is_plain = |url: &Url| !url.as_str().contains(['@', '?', '#']);
    Some(http_url(text)?).filter(is_plain).ok_or("leave out any user, password or query")
}

impl Mirroring {
    pub(crate) fn origin(&self) -> Option<String> {
        self.mirror_of.as_ref().map(|url| url.as_str().trim_end_matches('/').to_owned())
    }

    /// The server to follow, if any.
    pub(crate) fn source(&self) -> Result<Option<&Url>, StartError> {
        if self.offline {
            return Ok(None);
        }
        match self.mirror_via.as_ref().or(self.mirror_of.as_ref()) {
            Some(url) if url.scheme() == "http" && !is_loopback(url) && !self.mirror_allow_http => {
                Err(StartError::new(
                    format!("{url} uses plain HTTP, which others on the network can read"),
                    "use https, or accept that with --mirror-allow-http",
                ))
            }
            source => Ok(source),
        }
    }

    pub(crate) fn token(&self) -> Result<Option<String>, StartError> {
        secret(&self.mirror_token, &self.mirror_token_file)
    }

    pub(crate) fn wants(&self, name: &SkillName, owner: &Handle) -> bool {
        (self.mirror_names.is_empty() && self.mirror_owners.is_empty())
            || self.mirror_owners.contains(owner)
            || self.mirror_names.iter().any(|pattern| pattern.matches(name))
    }

    /// A follower's head runs ahead of its skills, so it must not pass for the size that it is whole to.
    pub(crate) fn first_whole_size(&self) -> Option<i64> {
        (!self.offline).then_some(0)
    }
}
