use registry_protocol::api::SkillChange;
use registry_protocol::{Handle, SkillName};

use crate::context::Context;
use crate::output::Exit;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show who owns a skill
    Show { name: SkillName },
    /// Give a skill to a team of yours, or as an administrator, to anyone
    Transfer { name: SkillName, to: Handle },
    /// Let only its owner read a skill
    Private { name: SkillName },
    /// Let everyone read a skill
    Public { name: SkillName },
}

pub(crate) fn run(args: Args, context: &Context) -> Exit {
    let (name, owner, private) = match args.action {
        Action::Show { name } => (name, None, None),
        Action::Transfer { name, to } => (name, Some(to), None),
        Action::Private { name } => (name, None, Some(true)),
        Action::Public { name } => (name, None, Some(false)),
    };
    let remote = context.client()?.locate(&name)?;
    if owner.is_some() || private.is_some() {
        let mut change = SkillChange::default();
        (change.owner, change.private) = (owner, private);
        remote.change_skill(&name, &change)?;
    }
    context.show(&remote.skill(&name)?.skill, |skill| {
        out!("{name} belongs to {}, and is {}", skill.owner, if skill.private { "private" } else { "public" })
    })
}
