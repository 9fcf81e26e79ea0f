//! The leaves of a registry's append-only log.

use serde::{Deserialize, Serialize};

use crate::{Handle, Hash, SkillName, Tag, Version};

/// One entry of the log. Its JSON bytes are what is hashed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Leaf {
    /// The format's version.
    pub v: u32,
    /// Random, so that a public leaf hash can't confirm a guess about a private skill.
    pub salt: String,
    /// Epoch milliseconds.
    pub time: i64,
    #[serde(flatten)]
    pub event: Event,
}

/// A change of state that the log records.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
#[non_exhaustive]
pub enum Event {
    /// `statement` is the release envelope's [`statement_hash`](crate::Envelope::statement_hash).
    Release {
        name: SkillName,
        version: Version,
        statement: Hash,
    },
    /// A tag was moved, or removed if there is no version.
    Tag {
        name: SkillName,
        tag: Tag,
        version: Option<Version>,
    },
    Owner {
        name: SkillName,
        owner: Handle,
    },
    Visibility {
        name: SkillName,
        private: bool,
    },
}

impl Leaf {
    pub fn new(event: Event, time: i64, salt: [u8; 16]) -> Self {
        Self { v: 1, salt: hex::encode(salt), time, event }
    }

    /// The RFC 6962 hash of a leaf's bytes.
    pub fn hash(bytes: &[u8]) -> Hash {
        Hash::of([&[0], bytes].concat())
    }
}
