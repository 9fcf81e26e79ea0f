//! Looks at installed skills: lists, verifies and audits them.

pub(crate) mod audit;
pub(crate) mod audit_scope;
pub(crate) mod examine;
pub(crate) mod find_installed;
pub(crate) mod forbidden;
pub(crate) mod names;
mod sbom;
pub(crate) mod status;
pub(crate) mod verify;
pub(crate) mod walk;
