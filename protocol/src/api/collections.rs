//! Curated sets of skills.

use super::bodies;
use crate::{Handle, Selector, SkillName, Version};

bodies! {
    pub struct CollectionSummary {
        pub name: SkillName,
        pub owner: Handle,
        pub private: bool,
        pub description: String,
        pub updated_at: i64,
    }

    /// It is not signed. Each member is verified and gated as if it had been asked for by name.
    pub struct Collection {
        #[serde(flatten)]
        pub summary: CollectionSummary,
        pub skills: Vec<Member>,
        /// Whether it also has skills that you may not read.
        pub incomplete: bool,
    }

    pub struct Member {
        pub name: SkillName,
        pub range: Selector,
        /// What the range gives now.
        #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
        pub version: Option<Version>,
        pub description: Option<String>,
    }

    /// What is left out stays as it is.
    #[derive(Default)]
    #[non_exhaustive]
    pub struct CollectionChange {
        pub description: Option<String>,
        pub owner: Option<Handle>,
        pub private: Option<bool>,
    }

    pub struct NewCollection {
        pub name: SkillName,
        #[serde(flatten)]
        pub settings: CollectionChange,
    }

    pub struct MemberRange {
        pub range: Selector,
    }
}
