//! Exporting bundles, and running a mirror.

use super::bodies;
use crate::{Handle, NamePattern, RegistryKey, SkillName, Version};

word_enum!(
    /// What a bundle has beside the log's head, its hashes and the revocation list.
    #[non_exhaustive]
    Contents, "contents" {
        /// No skills.
        Log = "log",
        /// The name and owner of every skill that the exporter may read.
        Catalog = "catalog",
        /// Releases, and unless skills are chosen, the catalog.
        Releases = "releases",
    }
);

bodies! {
    /// Chooses what goes in a bundle. By default, all that the exporter may read.
    #[derive(Default)]
    #[serde(default)]
    #[non_exhaustive]
    pub struct ExportRequest {
        /// `releases` by default.
        pub contents: Option<Contents>,
        /// At most 2,000. With none, every skill that the exporter may read.
        pub skills: Vec<Chosen>,
        /// With no chosen skills, leaves out what happened before the log had this size.
        pub since: u64,
        /// For a following mirror: the number of leaf hashes that it has, which are left out.
        pub known: u64,
        /// Says that the reader accepts leaves of kinds that it doesn't know. Otherwise those come as hashes alone.
        pub later_kinds: bool,
        /// For a following mirror: leaves the policy, assignments and collections out if they have this revision, or
        /// if skills are chosen.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub known_revision: Option<u64>,
        /// Adds the skills that the chosen ones need, with every release.
        #[serde(default)]
        pub with_dependencies: bool,
    }

    /// A skill or a prefix to put in a bundle.
    pub struct Chosen {
        /// A skill's name, or a prefix as in `acme-*`.
        pub name: NamePattern,
        /// With none, every release.
        #[serde(default)]
        #[cfg_attr(feature = "openapi", schema(value_type = Vec<String>))]
        pub versions: Vec<Version>,
        /// Leaves out the releases before this index in the log.
        #[serde(default)]
        pub since: u64,
    }

    /// How up to date a mirror is.
    pub struct MirrorStatus {
        /// The URL of the registry that it mirrors.
        pub origin: String,
        /// That registry's key, as the mirror knows it.
        pub key: RegistryKey,
        /// Whether it takes bundles, and follows nothing.
        pub offline: bool,
        /// The size of the newest head.
        pub size: u64,
        /// When the origin signed that head, in epoch milliseconds. Absent until the first bundle or sync.
        pub signed_at: Option<i64>,
        /// The size to export the next bundle from.
        pub since: u64,
        /// The skills of which it is known to lack a release or a change.
        pub behind: u64,
        /// Why the last sync failed. Only administrators are told the cause.
        pub problem: Option<String>,
    }

    /// What a bundle changed on a mirror.
    pub struct ImportReply {
        /// How many releases were new to the mirror.
        pub releases: u64,
        /// The size of their archives, in bytes.
        pub bytes: u64,
        /// The versions on the mirror that are newly revoked.
        pub revoked: u64,
        /// The skills that it no longer shows.
        pub withdrawn: Vec<SkillName>,
        /// The first 50 of the skills that it is `behind` on.
        pub lacking: Vec<SkillName>,
        /// Whether the mirror had a longer log already.
        pub is_older: bool,
        /// The mirror's status afterwards.
        pub status: MirrorStatus,
    }

    /// Lets a mirror's own user or team read private skills.
    pub struct MirrorGrant {
        /// The user or team on the mirror.
        pub account: Handle,
        /// The skill, or a prefix as in `acme-*`.
        pub name: NamePattern,
    }
}
