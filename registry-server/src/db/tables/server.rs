//! The server's own state, a mirror's, and the log.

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
}
