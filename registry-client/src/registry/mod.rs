//! One registry: its API, its log, what it offers, and the bundles and the cache that stand in for it.

pub(crate) mod bundle;
pub(crate) mod cache;
pub(crate) mod log;
mod log_hashes;
mod manage;
pub(crate) mod offer;
pub(crate) mod remote;
