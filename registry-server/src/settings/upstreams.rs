//! The flags for the upstreams that the server syncs by itself.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use registry_protocol::api::UpstreamSettings;
use url::{Position, Url};

use super::interval;

#[derive(Clone, Args)]
#[command(next_help_heading = "Upstreams")]
pub(crate) struct Upstreams {
    /// Sync the upstreams at this host, over HTTP or HTTPS. The server contacts no other
    #[arg(long, env = "REGISTRY_UPSTREAM_HOST", value_name = "HOST[:PORT]", value_delimiter = ',')]
    upstream_host: Vec<String>,
    /// Sync the upstreams that are git repositories below this folder
    #[arg(long, env = "REGISTRY_UPSTREAM_FOLDER", value_name = "DIR")]
    upstream_folder: Option<PathBuf>,
    /// The time between two syncs of an upstream
    #[arg(long, env = "REGISTRY_UPSTREAM_INTERVAL", value_name = "TIME", default_value = "1h", value_parser = interval)]
    pub(crate) upstream_interval: Duration,
}

impl Upstreams {
    /// Whether the operator has listed every place that syncing it could reach.
    pub(crate) fn allows(&self, upstream: &UpstreamSettings) -> bool {
        let is_listed = |host: &str| self.upstream_host.iter().any(|listed| listed.eq_ignore_ascii_case(host));
        let is_below = |url: &Url| {
            let folder = self.upstream_folder.as_ref()?.canonicalize().ok()?;
            Some(url.to_file_path().ok()?.canonicalize().ok()?.starts_with(folder))
        };
        // In another spelling, git might read another place than is checked here.
        let url = Url::parse(&upstream.source)
            .ok()
            .filter(|url| url.as_str().trim_end_matches('/') == upstream.source.trim_end_matches('/'));
        upstream.allow_hosts.iter().all(|host| is_listed(host))
            && url.is_some_and(|url| match url.scheme() {
                "http" | "https" => is_listed(&url[Position::BeforeHost..Position::AfterPort]),
                "file" => is_below(&url) == Some(true),
                _ => false,
            })
    }
}
