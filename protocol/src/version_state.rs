//! The states that a version goes through.

word_enum!(
    /// Where a version stands, from its upload to its withdrawal.
    #[non_exhaustive]
    VersionState, "state" {
        /// Waits for review, unsigned.
        Held = "held",
        /// Signed, and offered to ranges and tags.
        Published = "published",
        /// A reviewer turned it down.
        Rejected = "rejected",
        /// Skipped by ranges and tags, but still installed from a lockfile or by its number.
        Yanked = "yanked",
        /// Never installed.
        Revoked = "revoked",
    }
);

impl VersionState {
    /// Whether the version was ever signed.
    pub fn is_released(self) -> bool {
        !matches!(self, Self::Held | Self::Rejected)
    }
}

/// Why a version was yanked or revoked.
#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Withdrawal {
    /// The words of whoever withdrew it.
    pub reason: String,
    /// When, in epoch milliseconds.
    pub at: i64,
}

/// Why a skill should no longer be used, and what to use in its place. Its versions can still be installed.
#[derive(Debug, Clone, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Deprecation {
    /// Its owner's words.
    pub reason: String,
    /// The skill to use instead.
    pub successor: Option<crate::SkillName>,
    /// Whether the successor is this very skill, under its new name.
    pub renamed: bool,
}

impl Deprecation {
    /// A sentence about the skill of this name, with no full stop.
    pub fn in_words(&self, name: &crate::SkillName) -> String {
        match &self.successor {
            Some(successor) if self.renamed => format!("`{name}` has been renamed to `{successor}`"),
            Some(successor) => format!("`{name}` is deprecated in favour of `{successor}`: {}", self.reason),
            None => format!("`{name}` is deprecated: {}", self.reason),
        }
    }
}
