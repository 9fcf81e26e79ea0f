//! Users, teams, tokens and the audit trail.

use super::scopes::known_scopes;
use super::{bodies, queries};
use crate::{Handle, NamePattern};

word_enum!(
    /// What a user may do, from least to most.
    #[non_exhaustive]
    Role, "role" {
        /// Publishes and manages their own and their teams' skills.
        Member = "member",
        /// Also decides on held and flagged versions.
        Reviewer = "reviewer",
        /// Also manages accounts and every skill.
        Admin = "admin",
    }
);

word_enum!(
    /// What a token may be used for. Every token can read what its user can.
    ///
    /// A list named `scopes` has only these four words. [`WithLaterScopes`](super::WithLaterScopes) reads any others.
    #[non_exhaustive]
    Scope, "scope" {
        /// Reads skills. Every token has it.
        Read = "read",
        /// Publishes and manages the skills of the user and their teams.
        Publish = "publish",
        /// Decides on versions and grants waivers. The user must be a reviewer or an administrator.
        Review = "review",
        /// Manages accounts and every skill. The user must be an administrator.
        Admin = "admin",
    }
);

bodies! {
    /// The user that a token stands for, and what it may do.
    pub struct Whoami {
        /// The user's name.
        pub handle: Handle,
        /// The user's role, which also limits the token.
        pub role: Role,
        /// The teams that the user is in.
        pub teams: Vec<Handle>,
        /// The token's scopes that the user's role allows.
        #[serde(deserialize_with = "known_scopes")]
        pub scopes: Vec<Scope>,
    }

    /// A person's account.
    pub struct User {
        /// The user's name.
        pub handle: Handle,
        /// What the user may do.
        pub role: Role,
        /// A disabled user can't sign in, and their tokens don't work.
        pub disabled: bool,
        /// Whether they sign in through the OpenID Connect provider.
        pub single_sign_on: bool,
    }

    /// Asks for an account. The reply is an invitation to set its password.
    pub struct NewUser {
        /// A name that no user or team has.
        pub handle: Handle,
        /// What the user may do.
        pub role: Role,
    }

    /// A change to an account. What is left out stays as it is.
    #[derive(Default)]
    #[non_exhaustive]
    pub struct UserChange {
        /// The new role.
        pub role: Option<Role>,
        /// True stops the user's sign-ins and tokens.
        pub disabled: Option<bool>,
    }

    /// A link that lets its user set a password, once.
    pub struct Invitation {
        /// The invited user.
        pub handle: Handle,
        /// The link. Whoever has it can set the password, so keep it secret.
        pub url: String,
        /// When the link stops working, in epoch milliseconds. It lasts seven days.
        pub expires_at: i64,
    }

    /// A group of users that can own skills.
    pub struct Team {
        /// The team's name.
        pub handle: Handle,
        /// They publish, and also manage the team and its skills.
        pub owners: Vec<Handle>,
        /// The members who publish, but don't manage the team.
        pub publishers: Vec<Handle>,
        /// `acme` reserves every new name that starts with `acme-`.
        pub prefixes: Vec<Handle>,
    }

    /// Asks for a team.
    pub struct NewTeam {
        /// A name that no user or team has.
        pub handle: Handle,
    }

    /// A user's place in a team.
    pub struct Membership {
        /// True for an owner, who also manages the team; false for a publisher.
        pub owner: bool,
    }

    /// An API token.
    pub struct Token {
        /// Names the token, as when revoking it. It is not secret.
        pub id: String,
        /// The user that it acts as.
        pub user: Handle,
        /// Its maker's note of what it is for.
        pub label: String,
        /// What it may be used for, as far as its user's role allows.
        #[serde(deserialize_with = "known_scopes")]
        pub scopes: Vec<Scope>,
        /// The skills and prefixes that it is limited to. With none, it holds for every name.
        pub names: Vec<NamePattern>,
        /// When it was made, in epoch milliseconds.
        pub created_at: i64,
        /// When it stops working, in epoch milliseconds. Absent if it never does.
        pub expires_at: Option<i64>,
        /// The bearer token itself. It is sent only when the token is made.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub secret: Option<String>,
    }

    /// Asks for an API token.
    #[non_exhaustive]
    pub struct NewToken {
        /// A note of what it is for. It can't be empty.
        pub label: String,
        /// What it may be used for; `read` is always added. The sender must have each one.
        pub scopes: Vec<Scope>,
        /// Limits it to these skills and prefixes, at most 100. With none, it holds for every name.
        #[serde(default)]
        pub names: Vec<NamePattern>,
        /// How many days it lasts: 1 to 366, and 90 by default. A token made with another token doesn't outlive that
        /// one.
        pub days: Option<u32>,
        /// Administrators can make a token for another user.
        pub user: Option<Handle>,
    }

    /// A sign-in that waits for its user to confirm `code` at `url`.
    pub struct PendingLogin {
        /// The code to show to the user. It lasts ten minutes.
        pub code: String,
        /// The page where the user types the code.
        pub url: String,
        /// Collects the token once the user has confirmed. Don't show it.
        pub secret: String,
    }

    /// Asks whether a pending sign-in has been confirmed.
    pub struct LoginSecret {
        /// The `secret` of the pending sign-in.
        pub secret: String,
    }

    /// The outcome of a pending sign-in so far.
    pub struct LoginState {
        /// The new API token, which is sent only once. Absent until the user has confirmed.
        pub token: Option<String>,
    }

    /// One change in the audit trail.
    pub struct AuditEvent {
        /// Later events have higher ids.
        pub id: i64,
        /// When it happened, in epoch milliseconds.
        pub at: i64,
        /// The user who did it, or `(server)`.
        pub actor: String,
        /// Such as `version.approve` or `token.create`.
        pub action: String,
        /// What was changed, such as a user or `NAME@VERSION`, in lowercase.
        pub target: String,
        /// One line with more, such as the reason. It may be empty.
        pub detail: String,
    }
}

queries! {
    /// Chooses whose tokens to list. By default, your own.
    pub struct TokenQuery {
        /// Administrators can list another user's tokens.
        pub user: Option<Handle>,
    }

    /// Filters the audit trail, which is listed newest first.
    pub struct AuditQuery {
        /// Only this user's events, or with a closing `*` those of every user whose name starts so.
        pub actor: Option<String>,
        /// An action, or the start of either of its words, as in `token` or `revoke`.
        pub action: Option<String>,
        /// A target, or its start. A member of a team or a collection counts as one.
        pub target: Option<String>,
        /// The first day, as YYYY-MM-DD in UTC.
        pub from: Option<String>,
        /// The last day.
        pub to: Option<String>,
        /// The `nextCursor` of the page before.
        pub cursor: Option<String>,
    }
}

impl NewToken {
    /// For the sender, and for all their skills.
    pub fn new(label: impl Into<String>, scopes: Vec<Scope>) -> Self {
        Self { label: label.into(), scopes, names: Vec::new(), days: None, user: None }
    }
}
