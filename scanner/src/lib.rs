//! Turns a folder, tar.gz or zip into a checked file tree with its manifest, permissions and findings, and writes the
//! canonical archive. Nothing here uses a network or a database.
//!
//! ```no_run
//! use registry_scanner::{Policy, Scan};
//!
//! let scan = Scan::path("skills/pdf-tools".as_ref(), &Policy::default(), true)?;
//! for finding in &scan.report().findings {
//!     println!("{} {} {}", finding.severity, finding.location(), finding.message);
//! }
//! let archive: Option<Vec<u8>> = scan.accept().ok().map(|skill| skill.pack());
//! # Ok::<(), registry_scanner::ReadError>(())
//! ```

mod cautions;
mod code;
mod content;
mod decode;
mod diff;
mod discover;
mod files;
mod findings;
mod manifest;
#[doc(hidden)]
mod naming;
mod policy;
mod read;
mod rules;
mod scan;
mod script_metadata;
mod signals;
mod suffixes;
mod targets;
mod tree;

pub use diff::{Change, DiffLine, FileDiff, cut_line, diff, diff_briefly};
pub use discover::{FoundSkill, Survey, find_skills};
pub use manifest::{Declared, ManifestError, instructions};
#[doc(hidden)]
pub use naming::Naming;
pub use policy::{Policy, PolicyError};
pub use read::ReadError;
pub use registry_protocol as protocol;
pub use rules::links::site_of;
pub use rules::{RULES_VERSION, Rule, is_straying, rules};
pub use scan::{CheckedSkill, Scan};
pub use script_metadata::ScriptMetadata;
pub use targets::files::sensitive_files;
pub use targets::hosts::mentioned_hosts;
pub use targets::secrets::is_secret;
pub use tree::{SkillFile, SkillTree};
