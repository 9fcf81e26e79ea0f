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

mod agents;
mod blocked;
mod check;
mod client;
#[doc(hidden)]
mod doctor;
mod error;
mod home;
#[doc(hidden)]
mod hooks;
mod install;
mod net;
mod registry;
mod settings;
#[doc(hidden)]
mod setup;
mod sources;
mod state;
#[doc(hidden)]
mod sync;

pub use agents::Agent;
pub use check::audit::{Audited, Standing};
pub use check::audit_scope::{AuditOptions, AuditReport, AuditScope, audit};
pub use check::examine::{Condition, Examined, Lineage};
pub use check::status::{Listed, Outdated};
pub use check::verify::Verified;
pub use client::Client;
pub use client::author::ci_token;
pub use client::mirror::{BundleSummary, Bundled};
pub use client::trust::Trusted;
pub use error::{Error, ErrorKind, Result};
pub use install::change::{Action, Change};
pub use install::gate::Question;
pub use install::plan::Plan;
pub use install::request::{InstallOptions, Request};
pub use install::unsigned::Unsigned;
pub use net::address::RegistryUrl;
pub use net::connection::Connection;
pub use registry::log::Replayed;
pub use registry::remote::Remote;
pub use registry_protocol as protocol;
pub use registry_scanner as scanner;
pub use settings::config::config_schemas;
pub use settings::options::Options;
pub use sources::{Outside, OutsideKind, OutsideOptions, OutsideSkill};
pub use state::inspect::{Difference, DifferenceKind};
pub use state::runtime::DenyList;
pub use state::{Outcome, Project};

#[doc(hidden)]
pub use self::{
    agents::Hooked,
    blocked::patiently,
    doctor::Check,
    hooks::{Answer, HookCall, Host},
    settings::policy::{PolicyInForce, TrialPolicy, check_policy},
    setup::{Edit, SetupOptions, SetupPlan},
    sources::upstream::{follow_upstream, upstream_address},
    sync::{
        Cause, Pending, Reporting, SetAside, SyncOptions, SyncReport, Synced, last_report, put_back_enabled, sync,
        watch_lock,
    },
};
