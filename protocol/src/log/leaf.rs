//! The entries of the log.

use serde::{Deserialize, Serialize};

use super::{Head, Revocation};
use crate::permissions::unknown::UnknownFields;
use crate::version_state::Deprecation;
use crate::{ContentDigest, Handle, Hash, RegistryKey, Signer, SkillName, Tag, VerifyError, Version};

/// One entry of the log. Its JSON bytes are what is hashed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Leaf {
    /// The format's version.
    v: u32,
    /// Random, so that a public leaf hash can't confirm a guess about a private skill.
    salt: String,
    /// Epoch milliseconds.
    pub time: i64,
    /// What happened.
    #[serde(flatten)]
    pub event: Event,
}

/// A change of state that the log records.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
#[non_exhaustive]
pub enum Event {
    /// A version was signed and published.
    Release {
        /// The skill.
        name: SkillName,
        /// The new version.
        version: Version,
        /// The release envelope's [`statement_hash`](crate::Envelope::statement_hash).
        statement: Hash,
    },
    /// A tag was set, moved or removed.
    Tag {
        /// The skill.
        name: SkillName,
        /// The tag, such as `latest`.
        tag: Tag,
        /// Where it now points. None if it was removed.
        version: Option<Version>,
    },
    /// A skill was transferred.
    Owner {
        /// The skill.
        name: SkillName,
        /// The user or team that now owns it.
        owner: Handle,
    },
    /// A skill was made private or public.
    Visibility {
        /// The skill.
        name: SkillName,
        /// Whether it is now private.
        private: bool,
    },
    /// A version was yanked, or with no reason, put back.
    Yank {
        /// The skill.
        name: SkillName,
        /// The version that was yanked or put back.
        version: Version,
        /// Why it was yanked. None if the yank was undone.
        reason: Option<String>,
    },
    /// A version was revoked, which can't be undone.
    Revoke {
        /// The skill.
        name: SkillName,
        /// The revoked version.
        version: Version,
        /// The index of the release's own leaf.
        release: u64,
        /// The release envelope's [`statement_hash`](crate::Envelope::statement_hash).
        statement: Hash,
        /// Why it was revoked.
        reason: String,
    },
    /// Content was revoked under every name.
    Ban {
        /// The digest of the banned files.
        content: ContentDigest,
    },
    /// The signing key was replaced, for every later leaf.
    Rotate {
        /// The retired key.
        from: Box<RegistryKey>,
        /// The new key.
        to: Box<RegistryKey>,
        /// The signature by `from` of this leaf's index and `to`, in base64.
        signature: String,
    },
    /// A skill was deprecated or renamed, or a deprecation was undone.
    Deprecation {
        /// The skill.
        name: SkillName,
        /// None if it was undone.
        notice: Option<Deprecation>,
    },
    /// A kind from a later release. It changes nothing that this release knows of.
    #[serde(untagged)]
    Unknown(UnknownEvent),
}

/// The kinds of leaf that release 0.1.0 reads, and so that every reader does.
const FIRST_KINDS: [&str; 8] = ["release", "tag", "owner", "visibility", "yank", "revoke", "ban", "rotate"];

/// The fields of a leaf of an unknown kind.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct UnknownEvent {
    #[serde(deserialize_with = "unknown_kind")]
    kind: String,
    /// In every kind, it says whose readers may see the leaf.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    name: Option<SkillName>,
    #[serde(flatten)]
    fields: UnknownFields,
}

/// A malformed revocation must be an error, and not pass for something new.
fn unknown_kind<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let kind = String::deserialize(deserializer)?;
    if FIRST_KINDS.contains(&kind.as_str()) { Err(serde::de::Error::custom("its fields are wrong")) } else { Ok(kind) }
}

/// What a retiring key signs. The index fixes which releases stay its own.
pub(super) fn rotation_text(index: u64, to: &RegistryKey) -> String {
    format!("skill-registry-rotation-v1\n{index}\n{to}\n")
}

impl Event {
    /// The rotation that is to be the leaf at `index`.
    pub fn rotation(from: &Signer, to: &RegistryKey, index: u64) -> Self {
        let signature = from.sign_text(&rotation_text(index, to));
        Self::Rotate { from: from.key().clone().into(), to: to.clone().into(), signature }
    }

    /// The skill whose readers may see the leaf. With none, everybody may.
    pub fn skill(&self) -> Option<&SkillName> {
        match self {
            Self::Release { name, .. }
            | Self::Tag { name, .. }
            | Self::Owner { name, .. }
            | Self::Visibility { name, .. }
            | Self::Yank { name, .. }
            | Self::Deprecation { name, .. }
            | Self::Revoke { name, .. } => Some(name),
            Self::Unknown(event) => event.name.as_ref(),
            Self::Ban { .. } | Self::Rotate { .. } => None,
        }
    }

    /// Whether its kind came after release 0.1.0, which refuses it. Its text goes only to a reader that asks for such
    /// leaves, and the others know it by its hash.
    pub fn is_later_kind(&self) -> bool {
        !matches!(
            self,
            Self::Release { .. }
                | Self::Tag { .. }
                | Self::Owner { .. }
                | Self::Visibility { .. }
                | Self::Yank { .. }
                | Self::Revoke { .. }
                | Self::Ban { .. }
                | Self::Rotate { .. }
        )
    }

    /// The line that it adds to the revocation list.
    pub fn revocation(&self) -> Option<Revocation> {
        match self {
            Self::Revoke { release, statement, .. } => {
                Some(Revocation::Release { index: *release, statement: *statement })
            }
            Self::Ban { content } => Some(Revocation::Content(*content)),
            _ => None,
        }
    }
}

/// A leaf, and the RFC 6962 audit path from it to a head.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Inclusion {
    /// The leaf's position in the log, from 0.
    pub index: u64,
    /// The leaf's JSON, exactly as it was hashed.
    pub leaf: String,
    /// The sibling hashes on the way from the leaf to the root.
    pub proof: Vec<Hash>,
}

impl Inclusion {
    pub(crate) fn is_under(&self, head: &Head) -> bool {
        super::tree::includes(head, self.index, Leaf::hash(self.leaf.as_bytes()), &self.proof)
    }
}

impl Leaf {
    /// A leaf in the current format. `time` is in epoch milliseconds, and `salt` must be random.
    pub fn new(event: Event, time: i64, salt: [u8; 16]) -> Self {
        Self { v: 1, salt: hex::encode(salt), time, event }
    }

    /// Reads a leaf's JSON, and refuses another format version. It doesn't check that the leaf is in any log.
    pub fn parse(json: &str) -> Result<Self, VerifyError> {
        #[derive(Deserialize)]
        struct Header {
            v: u32,
        }
        let unreadable = |error: serde_json::Error| VerifyError::Leaf(error.to_string());
        match serde_json::from_str(json).map_err(unreadable)? {
            Header { v: 1 } => serde_json::from_str(json).map_err(unreadable),
            Header { v } => Err(VerifyError::Leaf(format!("its format version is {v}"))),
        }
    }

    /// The RFC 6962 hash of a leaf's bytes.
    pub fn hash(bytes: &[u8]) -> Hash {
        Hash::of([&[0], bytes].concat())
    }
}
