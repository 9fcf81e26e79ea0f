//! Installs, updates and removes skills. Every skill, from every source, takes the same path:
//!
//! 1. `request` turns what was asked for into a `job` for each skill.
//! 2. `resolve` asks the registries, and `fetch` downloads, verifies and scans each release. `unsigned` does that for git
//!    and folders.
//! 3. `admit` compares it with the project, and `gate` says what needs approval. The result is a [`plan::Plan`].
//! 4. `apply` writes what was approved, and then the lockfile.

mod admit;
mod adopt;
mod apply;
pub(crate) mod change;
mod dependencies;
mod fetch;
pub(crate) mod gate;
mod job;
mod new_origin;
mod parallel;
pub(crate) mod plan;
mod remove;
pub(crate) mod request;
mod resolve;
pub(crate) mod unsigned;
