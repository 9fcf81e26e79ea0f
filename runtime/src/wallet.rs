//! Decides whether a skill may use a wallet. Nothing here touches one.

use registry_client::RegistryUrl;
use registry_protocol::{Amount, SkillName};
use serde::{Deserialize, Serialize};

use crate::settings::Settings;
use crate::{Blocked, Condition, Error, Result, Runtime, Skill};

const ROLE: &str = "agent";
/// These move funds, now or later.
const SPENDING: [&str; 5] = ["prepare", "send", "swap", "schedule_plan", "limit_order"];
const TRADING: [&str; 3] = ["swap", "schedule_plan", "limit_order"];
const READING: [&str; 4] = ["plan", "quote", "limit_cancel", "limit_history"];

/// All that one skill may do. What it doesn't list is denied, and so an unknown key is an error.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct WalletGrant {
    /// The actions that it may take, such as `quote` or `send`.
    pub actions: Vec<String>,
    /// The roles whose wallets it may use. Only `agent` can be granted.
    pub roles: Vec<String>,
    /// The wallets that it may name. If any is listed, every request must name one.
    pub wallet_ids: Vec<String>,
    /// The chains that it may name. If any is listed, every request must name one.
    pub chains: Vec<String>,
    /// The skill must be a release from one of these.
    pub registries: Vec<RegistryUrl>,
    /// The tokens that it may spend, by address.
    pub input_mints: Vec<String>,
    /// The tokens that it may receive, by address.
    pub output_mints: Vec<String>,
    /// The cap for each request, in base units. With none, no amount is allowed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_amount: Option<Amount>,
    /// The cap on slippage, in basis points. With none, no slippage is allowed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_slippage_bps: Option<u32>,
    /// Whether it may act with no person confirming.
    pub autonomous: bool,
    /// Whether it may act on a schedule.
    pub cron: bool,
}

/// One use of a wallet, to put to [`Runtime::authorize`].
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct WalletRequest {
    /// Such as `quote`, `send` or `swap`.
    pub action: String,
    /// The wallet's role. Any but `agent` is denied.
    pub role: String,
    /// The wallet. It is needed to spend, or if the grant lists any.
    pub wallet_id: Option<String>,
    /// The chain. It is needed to spend, or if the grant lists any.
    pub chain: Option<String>,
    /// The address of the token that is spent. It is needed to spend.
    pub input_mint: Option<String>,
    /// The address of the token that is received. It is needed to trade.
    pub output_mint: Option<String>,
    /// In base units. It is needed to spend.
    pub amount: Option<Amount>,
    /// In basis points. It is needed for a swap, and for any other trade if the grant caps it.
    pub slippage_bps: Option<u32>,
    /// No person confirms it.
    pub autonomous: bool,
    /// It comes from a schedule.
    pub cron: bool,
}

/// Why a request was denied. From `Role` on, it names the part that is beyond the grant.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Reason {
    /// The skill, the configuration or the grant can't be read.
    Unreadable,
    /// The skill's release or content is revoked.
    Revoked,
    /// The skill is disabled, or left out for this agent.
    Disabled,
    /// Its files differ from what was installed, or it has a `__pycache__`.
    Modified,
    /// It is not a registry's signed release.
    Unsigned,
    /// It claims to be from a registry that the user doesn't trust.
    RegistryNotAllowlisted,
    /// It is signed, but this user never installed it in this folder.
    NotInstalled,
    /// The configuration has no wallet grant for its name.
    NoGrant,
    /// It is from none of the grant's registries.
    RegistryNotGranted,
    /// The role is not `agent`, or is not granted.
    Role,
    /// The action is unknown, or is not granted.
    Action,
    /// The wallet is not granted, or is needed and not named.
    Wallet,
    /// The chain is not granted, or is needed and not named.
    Chain,
    /// The token to spend is not granted, or is needed and not named.
    InputMint,
    /// The token to receive is not granted, or is needed and not named.
    OutputMint,
    /// The amount is more than is granted, or is needed and not stated.
    Amount,
    /// The slippage is more than is granted, or is needed and not stated.
    Slippage,
    /// No person confirms the request, and the grant doesn't allow that.
    Autonomous,
    /// The request comes from a schedule, and the grant doesn't allow that.
    Cron,
}

