//! What the user, the machine and the caller have configured.

pub(crate) mod config;
mod deny;
mod glob;
pub(crate) mod options;
pub(crate) mod policy;
