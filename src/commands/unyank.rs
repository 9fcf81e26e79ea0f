use registry_protocol::api::VersionState;
use registry_protocol::{SkillName, Version};

use super::changes::exact;
use crate::context::Context;
use crate::output::Exit;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(value_name = "NAME@VERSION", value_parser = exact)]
    version: (SkillName, Version),
    /// Taken for symmetry with `yank`, and not recorded
    #[arg(long, hide = true, default_value = "")]
    reason: String,
}

pub(crate) fn run(args: Args, context: &Context) -> Exit {
    super::yank::set_state(
        &context.client()?.locate(&args.version.0)?,
        args.version,
        VersionState::Published,
        args.reason,
        context,
    )
}
