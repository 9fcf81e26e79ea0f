//! What the registry does. The API, the pages and the adapters call these, and each operation decides for itself who may
//! call it.

pub(crate) mod access;
pub(crate) mod accounts;
pub(crate) mod assign;
pub(crate) mod audit;
pub(crate) mod catalog;
pub(crate) mod client_packages;
pub(crate) mod fleet;
pub(crate) mod input;
pub(crate) mod log;
pub(crate) mod maintenance;
pub(crate) mod memory;
pub(crate) mod mirror;
pub(crate) mod publish;
pub(crate) mod rename;
pub(crate) mod review;
pub(crate) mod search;
pub(crate) mod sent_forms;
pub(crate) mod statements;
pub(crate) mod upstreams;
pub(crate) mod webhooks;
