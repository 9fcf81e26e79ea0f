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
