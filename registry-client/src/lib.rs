//! Installs and updates skills from registries that the user trusts. It never prints or prompts.
//!
//! Calls block. From async code, make them on a thread that may block, as with `tokio::task::spawn_blocking`.
//!
//! ```no_run
//! use registry_client::{Client, InstallOptions, Options, Question};
//!
//! let client = Client::open(Options::from_env()?)?;
//! let mut project = client.project(".".as_ref())?;
//! // Accept what a new skill asks for, and never let an update gain anything.
//! let mut approve = |question: &Question| !question.is_escalation;
//! for outcome in project.install(&["pdf-tools@^1".parse()?], &InstallOptions::default(), &mut approve) {
//!     println!("{} {}", outcome.name, outcome.result?.version);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod address;
mod agents;
mod author;
mod bundle;
mod cache;
mod client;
mod config;
mod deny;
mod error;
mod git;
mod glob;
mod home;
mod http;
mod log;
mod log_hashes;
mod manage;
mod mirror;
mod offer;
mod options;
mod outside;
mod project;
mod remote;
mod restrictions;
mod revoked;
mod trust;

pub use address::RegistryUrl;
pub use agents::Agent;
pub use author::ci_token;
pub use client::Client;
pub use config::config_schemas;
pub use error::{Error, ErrorKind, Result};
pub use log::Replayed;
pub use mirror::{BundleSummary, Bundled};
pub use options::Options;
pub use outside::{Outside, OutsideKind, OutsideOptions, OutsideSkill};
pub use project::{
    Action, AuditOptions, AuditReport, AuditScope, Audited, Change, Condition, Difference, DifferenceKind, Examined,
    InstallOptions, Listed, Outcome, Outdated, Project, Question, Standing, Unsigned, Verified, audit,
};
pub use registry_protocol as protocol;
pub use registry_scanner as scanner;
pub use remote::Remote;
pub use trust::{Connection, Trusted};