/// A refusal from [`Runtime::authorize`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Denial {
    /// The first check that failed.
    pub reason: Reason,
    /// The same in words, for people.
    pub message: String,
}

impl std::fmt::Display for Denial {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Denial {}

fn require(holds: bool, reason: Reason, message: impl Into<String>) -> Result<(), Denial> {
    if holds { Ok(()) } else { Err(Denial { reason, message: message.into() }) }
}

/// A stated value must be listed, byte for byte. Leaving out one that the action needs gains nothing.
fn listed(
    reason: Reason,
    what: &str,
    granted: &[String],
    asked: &Option<String>,
    is_needed: bool,
) -> Result<(), Denial> {
    match asked {
        Some(value) => require(granted.contains(value), reason, format!("the {what} `{value}` is not in the grant")),
        None => require(!is_needed, reason, format!("the request names no {what}")),
    }
}

fn capped<T: Ord + std::fmt::Display>(
    reason: Reason,
    what: &str,
    cap: Option<T>,
    asked: Option<T>,
    is_needed: bool,
) -> Result<(), Denial> {
    match (asked, cap) {
        (Some(value), Some(cap)) => {
            require(value <= cap, reason, format!("the {what} {value} is above the granted {cap}"))
        }
        (Some(_), None) => require(false, reason, format!("the grant allows no {what}")),
        (None, _) => require(!is_needed, reason, format!("the request names no {what}")),
    }
}

impl WalletGrant {
    fn allows(&self, request: &WalletRequest) -> Result<(), Denial> {
        let WalletRequest { action, role, .. } = request;
        let [spends, trades, reads] =
            [&SPENDING[..], &TRADING, &READING].map(|actions| actions.contains(&action.as_str()));
        require(role == ROLE, Reason::Role, format!("a skill may use only the `{ROLE}` wallet, never `{role}`"))?;
        require(self.roles.contains(role), Reason::Role, format!("the role `{role}` is not in the grant"))?;
        let is_granted = self.actions.contains(action) && (spends || reads);
        require(is_granted, Reason::Action, format!("the action `{action}` is not in the grant"))?;
        listed(Reason::Wallet, "wallet", &self.wallet_ids, &request.wallet_id, !self.wallet_ids.is_empty() || spends)?;
        listed(Reason::Chain, "chain", &self.chains, &request.chain, !self.chains.is_empty() || spends)?;
        listed(Reason::InputMint, "input mint", &self.input_mints, &request.input_mint, spends)?;
        listed(Reason::OutputMint, "output mint", &self.output_mints, &request.output_mint, trades)?;
        capped(Reason::Amount, "amount", self.max_amount.as_ref(), request.amount.as_ref(), spends)?;
        let needs_slippage = action == "swap" || (trades && self.max_slippage_bps.is_some());
        capped(Reason::Slippage, "slippage", self.max_slippage_bps, request.slippage_bps, needs_slippage)?;
        require(
            self.autonomous || !request.autonomous,
            Reason::Autonomous,
            "the grant doesn't let it act without asking",
        )?;
        require(self.cron || !request.cron, Reason::Cron, "the grant doesn't let it act on a schedule")
    }

