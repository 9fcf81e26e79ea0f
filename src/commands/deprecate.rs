use registry_protocol::SkillName;
use registry_protocol::api::Deprecation;

use crate::context::Context;
use crate::output::Exit;

#[derive(clap::Args)]
pub(crate) struct Args {
    name: SkillName,
    /// Its users see this
    #[arg(long, required_unless_present = "undo")]
    reason: Option<String>,
    /// The skill to use instead
    #[arg(long = "use", value_name = "OTHER", conflicts_with = "undo")]
    successor: Option<SkillName>,
    /// Take the deprecation back
    #[arg(long)]
    undo: bool,
}

pub(crate) fn run(Args { name, reason, successor, undo }: Args, context: &Context) -> Exit {
    let mut notice = Deprecation::default();
    (notice.reason, notice.successor) = (reason.unwrap_or_default(), successor);
    context.client()?.locate(&name)?.deprecate(&name, (!undo).then_some(&notice))?;
    context.done(if undo { format!("`{name}` is not deprecated") } else { notice.in_words(&name) })
}
