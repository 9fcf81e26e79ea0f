//! What a skill says about itself.

use serde::{Deserialize, Serialize};

/// The catalog fields of a `SKILL.md`, as its author wrote them. Permissions are in the [`Report`](crate::Report).
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Manifest {
    pub name: Option<String>,
    pub version: Option<String>,
    pub description: Option<String>,
    pub category: Option<String>,
    pub tags: Vec<String>,
    pub author: Option<String>,
    pub namespace: Option<String>,
    pub homepage: Option<String>,
    pub license: Option<String>,
    pub os: Vec<String>,
}
