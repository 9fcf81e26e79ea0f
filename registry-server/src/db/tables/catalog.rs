//! Skills, their versions and collections.

tables! {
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

    deprecation = "deprecations" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub skill: Text<SkillName>,
        pub notice: Json<Deprecation>,
        pub renamed_to: Option<Text<SkillName>>,
        /// The version that a rename published again under the new name.
        pub copied: Option<Text<Version>>,
    }

    /// `latest` has a row only while it is moved from its natural place.
    dist_tag = "dist_tags" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub skill: Text<SkillName>,
        #[sea_orm(primary_key, auto_increment = false)]
        pub tag: Text<Tag>,
        pub version: Text<Version>,
    }

    /// The catalog tags and needed tools that search filters by, and the skills that a skill needs.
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
