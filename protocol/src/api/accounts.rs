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
    Scope, "scope" { Read = "read", Publish = "publish", Review = "review", Admin = "admin" }
);

bodies! {
    pub struct Whoami {
        pub handle: Handle,
        pub role: Role,
        pub teams: Vec<Handle>,
        #[serde(deserialize_with = "known_scopes")]
        pub scopes: Vec<Scope>,
    }

    pub struct User {
        pub handle: Handle,
        pub role: Role,
        pub disabled: bool,
        /// Whether they sign in through the OpenID Connect provider.
        pub single_sign_on: bool,
    }

    pub struct NewUser {
        pub handle: Handle,
        pub role: Role,
    }

    /// What is left out stays as it is.
    #[derive(Default)]
    #[non_exhaustive]
    pub struct UserChange {
        pub role: Option<Role>,
        pub disabled: Option<bool>,
    }

    /// A link that lets its user set a password, once.
    pub struct Invitation {
        pub handle: Handle,
        pub url: String,
        pub expires_at: i64,
    }

    pub struct Team {
        pub handle: Handle,
        /// They publish, and also manage the team and its skills.
        pub owners: Vec<Handle>,
        pub publishers: Vec<Handle>,
        /// `acme` reserves every new name that starts with `acme-`.
        pub prefixes: Vec<Handle>,
    }

    pub struct NewTeam {
        pub handle: Handle,
    }

    pub struct Membership {
        pub owner: bool,
    }

    pub struct Token {
        pub id: String,
        pub user: Handle,
        pub label: String,
        #[serde(deserialize_with = "known_scopes")]
        pub scopes: Vec<Scope>,
        /// With none, it holds for every name.
        pub names: Vec<NamePattern>,
        pub created_at: i64,
        pub expires_at: Option<i64>,
        /// Sent only when the token is made.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub secret: Option<String>,
    }

    #[non_exhaustive]
    pub struct NewToken {
        pub label: String,
        pub scopes: Vec<Scope>,
        #[serde(default)]
        pub names: Vec<NamePattern>,
        /// 1 to 366; 90 by default. A token made with another token doesn't outlive that one.
        pub days: Option<u32>,
        /// Administrators can make a token for another user.
        pub user: Option<Handle>,
    }

    /// A sign-in that waits for its user to confirm `code` at `url`.
    pub struct PendingLogin {
        pub code: String,
        pub url: String,
        pub secret: String,
    }

    pub struct LoginSecret {
        pub secret: String,
    }

    pub struct LoginState {
        /// Absent until the user has confirmed.
        pub token: Option<String>,
    }

    pub struct AuditEvent {
        pub id: i64,
        pub at: i64,
        pub actor: String,
        /// Such as `version.approve` or `token.create`.
        pub action: String,
        pub target: String,
        pub detail: String,
    }
}

queries! {
    pub struct TokenQuery {
        /// Administrators can list another user's tokens.
        pub user: Option<Handle>,
    }

    pub struct AuditQuery {
        pub actor: Option<String>,
        /// An action, or its start, as in `token`.
        pub action: Option<String>,
        /// A target, or its start.
        pub target: Option<String>,
        /// The first day, as YYYY-MM-DD in UTC.
        pub from: Option<String>,
        /// The last day.
        pub to: Option<String>,
        pub cursor: Option<String>,
    }
}

impl NewToken {
    /// For the sender, and for all their skills.
    pub fn new(label: impl Into<String>, scopes: Vec<Scope>) -> Self {
        Self { label: label.into(), scopes, names: Vec::new(), days: None, user: None }
    }
}