    fn check(&self) -> Result<()> {
        let known = [&SPENDING[..], &READING].concat();
        if let Some(action) = self.actions.iter().find(|action| !known.contains(&action.as_str())) {
            return Err(
                Error::failed(format!("`{action}` is not a wallet action")).hint(format!("use {}", known.join(", ")))
            );
        }
        if let Some(role) = self.roles.iter().find(|role| *role != ROLE) {
            return Err(Error::failed(format!("a skill may use only the `{ROLE}` wallet, never `{role}`")));
        }
        Ok(())
    }
}

/// By the skill's name alone, so a `skillKey` can't select another's.
fn grant_of(settings: &Settings, name: &str) -> Result<Option<WalletGrant>> {
    let Some(entry) = settings.skills.entries.get(name) else { return Ok(None) };
    serde_json::from_value(entry.config["walletActions"].clone()).map_err(|error| {
        Error::failed(format!("the wallet grant of `{name}` is not valid: {error}"))
            .hint("make it again with `registry wallet grant`")
    })
}

impl Runtime {
    /// Denies by default. The folder and the grant are read again for each call.
    pub fn authorize(&self, skill: &Skill, request: &WalletRequest) -> Result<(), Denial> {
        let unreadable = |error: Error| Denial { reason: Reason::Unreadable, message: error.message };
        let (skill, settings) = self.current(skill).map_err(unreadable)?;
        let (name, examined) = (&skill.name, &skill.examined);
        let reason = if skill.blocked == Some(Blocked::Revoked) { Reason::Revoked } else { Reason::Disabled };
        skill.check_usable().map_err(|error| Denial { reason, message: error.message })?;
        let cause = || skill.cause.clone().unwrap_or_else(|| format!("`{name}` is not as it was installed"));
        let is_elsewhere = examined.claimed_registry.is_some() && examined.registries.is_empty();
        require(!is_elsewhere, Reason::RegistryNotAllowlisted, cause())?;
        require(skill.source != Condition::Modified, Reason::Modified, cause())?;
        require(
            skill.source == Condition::Verified,
            Reason::Unsigned,
            format!("`{name}` is not a registry's signed release"),
        )?;
        require(
            !examined.has_bytecode,
            Reason::Modified,
            format!("`{name}` has a __pycache__, which nobody signed; delete it"),
        )?;
        require(
            examined.approved,
            Reason::NotInstalled,
            format!("you did not install this version of `{name}` in its folder"),
        )?;
        let no_grant = || Denial { reason: Reason::NoGrant, message: format!("`{name}` has no wallet grant") };
        let grant = grant_of(&settings, name).map_err(unreadable)?.ok_or_else(no_grant)?;
        let is_granted = grant.registries.iter().any(|url| examined.registries.contains(url));
        require(
            is_granted,
            Reason::RegistryNotGranted,
            format!("`{name}` is not from a registry that its grant names"),
        )?;
        grant.allows(request)
    }

    /// The grant that the configuration now has for the skill of this name. One that is malformed is an error.
    pub fn wallet_grant(&self, name: &str) -> Result<Option<WalletGrant>> {
        grant_of(&Settings::read(&self.options)?, name)
    }

    /// Replaces a skill's whole grant in the configuration, or with `None` removes it. This is for a person to call:
    /// never offer it to an agent.
    pub fn set_wallet_grant(&self, name: &SkillName, grant: Option<&WalletGrant>) -> Result<()> {
        let mut settings = Settings::read(&self.options)?;
        let trusted = settings.client.trusted();
        let is_pinned = |url: &&RegistryUrl| trusted.iter().any(|it| it.url == **url && it.key.is_some());
        if let Some(grant) = grant
            && let Some(url) = grant.registries.iter().find(|url| !is_pinned(url))
        {
            return Err(Error::new(crate::ErrorKind::Untrusted, format!("{url} is not allowlisted with a pinned key"))
                .hint(format!("run `registry trust add {url} --key KEY` first")));
        }
        let had_one =
            settings.skills.entries.get(name.as_str()).is_some_and(|it| !it.config["walletActions"].is_null());
        if grant.is_none() && !had_one {
            return Err(Error::new(crate::ErrorKind::NotFound, format!("`{name}` has no wallet grant")));
        }
        if let Some(grant) = grant {
            grant.check()?;
        }
        let value = grant.map(serde_json::to_value).transpose().map_err(Error::failed)?;
        settings.client.write_config(&["skills", "entries", name.as_str(), "config"], "walletActions", value)
    }
}
