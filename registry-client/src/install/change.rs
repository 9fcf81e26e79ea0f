//! What a command did to one skill.

use std::path::PathBuf;

use registry_protocol::api::Deprecation;
use registry_protocol::{Escalation, SkillName, Version};
use serde::Serialize;

use crate::state::lockfile::Entry;

/// What happened to a skill's files.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Action {
    /// It was written where there was no other version of it.
    Installed,
    /// It replaced another version, which may have been higher or lower.
    Updated,
    /// No files had to be written.
    Unchanged,
    /// It was taken out of its folders.
    Removed,
    /// Taken over from another client.
    Adopted,
}

/// What an install, update, adoption or removal did to one skill.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// What happened to its files.
    pub action: Action,
    /// The version that it now has, or that was removed.
    pub version: Version,
    /// The other version that was on disk before, if there was one.
    pub previous: Option<Version>,
    /// The skill's folders that this applies to.
    pub paths: Vec<PathBuf>,
    /// False for a skill from git or a folder.
    pub signed: bool,
    /// What was approved in this step.
    pub granted: Vec<Escalation>,
    /// Where overwritten files were kept.
    pub backups: Vec<PathBuf>,
    /// What the user should know, such as that the version is yanked.
    pub warnings: Vec<String>,
    /// Present if the skill is deprecated or renamed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deprecation: Option<Deprecation>,
    /// The skills that need it, if it is there only for them.
    #[serde(rename = "requiredBy", skip_serializing_if = "Vec::is_empty")]
    pub required_by: Vec<SkillName>,
}

impl Change {
    pub(super) fn none(entry: &Entry, paths: Vec<PathBuf>) -> Self {
        Self {
            action: Action::Unchanged,
            signed: entry.source.log_name().is_some(),
            version: entry.version.clone(),
            previous: None,
            paths,
            granted: Vec::new(),
            backups: Vec::new(),
            warnings: Vec::new(),
            deprecation: None,
            required_by: entry.required_by.iter().cloned().collect(),
        }
    }
}
