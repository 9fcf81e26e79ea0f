//! What a skill says about itself.

use serde::{Deserialize, Serialize};

/// The catalog fields of a `SKILL.md`, as its author wrote them. Permissions are in the [`Report`](crate::Report).
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Manifest {
    /// Its title, which need not be a valid skill name.
    pub name: Option<String>,
    /// Its version, which need not be SemVer.
    pub version: Option<String>,
    /// What it does and when to use it, with any secret redacted.
    pub description: Option<String>,
    /// The catalog category that it asks for.
    pub category: Option<String>,
    /// Words to find it by, at most 50.
    pub tags: Vec<String>,
    /// Who it says wrote it. Nothing verifies this.
    pub author: Option<String>,
    /// The group that it says it belongs to. This doesn't decide its owner.
    pub namespace: Option<String>,
    /// Its home page, not checked to be a URL.
    pub homepage: Option<String>,
    /// Its licence, as free text.
    pub license: Option<String>,
    /// The operating systems that it runs on. With none, any.
    pub os: Vec<String>,
}
