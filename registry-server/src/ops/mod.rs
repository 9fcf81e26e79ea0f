//! What the registry does. Every face calls these, and each decides for itself who may call it.

pub(crate) mod access;
pub(crate) mod catalog;
pub(crate) mod downloads;
mod listing;
mod log;
pub(crate) mod publish;
mod release;
pub(crate) mod resolve;
pub(crate) mod search;
pub(crate) mod tags;
pub(crate) mod tokens;
mod words;
