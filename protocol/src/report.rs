//! What a scan found.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Hash, Permissions, SkillPath};

word_enum!(
    /// How much a finding matters, from least to most. The server stores their positions.
    Severity, "severity" {
        /// Shown.
        Note = "note",
        /// Published and listed for review. A new one needs the user's approval.
        Warn = "warn",
        /// Held for review. A new one needs the user's approval.
        High = "high",
        /// Rejected.
        Block = "block",
    }
);

/// One thing that a rule found. It may gain fields, as a reply may.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Finding {
    /// The rule's stable id.
    pub rule: String,
    pub severity: Severity,
    /// Empty when the finding is about the whole skill. It may be a path that no skill can hold.
    pub path: String,
    pub line: Option<u32>,
    /// The text that matched, shortened, with secrets redacted.
    pub excerpt: Option<String>,
    pub message: String,
    pub remedy: String,
    /// Equal for two findings with one rule, path and matched text, wherever the line has moved.
    pub fingerprint: Hash,
}

fn location(path: &str, line: Option<u32>) -> String {
    line.map_or_else(|| path.to_owned(), |line| format!("{path}:{line}"))
}

impl Finding {
    /// `path:line`, or as much of it as is known.
    pub fn location(&self) -> String {
        location(&self.path, self.line)
    }
}

word_enum!(
    #[non_exhaustive]
    CapabilityKind, "capability" {
        /// Reaches a host over the network.
        Host = "host",
        /// Reads a secret from the environment.
        Secret = "secret",
        /// Uses a sensitive file, such as an SSH key.
        File = "file",
        /// Starts other programs.
        Process = "process",
    }
);

/// Something that a skill's code does, whether or not the skill declares it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Capability {
    pub kind: CapabilityKind,
    pub value: String,
}

/// A capability, and the first place where it was seen.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Observation {
    #[serde(flatten)]
    pub capability: Capability,
    pub path: String,
    pub line: u32,
    /// Whether the manifest declares it, or the operator's policy allows the host.
    pub declared: bool,
}

impl Observation {
    pub fn location(&self) -> String {
        location(&self.path, Some(self.line))
    }
}

/// What a skill may do, what its code was seen to do, and what the rules found in it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Report {
    /// The version of the built-in rule set. It rises whenever the same files could give another report.
    pub rules_version: u32,
    pub permissions: Permissions,
    pub observed: Vec<Observation>,
    /// The hash of each script.
    pub scripts: BTreeMap<SkillPath, Hash>,
    /// Worst first.
    pub findings: Vec<Finding>,
}

impl Report {
    pub fn worst(&self) -> Option<Severity> {
        self.findings.iter().map(|finding| finding.severity).max()
    }

    pub fn is_blocked(&self) -> bool {
        self.worst() == Some(Severity::Block)
    }
}
