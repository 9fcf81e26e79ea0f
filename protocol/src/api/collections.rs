//! Curated sets of skills.

use super::bodies;
use crate::{Handle, Selector, SkillName, Version};

bodies! {
    /// A named set of skills, without its members.
    pub struct CollectionSummary {
        /// Its name. A skill may have the same one.
        pub name: SkillName,
        /// The user or team that it belongs to.
        pub owner: Handle,
        /// Whether only its owner and administrators can see it.
        pub private: bool,
        /// What it is for. It may be empty.
        pub description: String,
        /// When it or its list of members last changed, in epoch milliseconds.
        pub updated_at: i64,
    }

    /// A collection with its members. It is not signed. Each member is verified and gated as if it had been asked for
    /// by name.
    pub struct Collection {
        /// Its name and settings.
        #[serde(flatten)]
        pub summary: CollectionSummary,
        /// The members that you may read.
        pub skills: Vec<Member>,
        /// Whether it also has skills that you may not read.
        pub incomplete: bool,
    }

    /// One skill in a collection.
    pub struct Member {
        /// The skill's name.
        pub name: SkillName,
        /// The version, range or tag to install.
        pub range: Selector,
        /// What the range gives now. Absent if no version fits.
        #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
        pub version: Option<Version>,
        /// The skill's description in the catalog.
        pub description: Option<String>,
    }

    /// A change to a collection. What is left out stays as it is.
    #[derive(Default)]
    #[non_exhaustive]
    pub struct CollectionChange {
        /// The new description. An empty one removes it.
        pub description: Option<String>,
        /// The user or team to give it to.
        pub owner: Option<Handle>,
        /// True hides it from all but its owner and administrators.
        pub private: Option<bool>,
    }

    /// Asks for an empty collection.
    pub struct NewCollection {
        /// A name that no other collection has.
        pub name: SkillName,
        /// By default it is public, has no description, and belongs to you.
        #[serde(flatten)]
        pub settings: CollectionChange,
    }

    /// Adds a skill to a collection, or changes its range.
    pub struct MemberRange {
        /// A version, a range or a tag. Some version must fit it now.
        pub range: Selector,
    }
}
