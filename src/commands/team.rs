use registry_protocol::api::{Membership, Team};
use registry_protocol::{Handle, InvalidValue};

use crate::context::Context;
use crate::output::Exit;
use crate::render;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List your teams, or as an administrator, all
    List,
    /// Make a team
    Create { team: Handle },
    /// Make a user a publisher in a team
    Add {
        team: Handle,
        user: Handle,
        /// Make them an owner, who also manages the team and its skills
        #[arg(long)]
        owner: bool,
    },
    /// Take a user out of a team
    Remove { team: Handle, user: Handle },
    /// Keep every new name that starts with PREFIX- for the team
    Reserve(Prefix),
    /// Give a prefix up
    Release(Prefix),
}

#[derive(clap::Args)]
struct Prefix {
    team: Handle,
    #[arg(value_parser = |text: &str| -> Result<Handle, InvalidValue> { text.trim_end_matches(['*', '-']).parse() })]
    prefix: Handle,
}

pub(crate) fn run(args: Args, context: &Context) -> Exit {
    let remote = context.client()?.remote()?;
    context.done(match args.action {
        Action::List => return context.show(&remote.teams()?, |teams| print(teams)),
        Action::Create { team } => remote.create_team(team.clone()).map(|()| format!("Created {team}")),
        Action::Add { team, user, owner } => {
            let standing = if owner { "an owner" } else { "a publisher" };
            remote
                .set_member(&team, &user, Some(Membership { owner }))
                .map(|()| format!("{user} is {standing} in {team}"))
        }
        Action::Remove { team, user } => {
            remote.set_member(&team, &user, None).map(|()| format!("{user} is no longer in {team}"))
        }
        Action::Reserve(Prefix { team, prefix }) => {
            remote.set_prefix(&team, &prefix, true).map(|()| format!("{prefix}-* is reserved for {team}"))
        }
        Action::Release(Prefix { team, prefix }) => {
            remote.set_prefix(&team, &prefix, false).map(|()| format!("{prefix}-* is free"))
        }
    }?)
}

fn print(teams: &[Team]) {
    let row = |team: &Team| {
        [
            team.handle.to_string(),
            render::list(&team.owners),
            render::list(&team.publishers),
            render::list(&team.prefixes),
        ]
    };
    render::print_table(["TEAM", "OWNERS", "PUBLISHERS", "PREFIXES"], teams.iter().map(row));
}
