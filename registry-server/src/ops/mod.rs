//! What the registry does. Every face calls these, and each decides for itself who may call it.

pub(crate) mod access;
pub(crate) mod audit;
pub(crate) mod catalog;
mod confusable;
pub(crate) mod downloads;
mod listing;
mod log;
pub(crate) mod logins;
pub(crate) mod oidc;
pub(crate) mod ownership;
pub(crate) mod publish;
pub(crate) mod queue;
mod release;
pub(crate) mod rescan;
pub(crate) mod resolve;
pub(crate) mod review;
pub(crate) mod search;
pub(crate) mod sessions;
pub(crate) mod tags;
pub(crate) mod teams;
pub(crate) mod tokens;
mod triage;
mod typed;
pub(crate) mod users;
pub(crate) mod waivers;
mod words;
