//! The flags that bound what clients can make a server do.

use std::num::{NonZeroU16, NonZeroU32, NonZeroUsize};
use std::time::Duration;

use bytesize::ByteSize;
use clap::Args;
use clap::builder::BoolishValueParser;
use ipnet::IpNet;
use registry_protocol::Handle;

use super::interval;

#[derive(Clone, Args)]
#[command(next_help_heading = "Limits")]
pub(crate) struct Load {
    /// Requests a minute for each user, on each replica. A minute's worth may come at once
    #[arg(long, env = "REGISTRY_RATE_PER_USER", value_name = "N", default_value = "12000")]
    pub(crate) rate_per_user: NonZeroU32,
    /// The same for each address, for those who are not signed in
    #[arg(long, env = "REGISTRY_RATE_PER_ADDRESS", value_name = "N", default_value = "30000")]
    pub(crate) rate_per_address: NonZeroU32,
    /// Limit neither requests nor sign-ins: for benchmarks, and for proxies that limit already
    #[arg(long, env = "REGISTRY_NO_RATE_LIMIT", value_parser = BoolishValueParser::new())]
    pub(crate) no_rate_limit: bool,
    /// A proxy, or a range of them, whose X-Forwarded-For and X-Request-Id are believed
    #[arg(long, env = "REGISTRY_TRUSTED_PROXY", value_name = "CIDR", value_delimiter = ',', value_parser = network)]
    pub(crate) trusted_proxy: Vec<IpNet>,
    /// The most that one owner's archives may add up to
    #[arg(long, env = "REGISTRY_QUOTA", value_name = "SIZE", default_value = "10GiB")]
    quota: ByteSize,
    /// Another quota for one user or team
    #[arg(long, env = "REGISTRY_QUOTA_FOR", value_name = "OWNER=SIZE", value_delimiter = ',', value_parser = quota)]
    quota_for: Vec<(Handle, ByteSize)>,
    /// The bytes of uploads to hold at once. Further uploads wait
    #[arg(long, env = "REGISTRY_UPLOAD_MEMORY", value_name = "SIZE", default_value = "128MiB")]
    pub(crate) upload_memory: ByteSize,
    /// Uploads to scan at once
    #[arg(long, env = "REGISTRY_SCANS", value_name = "N", default_value = "2")]
    pub(crate) scans: NonZeroUsize,
    /// Bundles to send at once to those who are signed in, and again to those who are not
    #[arg(long, env = "REGISTRY_EXPORTS", value_name = "N", default_value = "8")]
    pub(crate) exports: NonZeroU16,
    /// How long a client may stall while it sends or receives
    #[arg(long, env = "REGISTRY_CLIENT_TIMEOUT", value_name = "TIME", default_value = "20s", value_parser = interval)]
    pub(crate) client_timeout: Duration,
    /// Seconds to keep an idle connection open; make it longer than your proxy's. 0 closes each after one reply
    #[arg(long, env = "REGISTRY_KEEP_ALIVE", value_name = "SECONDS", default_value = "75")]
    pub(crate) keep_alive: u32,
    /// How long a file that `clawhub` has uploaded waits for the rest of its skill
    #[arg(long, env = "REGISTRY_TICKET_LIFETIME", value_name = "TIME", default_value = "15m", value_parser = interval)]
    pub(crate) ticket_lifetime: Duration,
    /// The size of the database pool. On PostgreSQL, one more connection watches for outages
    #[arg(long, env = "REGISTRY_DATABASE_CONNECTIONS", value_name = "N", default_value = "12", value_parser = clap::value_parser!(u32).range(6..))]
    pub(crate) database_connections: u32,
}

fn network(text: &str) -> Result<IpNet, &'static str> {
    text.parse()
        .or_else(|_| text.parse::<std::net::IpAddr>().map(IpNet::from))
        .or(Err("write it as 10.0.0.1 or 10.0.0.0/8"))
}

fn quota(text: &str) -> Result<(Handle, ByteSize), &'static str> {
    let parts = text.split_once('=').and_then(|(owner, size)| owner.parse().ok().zip(size.parse().ok()));
    parts.ok_or("write it as acme=20GiB")
}

impl Load {
    pub(crate) fn quota_of(&self, owner: &Handle) -> ByteSize {
        self.quota_for.iter().rfind(|(named, _)| named == owner).map_or(self.quota, |(_, quota)| *quota)
    }
}
