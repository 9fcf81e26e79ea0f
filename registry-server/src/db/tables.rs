//! A sea-orm entity for each table. Times are epoch milliseconds.

// The derives make public items, in this private module.
#![allow(unreachable_pub)]

use sea_orm::{ColumnTrait, ColumnType, EntityTrait, IdenStatic, Iterable, PrimaryKeyToColumn, Related, RelationDef};

/// A table as data, for what treats them all alike.
pub(crate) struct Table {
    pub(crate) name: &'static str,
    pub(crate) columns: Vec<(&'static str, ColumnType)>,
    pub(crate) key: Vec<&'static str>,
}

fn describe<E: EntityTrait>(name: &'static str) -> Table {
    let columns = E::Column::iter().map(|column| (column.as_str(), column.def().get_column_type().clone())).collect();
    Table { name, columns, key: E::PrimaryKey::iter().map(|part| part.into_column().as_str()).collect() }
}

macro_rules! tables {
    ($($(#[$doc:meta])* $module:ident = $table:literal { $($fields:tt)+ })+) => {
        pub(crate) fn all() -> Vec<Table> {
            vec![$(describe::<$module::Entity>($table)),+]
        }
    $(
        $(#[$doc])*
        pub(crate) mod $module {
            #[allow(unused_imports)]
            use registry_protocol::{api::*, *};
            use sea_orm::entity::prelude::*;

            #[allow(unused_imports)]
            use crate::db::{Json, Text};

            #[derive(Debug, Clone, PartialEq, DeriveEntityModel)]
            #[sea_orm(table_name = $table)]
            pub struct Model { $($fields)+ }

            #[derive(Debug, Clone, Copy, EnumIter, DeriveRelation)]
            pub enum Relation {}

            impl ActiveModelBehavior for ActiveModel {}
        }
    )+};
}

tables! {
    /// One row.
    identity = "identity" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: i64,
        /// The newest key.
        pub key: Text<RegistryKey>,
        pub log_size: i64,
    }

    /// One row.
    clock = "clock" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: i64,
        /// Rises with every change to a skill, or to who may read one.
        pub generation: i64,
        /// Rises before `gc` deletes objects, and again after. So it is odd while that may be going on.
        pub sweeps: i64,
    }

    /// A form that was sent, so that sending it again does nothing.
    sent_form = "sent_forms" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub hash: Text<Hash>,
        /// Encrypted. None while the form is being carried out.
        pub reply: Option<String>,
        pub expires_at: i64,
    }

    /// One row: the public URL that the server last started with.
    site = "site" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: i64,
        pub url: String,
    }

