use registry_client::Remote;
use registry_protocol::api::{StateChange, VersionState};
use registry_protocol::{SkillName, Version};

use super::changes::exact;
use crate::context::Context;
use crate::output::Exit;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(value_name = "NAME@VERSION", value_parser = exact)]
    version: (SkillName, Version),
    /// Its users see this
    #[arg(long)]
    reason: String,
}

pub(crate) fn run(args: Args, context: &Context) -> Exit {
    set_state(&context.client()?.locate(&args.version.0)?, args.version, VersionState::Yanked, args.reason, context)
}

pub(super) fn set_state(
    remote: &Remote,
    (name, version): (SkillName, Version),
    state: VersionState,
    reason: String,
    context: &Context,
) -> Exit {
    remote.set_state(&name, &version, &StateChange { state, reason })?;
    context.show(&serde_json::json!({ "name": name, "version": version, "state": state }), |_| {
        out!("{name}@{version} is {state}")
    })
}
