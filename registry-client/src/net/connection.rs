//! The settings for reaching one registry.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::address::RegistryUrl;
use crate::{Error, ErrorKind, Result};

/// How one registry may be reached.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Connection {
    /// Allows plain HTTP beyond loopback. Releases are still verified, but tokens and private skills can be read.
    pub allow_http: bool,
    /// PEM certificates to trust beside the system's.
    pub ca_file: Option<PathBuf>,
    /// Gets every request, so that the registry itself is never contacted. The other settings are then for this.
    pub mirror: Option<RegistryUrl>,
    /// The storage that downloads may be redirected to. With none, the registry is asked to send them itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub downloads_from: Option<RegistryUrl>,
}

impl Connection {
    pub(crate) fn or(&self, other: &Self) -> Self {
        Self {
            allow_http: self.allow_http || other.allow_http,
            ca_file: self.ca_file.clone().or(other.ca_file.clone()),
            downloads_from: self.downloads_from.clone().or(other.downloads_from.clone()),
            mirror: self.mirror.clone().or(other.mirror.clone()),
        }
    }

    /// Where requests for the registry at `url` go.
    pub(crate) fn place<'a>(&'a self, url: &'a RegistryUrl) -> &'a RegistryUrl {
        self.mirror.as_ref().unwrap_or(url)
    }

    pub(crate) fn check(&self, url: &RegistryUrl) -> Result<()> {
        if url.is_plain_http() && !url.is_loopback() && !self.allow_http {
            let command = if self.mirror.is_some() { "ORIGIN --mirror " } else { "" };
            return Err(Error::new(
                ErrorKind::Untrusted,
                format!("{url} uses plain HTTP, which others on the network can read"),
            )
            .hint(format!(
                "use https, or accept that with `registry trust add {command}{url} --key KEY --allow-http`"
            )));
        }
        Ok(())
    }
}
