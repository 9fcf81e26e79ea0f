use registry_protocol::Handle;
use registry_protocol::api::{Invitation, NewUser, Role, User, UserChange};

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
    /// List every user
    List,
    /// Add a user, and print the link that lets them set a password
    Add {
        user: Handle,
        /// member, reviewer or admin
        #[arg(long, default_value = "member")]
        role: Role,
    },
    /// Print a new link for a user to set their password
    Invite { user: Handle },
    /// Make a user a member, a reviewer or an admin
    Role { user: Handle, role: Role },
    /// End a user's sessions and tokens at once, and keep them out
    Disable { user: Handle },
    /// Let a disabled user sign in again
    Enable { user: Handle },
}

pub(crate) fn run(args: Args, context: &Context) -> Exit {
    let remote = context.client()?.remote()?;
    let (user, role, disabled) = match args.action {
        Action::List => return context.show(&remote.users()?, |users| print(users)),
        Action::Add { user, role } => {
            return context.show(&remote.add_user(&NewUser { handle: user, role })?, print_invitation);
        }
        Action::Invite { user } => return context.show(&remote.invite(&user)?, print_invitation),
        Action::Role { user, role } => (user, Some(role), None),
        Action::Disable { user } => (user, None, Some(true)),
        Action::Enable { user } => (user, None, Some(false)),
    };
    let mut change = UserChange::default();
    (change.role, change.disabled) = (role, disabled);
    let user = remote.change_user(&user, &change)?;
    if role.is_some() && user.single_sign_on {
        say!(
            "warning: if the server has --oidc-role, the groups of {} set this again at their next sign-in",
            user.handle
        );
    }
    context.show(&user, |user| print(std::slice::from_ref(user)))
}

fn print(users: &[User]) {
    let access = |user: &User| match user {
        User { disabled: true, .. } => "disabled",
        User { single_sign_on: true, .. } => "single sign-on",
        _ => "password",
    };
    render::print_table(
        ["USER", "ROLE", "ACCESS"],
        users.iter().map(|user| [user.handle.to_string(), user.role.to_string(), access(user).to_owned()]),
    );
}

fn print_invitation(invitation: &Invitation) {
    say!("Send this link to {}. It works once, until {}:", invitation.handle, render::day(invitation.expires_at));
    out!("{}", invitation.url);
}
