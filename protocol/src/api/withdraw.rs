//! Yanking and revoking.

use super::{VersionState, bodies};
use crate::{ContentDigest, Handle, SkillName, Version};

bodies! {
    pub struct StateChange {
        /// `yanked`, `revoked`, or `published` to undo a yank.
        pub state: VersionState,
        /// Shown to everyone who can see the skill.
        #[serde(default)]
        pub reason: String,
    }

    /// Why a version was yanked or revoked.
    pub struct Withdrawal {
        pub reason: String,
        pub at: i64,
    }

    pub enum SweepTarget {
        /// Every version that this user uploaded, or that this user or team owns.
        Publisher(Handle),
        /// This exact content, under every name, now and later.
        Content(ContentDigest),
    }

    /// Revokes at once everything from one publisher, or with one content digest.
    pub struct Sweep {
        pub target: SweepTarget,
        pub reason: String,
        /// Lists what it would hit, and changes nothing.
        #[serde(default)]
        pub dry_run: bool,
    }

    /// A version that a sweep revokes, or rejects if it is held.
    pub struct Swept {
        pub name: SkillName,
        #[cfg_attr(feature = "openapi", schema(value_type = String))]
        pub version: Version,
        pub owner: Handle,
        /// Its state before the sweep.
        pub state: VersionState,
    }
}
