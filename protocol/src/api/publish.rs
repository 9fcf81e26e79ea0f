//! Publishing and tagging.

use super::{VersionState, bodies, queries};
use crate::{ContentDigest, Finding, Handle, Integrity, SkillName, Tag, Version};

queries! {
    pub struct PublishQuery {
        /// By default, the manifest's name.
        pub name: Option<SkillName>,
        /// By default, the manifest's version; without one, 1.0.0 and then the next patch.
        pub version: Option<String>,
        /// A tag to point at the version.
        pub tag: Option<Tag>,
        /// A team of yours to own a new skill. By default, you own it.
        pub owner: Option<Handle>,
        /// Used when the manifest has no category.
        pub category: Option<String>,
        /// Makes the skill private to its owner.
        pub private: bool,
        /// Checks everything and stores nothing.
        pub dry_run: bool,
    }
}

bodies! {
    pub struct Published {
        pub name: SkillName,
        #[cfg_attr(feature = "openapi", schema(value_type = String))]
        pub version: Version,
        pub state: VersionState,
        /// True when this content was already there.
        pub unchanged: bool,
        /// Whether the skill is private now. Asking for that takes effect even if the content is unchanged.
        pub private: bool,
        pub integrity: Integrity,
        pub content_digest: ContentDigest,
        pub findings: Vec<Finding>,
        /// Why it is held, or listed for review.
        pub reasons: Vec<String>,
    }

    /// What is left out stays as it is.
    #[derive(Default)]
    pub struct SkillChange {
        pub owner: Option<Handle>,
        pub private: Option<bool>,
    }

    pub struct TagTarget {
        #[cfg_attr(feature = "openapi", schema(value_type = String))]
        pub version: Version,
    }
}
