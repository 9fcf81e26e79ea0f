//! Users, teams, the ways to sign in, and the audit trail.

use sea_orm::{EntityTrait, Related, RelationDef};

tables! {
    publisher = "publishers" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: String,
        pub skill: Text<SkillName>,
        pub account: Text<Handle>,
        pub rule: Json<TrustedPublisher>,
        /// From its first use. A repository that is deleted and made again under the same name has another.
        pub repository_id: Option<String>,
        /// None for one from release 0.1.0, which takes every event.
        pub limits: Option<Json<PublisherLimits>>,
    }

    /// The CI jobs' tokens that have been traded, until they expire.
    used_job_token = "used_job_tokens" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub hash: Text<Hash>,
        pub expires_at: i64,
    }

    /// Users and teams share their names, as either can own a skill.
    account = "accounts" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub handle: Text<Handle>,
        pub is_team: bool,
        pub role: Text<Role>,
        pub disabled: bool,
        pub password_hash: Option<String>,
        /// The issuer and the subject, with a space between.
        pub oidc_subject: Option<String>,
        /// The size of the archives of all the skills that it owns.
        pub stored_bytes: i64,
        pub created_at: i64,
    }

    membership = "memberships" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub member: Text<Handle>,
        #[sea_orm(primary_key, auto_increment = false)]
        pub team: Text<Handle>,
        pub is_owner: bool,
        /// Whether it follows the member's groups at each sign-in.
        pub from_oidc: bool,
    }

    token = "tokens" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: String,
        pub hash: Text<Hash>,
        pub account: Text<Handle>,
        pub label: String,
        /// `api`, `session`, `invitation` or `link`. Each works only in its own place, and `revoked` nowhere.
        pub kind: String,
        pub scopes: Json<Vec<Scope>>,
        pub names: Json<Vec<NamePattern>>,
        /// The id of the token or session that made it.
        pub parent: Option<String>,
        /// The CI job that it was issued to.
        pub provenance: Option<Json<Provenance>>,
        pub created_at: i64,
        pub expires_at: Option<i64>,
        pub last_used_at: Option<i64>,
    }

    prefix = "prefixes" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub prefix: Text<Handle>,
        pub team: Text<Handle>,
    }

    /// A `registry login` that waits for its user to confirm it in a browser.
    login = "logins" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub code: String,
        pub hash: Text<Hash>,
        pub account: Option<Text<Handle>>,
        pub expires_at: i64,
    }

    audit = "audit" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub at: i64,
        pub actor: String,
        pub action: String,
        pub target: String,
        pub detail: String,
    }
}

impl Related<account::Entity> for token::Entity {
    fn to() -> RelationDef {
        Self::belongs_to(account::Entity).from(token::Column::Account).to(account::Column::Handle).into()
    }
}

/// The teams of the token's user.
impl Related<membership::Entity> for token::Entity {
    fn to() -> RelationDef {
        Self::belongs_to(membership::Entity).from(token::Column::Account).to(membership::Column::Member).into()
    }
}
