//! Reading the log.

use super::{bodies, queries};
use crate::Hash;

queries! {
    /// What the reader has seen already.
    #[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
    pub struct HeadQuery {
        /// The size to prove consistency with.
        pub since: u64,
        /// The hash of a revocation list that need not be sent again.
        pub revocations: Option<Hash>,
        /// Asks for the leaf hashes from this index on.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub hashes_from: Option<u64>,
    }

    /// Asks for consecutive entries of the log.
    pub struct LeavesQuery {
        /// The index of the first leaf. At most 1,000 are sent.
        pub start: u64,
        /// Says that the reader accepts leaves of kinds that it doesn't know. Otherwise those come as hashes alone.
        pub later_kinds: bool,
    }
}

bodies! {
    /// One entry of the log.
    pub struct LogEntry {
        /// The leaf's RFC 6962 hash, which everybody may see.
        pub hash: Hash,
        /// The leaf's JSON, unless it is about a skill that the reader may not see.
        pub leaf: Option<String>,
    }
}
