//! Installs, updates and removes skills.

mod adopt;
mod apply;
pub(crate) mod change;
mod fetch;
pub(crate) mod gate;
mod job;
mod new_origin;
mod parallel;
mod plan;
mod remove;
pub(crate) mod request;
pub(crate) mod unsigned;
