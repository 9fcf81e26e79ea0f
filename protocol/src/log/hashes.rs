//! Every leaf hash of a log, by which a reader checks an older head with nobody to ask.

use super::{Head, Replay};
use crate::Hash;

/// The first line of the stored form, which has its format version.
const HEADER: &[u8] = b"skill-log-hashes-v1\n";

/// The hashes of a log's first leaves, in order. They prove nothing until they are found to lead to a signed head.
#[derive(Debug, Clone, Default)]
pub struct LeafHashes(Vec<Hash>);

impl LeafHashes {
    /// Reads what [`to_bytes`](Self::to_bytes) wrote. Anything else holds no hashes.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let (hashes, _) = bytes.strip_prefix(HEADER).unwrap_or_default().as_chunks::<32>();
        Self(hashes.iter().copied().map(Hash::from_bytes).collect())
    }

    /// A line with the format's name and version, then 32 bytes for each leaf.
    pub fn to_bytes(&self) -> Vec<u8> {
        HEADER.iter().chain(self.0.iter().flat_map(Hash::as_bytes)).copied().collect()
    }

    /// How many hashes a stored form of this length holds.
    pub fn count_in(length: u64) -> u64 {
        length.saturating_sub(HEADER.len() as u64) / 32
    }

    /// How many it has.
    pub fn count(&self) -> u64 {
        self.0.len() as u64
    }

    /// Puts `hashes` at the index `first`, in place of all from there on. Nothing is added after a gap.
    pub fn put(&mut self, first: u64, hashes: &[Hash]) {
        if first <= self.count() {
            self.0.truncate(first as usize);
            self.0.extend(hashes);
        }
    }

    /// Whether `head` was signed over the first of these. Two heads that pass are of one history.
    pub fn lead_to(&self, head: &Head) -> bool {
        let mut replay = Replay::default();
        for hash in self.0.iter().take(head.size.try_into().unwrap_or(usize::MAX)) {
            replay.push(*hash);
        }
        replay.matches(head)
    }
}
