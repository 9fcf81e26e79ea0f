//! Looks at installed skills: lists, verifies and audits them.

pub(crate) mod audit;
pub(crate) mod audit_scope;
pub(crate) mod examine;
mod find_installed;
pub(crate) mod status;
pub(crate) mod verify;
mod walk;
