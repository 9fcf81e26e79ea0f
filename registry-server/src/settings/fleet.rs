//! The flags for machines' check-ins.

use std::time::Duration;

use clap::Args;
use clap::builder::BoolishValueParser;

use super::interval;

#[derive(Clone, Args)]
#[command(next_help_heading = "Fleet")]
pub(crate) struct Fleet {
    /// Accept machines' reports of the skills that they have
    #[arg(long = "fleet", env = "REGISTRY_FLEET", value_parser = BoolishValueParser::new())]
    pub(crate) is_on: bool,
    /// Forget a machine that has not been seen for this long, and what a machine had this long ago
    #[arg(long, env = "REGISTRY_FLEET_RETENTION", value_name = "TIME", default_value = "90d", value_parser = interval)]
    pub(crate) fleet_retention: Duration,
    /// Count a machine as stale once it has not been seen for this long
    #[arg(long, env = "REGISTRY_FLEET_STALE_AFTER", value_name = "TIME", default_value = "3d", value_parser = interval)]
    pub(crate) fleet_stale_after: Duration,
}
