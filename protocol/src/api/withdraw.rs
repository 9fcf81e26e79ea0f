//! Yanking and revoking.

use super::{VersionState, bodies};
use crate::{ContentDigest, Handle, SkillName, Version};

bodies! {
    /// Yanks or revokes a version, or undoes a yank.
    pub struct StateChange {
        /// `yanked`, `revoked`, or `published` to undo a yank.
        pub state: VersionState,
        /// Shown to everyone who can see the skill.
        #[serde(default)]
        pub reason: String,
    }


    /// Which versions a sweep revokes.
    pub enum SweepTarget {
        /// Every version that this user uploaded, or that this user or team owns.
        Publisher(Handle),
        /// This exact content, under every name, now and later.
        Content(ContentDigest),
    }

    /// Revokes at once everything from one publisher, or with one content digest.
    pub struct Sweep {
        /// Which versions to revoke.
        pub target: SweepTarget,
        /// Shown to everyone who can see one of the skills.
        pub reason: String,
        /// Lists what it would hit, and changes nothing.
        #[serde(default)]
        pub dry_run: bool,
    }

    /// A version that a sweep revokes, or rejects if it is held.
    pub struct Swept {
        /// The skill's name.
        pub name: SkillName,
        /// The version's number.
        #[cfg_attr(feature = "openapi", schema(value_type = String))]
        pub version: Version,
        /// The user or team that the skill belongs to.
        pub owner: Handle,
        /// Its state before the sweep.
        pub state: VersionState,
    }
}

impl Swept {
    /// Stands for a sweep's list: the SHA-256 of its `NAME@VERSION` lines.
    #[doc(hidden)]
    pub fn digest_of(hits: &[Self]) -> crate::Hash {
        crate::Hash::of(String::from_iter(hits.iter().map(|hit| format!("{}@{}\n", hit.name, hit.version))))
    }
}
