//! The vocabulary that a skill registry and its clients share. Nothing here opens a file or a connection.
//!
//! Values such as [`SkillName`], [`SkillPath`] and [`Integrity`] can only be made by parsing, so they never hold a
//! bad value. A [`VerifiedArchive`] can only be made by checking a signature and a digest.
//!
//! ```
//! use registry_protocol::ToolPattern;
//!
//! let approved: ToolPattern = "Bash(git:*)".parse()?;
//! assert!(approved.covers(&"Bash(git status:*)".parse()?));
//! assert!(!approved.covers(&"Bash(gitleaks:*)".parse()?));
//! # Ok::<(), registry_protocol::InvalidValue>(())
//! ```

#[macro_use]
mod macros;

pub mod api;
mod attribution;
pub mod bundle;
mod digest;
mod envelope;
mod key;
mod limits;
mod log;
mod manifest;
mod name;
mod path;
mod permissions;
mod release;
#[doc(hidden)]
pub mod sbom;
mod statements;
mod text;
mod version;
mod version_state;

pub use attribution::{Attribution, AuthorSignature, Import, Provenance};
pub use digest::{ContentDigest, FileEntry, Hash, Integrity};
pub use envelope::Envelope;
pub use key::{RegistryKey, Signer};
pub use limits::Limits;
pub use log::{
    Event, Head, History, Inclusion, Leaf, LeafHashes, LogState, LogView, Replay, Revocation, Revocations, Tree,
    UnknownEvent,
};
pub use manifest::Manifest;
pub use name::{Handle, NamePattern, SkillName, Tag};
pub use path::SkillPath;
pub use permissions::{
    Amount, Capability, CapabilityId, CapabilityKind, Escalation, Finding, Grant, Observation, Permissions, Report,
    Severity, ToolPattern, WalletActions, WalletPower,
};
pub use release::{Release, Review, VerifiedArchive, VerifiedRelease, VerifyError};
pub use semver::Version;
pub use statements::{Audience, CentralApproval, Disclosure};
#[doc(hidden)]
pub use statements::{Revision, SignedMember, Statement, VerifiedStatements};
pub use text::{InvalidValue, is_hidden, visible};
#[doc(hidden)]
pub use version::VersionFacts as Rival;
pub use version::{Selector, SkillSpec, VersionFacts, complete_version};
