//! Exporting bundles, and running a mirror.

use super::bodies;
use crate::{Handle, NamePattern, RegistryKey, SkillName, Version};

word_enum!(
    /// What a bundle has beside the log's head, its hashes and the revocation list.
    #[non_exhaustive]
    Contents, "contents" {
        Log = "log",
        /// The name and owner of every skill that the exporter may read.
        Catalog = "catalog",
        /// Releases, and unless skills are chosen, the catalog.
        Releases = "releases",
    }
);

bodies! {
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
    }

    /// A skill or a prefix to put in a bundle.
    pub struct Chosen {
        pub name: NamePattern,
        /// With none, every release.
        #[serde(default)]
        #[cfg_attr(feature = "openapi", schema(value_type = Vec<String>))]
        pub versions: Vec<Version>,
        /// Leaves out the releases before this index in the log.
        #[serde(default)]
        pub since: u64,
    }

    pub struct MirrorStatus {
        pub origin: String,
        pub key: RegistryKey,
        /// Whether it takes bundles, and follows nothing.
        pub offline: bool,
        /// The size of the newest head.
        pub size: u64,
        /// When the origin signed that head. Absent until the first bundle or sync.
        pub signed_at: Option<i64>,
        /// The size to export the next bundle from.
        pub since: u64,
        /// The skills of which it is known to lack a release or a change.
        pub behind: u64,
        /// Why the last sync failed. Only administrators are told the cause.
        pub problem: Option<String>,
    }

    pub struct ImportReply {
        /// The releases that were new to the mirror, and their archives' size.
        pub releases: u64,
        pub bytes: u64,
        /// The versions on the mirror that are newly revoked.
        pub revoked: u64,
        /// The skills that it no longer shows.
        pub withdrawn: Vec<SkillName>,
        /// The first 50 of the skills that it is `behind` on.
        pub lacking: Vec<SkillName>,
        /// Whether the mirror had a longer log already.
        pub is_older: bool,
        pub status: MirrorStatus,
    }

    /// Lets a mirror's own user or team read private skills.
    pub struct MirrorGrant {
        pub account: Handle,
        pub name: NamePattern,
    }
}
