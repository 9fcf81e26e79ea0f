//! Users and tokens.

use super::bodies;
use crate::Handle;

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
    #[non_exhaustive]
    Scope, "scope" { Read = "read", Publish = "publish", Review = "review", Admin = "admin" }
);

bodies! {
    pub struct Whoami {
        pub handle: Handle,
        pub role: Role,
        pub teams: Vec<Handle>,
        pub scopes: Vec<Scope>,
    }
}