    /// One row, from the start of a restore until it commits.
    restoring = "restoring" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: i64,
    }

    /// Webhook messages that wait to be delivered.
    outbox = "outbox" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub message_id: String,
        pub body: String,
        pub attempts: i64,
        pub due_at: i64,
    }

    /// One row, on a mirror alone.
    mirror = "mirror" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: i64,
        pub origin: String,
        /// The newest view of the origin's log, and the head in it.
        pub log: Option<Json<(LogView, Head)>>,
        /// The log size up to which it has every change. None while it has had only chosen skills.
        pub whole_to: Option<i64>,
        /// The log size of the newest catalog that it has had.
        pub catalog_size: i64,
        /// Why the last sync failed.
        pub problem: Option<String>,
    }

    /// The skills of which a mirror has less than the last catalog listed.
    lacking = "lacking" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub name: Text<SkillName>,
        pub leaves: i64,
        pub releases: i64,
    }

    /// Who may read a mirror's private skills, beside its administrators.
    grant = "grants" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub account: Text<Handle>,
        #[sea_orm(primary_key, auto_increment = false)]
        pub name: Text<NamePattern>,
    }

    leaf = "leaves" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub position: i64,
        /// Decides who may read the body. With none, everybody may.
        pub skill: Option<Text<SkillName>>,
        pub hash: Text<Hash>,
        /// The exact bytes that were hashed.
        pub body: Option<String>,
        /// Whether release 0.1.0 would refuse the body, which then goes only to readers that ask for such leaves.
        pub later_kind: bool,
    }

    /// The stored hashes of the Merkle tree.
    node = "tree" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub position: i64,
        pub hash: Text<Hash>,
    }

    /// The leaves that change the key.
    rotation = "rotations" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub position: i64,
    }

    /// The revocation list, each line under the index of the leaf that added it.
    revocation = "revocations" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub position: i64,
        pub line: String,
        pub reason: String,
    }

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

    waiver = "waivers" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub skill: Text<SkillName>,
        #[sea_orm(primary_key, auto_increment = false)]
        pub fingerprint: Text<Hash>,
        /// For a finding about a whole file, the file that was accepted.
        pub file_hash: Option<Text<Hash>>,
        pub details: Json<Waiver>,
        pub expires_at: Option<i64>,
        /// The id of the version under review when it was granted. Release 0.1.0 did not record that.
        pub granted_on: Option<i64>,
    }

    /// From `listed` on, a copy of what the catalog shows of the leading version.
    skill = "skills" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub name: Text<SkillName>,
        /// The name as it looks at a glance, and that backwards, by which lookalikes are found.
        pub skeleton: String,
        pub skeleton_reversed: String,
        pub owner: Text<Handle>,
        pub private: bool,
        /// On a mirror: whether it may no longer be shown to anyone.
        pub withdrawn: bool,
        /// Whether any version was ever signed, so that others can read the skill.
        pub listed: bool,
        /// Whether any version is published now, so that search finds the skill.
        pub offered: bool,
        pub latest: Option<Text<Version>>,
        pub display_name: String,
        pub description: Option<String>,
        pub category: Option<String>,
        pub tags: Json<Vec<String>>,
        pub downloads: i64,
        pub stars: i64,
        pub created_at: i64,
        pub updated_at: i64,
    }

    version = "versions" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub skill: Text<SkillName>,
        pub version: Text<Version>,
        pub state: Text<VersionState>,
        pub integrity: Text<Integrity>,
        pub content_digest: Text<ContentDigest>,
        pub size: i64,
        pub publisher: Text<Handle>,
        /// The owner on whose behalf it was uploaded, or who has asked for it since. It is signed under no other.
        pub uploaded_for: Option<Text<Handle>>,
        pub changelog: Option<String>,
        /// None on a mirror that never had the archive.
        pub foreign_digests: Option<Json<crate::compat_digests::CompatDigests>>,
        /// The tag to set when it is published.
        pub wanted_tag: Option<Text<Tag>>,
        pub leaf_index: Option<i64>,
        pub published_at: Option<i64>,
        pub withdrawal: Option<Json<Withdrawal>>,
        /// The latest decision.
        pub review: Option<Json<Review>>,
        pub in_queue: bool,
        /// Sorts the queue: the index of a severity.
        pub urgency: i64,
        /// Why it is, or was, in the queue.
        pub reasons: Json<Vec<String>>,
        /// The author's request for a second look.
        pub appeal: Option<String>,
        /// The stamp of the rules and policy that gave its report.
        pub scanned_with: Text<Hash>,
        pub created_at: i64,
    }

    /// The large part of a version, under the same id.
    content = "contents" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: i64,
        pub manifest: Json<Manifest>,
        /// From the latest scan, without waivers. The release has the one that was signed.
        pub report: Json<Report>,
        pub files: Json<Vec<FileEntry>>,
        /// The instructions, as search words.
        pub words: String,
        pub attribution: Json<Attribution>,
        pub release: Option<Json<Envelope>>,
    }

    /// What a version can be searched by, under the same id. Each list is in lowercase, with a space around every item.
    trace = "traces" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: i64,
        pub hosts: String,
        pub secrets: String,
        pub rules: String,
        /// The text of its files that `contents` lacks, as search words, up to a limit.
        pub passages: String,
    }

    /// A hash of something that a version has, by which others that have it too are found.
    mark = "marks" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub value: i64,
        #[sea_orm(primary_key, auto_increment = false)]
        pub version: i64,
    }

    banned_host = "banned_hosts" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub host: String,
        pub reason: String,
        pub banned_by: Text<Handle>,
        pub banned_at: i64,
    }

    /// A version that the second reviewer has yet to answer on, under the same id.
    second_review = "second_reviews" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: i64,
        /// The reasons that it would have been published with. None if it is held whatever the answer is.
        pub release_with: Option<Json<Vec<String>>>,
        pub attempts: i64,
        pub due_at: i64,
    }

    /// `latest` has a row only while it is moved from its natural place.
    dist_tag = "dist_tags" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub skill: Text<SkillName>,
        #[sea_orm(primary_key, auto_increment = false)]
        pub tag: Text<Tag>,
        pub version: Text<Version>,
    }

    /// The catalog tags and needed tools that search filters by.
    label = "labels" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub skill: Text<SkillName>,
        #[sea_orm(primary_key, auto_increment = false)]
        pub kind: String,
        #[sea_orm(primary_key, auto_increment = false)]
        pub value: String,
    }

    /// Leave to upload one file, which is stored under the same id.
    ticket = "tickets" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: Text<Hash>,
        pub account: Text<Handle>,
        pub path: Json<String>,
        pub size: i64,
        pub sha256: Text<Hash>,
        pub expires_at: i64,
    }

    star = "stars" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub skill: Text<SkillName>,
        #[sea_orm(primary_key, auto_increment = false)]
        pub account: Text<Handle>,
    }

    collection = "collections" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub name: Text<SkillName>,
        pub owner: Text<Handle>,
        pub private: bool,
        pub description: String,
        pub updated_at: i64,
    }

    member = "members" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub collection: Text<SkillName>,
        #[sea_orm(primary_key, auto_increment = false)]
        pub skill: Text<SkillName>,
        pub selector: Text<Selector>,
    }

    download = "downloads" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub skill: Text<SkillName>,
        /// Days since the epoch, in UTC.
        #[sea_orm(primary_key, auto_increment = false)]
        pub day: i64,
        pub count: i64,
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
