//! What a command did to one skill.

use std::path::PathBuf;

use registry_protocol::{Escalation, Version};
use serde::Serialize;

use crate::state::lockfile::Entry;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Action {
    Installed,
    Updated,
    Unchanged,
    Removed,
    /// Taken over from another client.
    Adopted,
}

/// What an install, update, adoption or removal did to one skill.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Change {
    pub action: Action,
    pub version: Version,
    pub previous: Option<Version>,
    pub paths: Vec<PathBuf>,
    /// False for a skill from git or a folder.
    pub signed: bool,
    /// What was approved in this step.
    pub granted: Vec<Escalation>,
    /// Where overwritten files were kept.
    pub backups: Vec<PathBuf>,
    /// What the user should know, such as that the version is yanked.
    pub warnings: Vec<String>,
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
        }
    }
}
