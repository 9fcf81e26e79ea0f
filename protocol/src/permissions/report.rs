//! What a scan found.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::unknown::Observed;
use crate::{CapabilityId, Hash, Permissions, SkillPath};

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
    /// How much it matters, after any policy and waiver.
    pub severity: Severity,
    /// Empty when the finding is about the whole skill. It may be a path that no skill can hold.
    pub path: String,
    /// The line in the file, from 1. Absent when it is not about one line.
    pub line: Option<u32>,
    /// The text that matched, shortened, with secrets redacted.
    pub excerpt: Option<String>,
    /// What was found, for people.
    pub message: String,
    /// What the author can do about it.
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
    /// The kinds in [`Report::observed`]. There will be no others: a later kind goes in [`Report::capabilities`].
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
    /// What sort of thing the code does.
    pub kind: CapabilityKind,
    /// The host, the secret's name or the kind of file. Starting programs and reading every variable have fixed words.
    pub value: String,
}

/// A capability, and the first place where it was seen.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Observation {
    /// What the code does.
    #[serde(flatten)]
    pub capability: Capability,
    /// The file, or `archive.zip!/inner` for a file in an archive.
    pub path: String,
    /// The line in that file, from 1.
    pub line: u32,
    /// Whether the manifest declares it, or the operator's policy allows the host.
    pub declared: bool,
}

impl Observation {
    /// `path:line`.
    pub fn location(&self) -> String {
        location(&self.path, Some(self.line))
    }
}

/// What a skill may do, what its code was seen to do, and what the rules found in it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase", from = "Stored")]
#[non_exhaustive]
pub struct Report {
    /// The version of the built-in rule set. It rises whenever the same files could give another report.
    pub rules_version: u32,
    /// What its manifests declare.
    pub permissions: Permissions,
    /// What its code was seen to do, declared or not.
    pub observed: Vec<Observation>,
    /// Capabilities of the kinds that `permissions` and `observed` have no place for.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub capabilities: BTreeSet<CapabilityId>,
    /// Where each of `capabilities` was first seen, as `path:line`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub places: BTreeMap<String, String>,
    /// The hash of each script.
    pub scripts: BTreeMap<SkillPath, Hash>,
    /// The kinds of capability that were seen in each script that has any.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub script_uses: BTreeMap<SkillPath, BTreeSet<String>>,
    /// The hash of each file that a hook, a server or an inline command may run. A change to one needs approval.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub autorun_files: BTreeMap<SkillPath, Hash>,
    /// Worst first.
    pub findings: Vec<Finding>,
}

/// A report as any release may have written it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    rules_version: u32,
    permissions: Permissions,
    observed: Observed<Observation>,
    #[serde(default)]
    capabilities: BTreeSet<CapabilityId>,
    #[serde(default)]
    places: BTreeMap<String, String>,
    scripts: BTreeMap<SkillPath, Hash>,
    #[serde(default)]
    script_uses: BTreeMap<SkillPath, BTreeSet<String>>,
    #[serde(default)]
    autorun_files: BTreeMap<SkillPath, Hash>,
    findings: Vec<Finding>,
}

impl From<Stored> for Report {
    fn from(stored: Stored) -> Self {
        let Stored {
            rules_version,
            permissions,
            observed,
            capabilities,
            places,
            scripts,
            script_uses,
            autorun_files,
            findings,
        } = stored;
        let (observed, capabilities) = (observed.known, &capabilities | &observed.unknown);
        Self {
            rules_version,
            permissions,
            observed,
            capabilities,
            places,
            scripts,
            script_uses,
            autorun_files,
            findings,
        }
    }
}

impl Report {
    /// Its `capabilities`, and the permissions of kinds that this release doesn't know.
    pub fn later_capabilities(&self) -> BTreeSet<CapabilityId> {
        &self.capabilities | &self.permissions.unknown_capabilities()
    }

    /// The skills that it needs, each with its range.
    pub fn needed_skills(&self) -> Vec<(crate::SkillName, crate::Selector)> {
        self.capabilities.iter().filter_map(CapabilityId::needed_skill).collect()
    }

    /// The highest severity of its findings. None if it has none.
    pub fn worst(&self) -> Option<Severity> {
        self.findings.iter().map(|finding| finding.severity).max()
    }

    /// Whether a finding is at `block`, so that the skill can't be published or installed.
    pub fn is_blocked(&self) -> bool {
        self.worst() == Some(Severity::Block)
    }
}
