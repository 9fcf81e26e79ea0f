//! What a skill can do: what it declares, what a scan finds, and how that compares with what was approved.

mod capability;
mod escalation;
mod grant;
mod report;
mod tool;
pub(crate) mod unknown;
mod wallet;
mod wallet_power;

use std::collections::BTreeSet;

pub use capability::CapabilityId;
pub use escalation::Escalation;
pub use grant::Grant;
pub use report::{Capability, CapabilityKind, Finding, Observation, Report, Severity};
use serde::{Deserialize, Serialize};
pub use tool::ToolPattern;
pub use wallet::{Amount, WalletActions};
pub use wallet_power::WalletPower;

use self::unknown::{UnknownFields, capabilities_of};

/// The union of what a skill's manifests declare, in every dialect.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Permissions {
    /// The agent's tools that it may use without asking.
    pub tool_access: BTreeSet<ToolPattern>,
    /// What it asks to do with a wallet. Absent if it asks for nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wallet_actions: Option<WalletActions>,
    /// Environment variables and named secrets.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub secrets: BTreeSet<String>,
    /// Keys of the agent's configuration.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub config: BTreeSet<String>,
    /// The programs that it needs on the machine.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub programs: BTreeSet<String>,
    /// Each step's kind, package, source and command, without its label.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub install_steps: BTreeSet<String>,
    /// What runs without being asked for: hooks, inline commands, MCP servers and `always`.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub autorun: BTreeSet<String>,
    /// The names that agents will know the skill by.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub names: BTreeSet<String>,
    /// The entries of the user's configuration that it selects, and so whose secrets it is given.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub skill_keys: BTreeSet<String>,
    #[serde(flatten)]
    #[cfg_attr(feature = "openapi", schema(ignore))]
    unknown: UnknownFields,
}

impl Permissions {
    pub(crate) fn unknown_capabilities(&self) -> BTreeSet<CapabilityId> {
        self.unknown.iter().flat_map(|(kind, value)| capabilities_of(kind, value)).collect()
    }
}
