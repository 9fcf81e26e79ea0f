//! A bundle carries part of a registry to where the registry can't be reached.
//!
//! It is a tar file, written and read in one pass: the [`Header`], the log's leaf hashes, perhaps the catalog, each
//! skill's [`Leaves`] and releases, and a checksum. The checksum only finds damage. Trust comes from the pinned key.

mod frames;
mod read;
mod write;

pub use read::{Carried, Item, Reader, Unopened};
use serde::{Deserialize, Serialize};
pub use write::Writer;

use crate::{Disclosure, Envelope, Handle, Inclusion, LogView, SkillName, VerifyError};

const FORMAT: u32 = 1;
const HEADER: &str = "bundle.json";

/// The first part of a bundle. Only `log`, and `statements` through it, are signed.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Header {
    /// The log's head, key rotations and revocation list at the time of the export.
    pub log: LogView,
    /// The index of the first leaf hash. Above 0 only for a following mirror, which has the earlier ones.
    pub first_hash: u64,
    /// Whether it lists every skill that its exporter could read.
    pub has_catalog: bool,
    /// The log sizes between which it has every change that its exporter could read.
    pub span: Option<(u64, u64)>,
    /// From a mirror: the size up to which it has every change itself. Its head can be ahead of that.
    pub whole_to: Option<u64>,
    /// Whether the registry shows nothing to those who are not signed in.
    pub requires_sign_in: bool,
    /// The policy, and unless skills are chosen, the assignments and collections that its exporter could read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub statements: Option<Disclosure>,
}

/// One line of the catalog, by which a mirror tells what it lacks and what it may no longer show.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Listing {
    /// The skill's name.
    pub name: SkillName,
    /// The user or team that it belongs to.
    pub owner: Handle,
    /// Whether it is private at the exporting registry.
    pub private: bool,
    /// How many of the log's leaves are about it.
    pub leaves: u64,
    /// How many of those are releases.
    pub releases: u64,
}

/// Some of one skill's leaves, in order, or with no name, some of those that everybody may read.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Leaves {
    /// The skill that every leaf is about. None for leaves about no skill, such as bans and rotations.
    pub name: Option<SkillName>,
    /// Whether the exporter says that the skill is private. It is not signed.
    pub private: bool,
    /// Each leaf with its proof, by rising index.
    pub leaves: Vec<Inclusion>,
}

#[derive(Serialize, Deserialize)]
struct ReleaseRecord {
    /// Of its leaf.
    index: u64,
    /// It may have come from the folder that the skill was published from, and so not be in the archive.
    category: Option<String>,
    release: Envelope,
}

/// Why a bundle can't be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BundleError {
    /// The source could not be read.
    #[error("can't read the bundle: {0}")]
    Io(std::io::Error),
    /// It doesn't start with a bundle's header.
    #[error("this is not a bundle, or its start is damaged")]
    NotABundle,
    /// It has this format version, which this release can't read.
    #[error("the bundle has format version {0}, and this release reads version {FORMAT}")]
    Version(u32),
    /// It ends early, after this many bytes.
    #[error("the bundle is cut short, after {0} bytes")]
    Truncated(u64),
    /// A part is malformed or out of place, or the checksum is wrong. The text says which.
    #[error("the bundle is damaged: {0}")]
    Damaged(String),
    /// Its head names another log than the pinned key does.
    #[error("the bundle is from the registry `{}`, not from `{pinned}`", crate::visible(.named))]
    OtherRegistry {
        /// The log name in the bundle, unverified and cut to 100 characters.
        named: String,
        /// The pinned key's log name.
        pinned: String,
    },
    /// A signature, proof or digest in it is wrong.
    #[error("the bundle is not to be trusted: {what}: {cause}")]
    Unverified {
        /// The part that failed, in words.
        what: String,
        /// The check that it failed.
        cause: VerifyError,
    },
}

impl BundleError {
    /// The next step.
    pub fn hint(&self) -> &'static str {
        match self {
            Self::Io(_) | Self::NotABundle => "give the file that `registry mirror export` wrote, as it wrote it",
            Self::Version(_) => "upgrade this program; if the file is from no newer release, it is damaged",
            Self::Truncated(_) | Self::Damaged(_) => "copy it again, or export it anew",
            Self::OtherRegistry { .. } => {
                "export it from the registry whose key is pinned, which on a mirror is --mirror-key"
            }
            Self::Unverified { cause: VerifyError::RetiredKey, .. } => "it is from before a new key; export it anew",
            Self::Unverified {
                cause: cause @ (VerifyError::Statement(_) | VerifyError::Leaf(_) | VerifyError::Unproven { .. }),
                ..
            } => cause.hint(),
            Self::Unverified { .. } => {
                "it was damaged or tampered with; export it anew, and tell the operator if that fails too"
            }
        }
    }
}
