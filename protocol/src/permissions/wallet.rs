//! What a skill asks to do with a wallet.

use std::collections::BTreeSet;
use std::fmt::Display;

use serde::{Deserialize, Serialize};

use super::WalletPower;
use crate::{CapabilityId, Escalation};

/// A number of base units, written in decimal. It may be as large as a token allows, beyond 128 bits.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Amount {
    // Ordered first: with no leading zeros, the longer number is the larger.
    length: usize,
    digits: String,
}

impl std::str::FromStr for Amount {
    type Err = crate::InvalidValue;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.is_empty() || !text.bytes().all(|b| b.is_ascii_digit()) {
            return Err(crate::InvalidValue::new("amount", text, "write a whole number of base units, in quotes"));
        }
        let trimmed = text.trim_start_matches('0');
        let digits = if trimmed.is_empty() { "0" } else { trimmed };
        Ok(Self { length: digits.len(), digits: digits.to_owned() })
    }
}

impl Display for Amount {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&self.digits)
    }
}

travels_as_text!(Amount);

/// A wallet declaration. An empty list of chains or mints, like a missing cap, restricts nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct WalletActions {
    /// What it does, such as `send` or `quote`.
    pub actions: BTreeSet<String>,
    /// The roles whose wallets it uses. The scanner accepts only `agent`.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub roles: BTreeSet<String>,
    /// The chains that it acts on. With none, any.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub chains: BTreeSet<String>,
    /// The tokens that it spends. With none, any.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub input_mints: BTreeSet<String>,
    /// The tokens that it receives. With none, any.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub output_mints: BTreeSet<String>,
    /// The most that it moves, in base units. Absent if there is no cap.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_amount: Option<Amount>,
    /// The most slippage that it accepts, in basis points. Absent if there is no cap.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_slippage_bps: Option<u32>,
    /// Whether it acts without asking.
    pub autonomous: bool,
    /// Whether it acts on a schedule.
    pub cron: bool,
}

impl WalletActions {
    /// The narrowest declaration that allows all that either allows.
    pub fn union(self, other: Self) -> Self {
        let allowlist = |a: BTreeSet<String>, b: BTreeSet<String>| {
            if a.is_empty() || b.is_empty() { BTreeSet::new() } else { &a | &b }
        };
        Self {
            actions: &self.actions | &other.actions,
            roles: &self.roles | &other.roles,
            chains: allowlist(self.chains, other.chains),
            input_mints: allowlist(self.input_mints, other.input_mints),
            output_mints: allowlist(self.output_mints, other.output_mints),
            max_amount: self.max_amount.zip(other.max_amount).map(|(a, b)| a.max(b)),
            max_slippage_bps: self.max_slippage_bps.zip(other.max_slippage_bps).map(|(a, b)| a.max(b)),
            autonomous: self.autonomous || other.autonomous,
            cron: self.cron || other.cron,
        }
    }

    /// Each thing that this allows and `approved` does not.
    pub(crate) fn beyond(&self, approved: Option<&Self>) -> Vec<Escalation> {
        let nothing = Self::default();
        let old = approved.unwrap_or(&nothing);
        let mut powers: Vec<_> = self.actions.difference(&old.actions).cloned().map(WalletPower::Action).collect();
        powers.extend(self.roles.difference(&old.roles).cloned().map(WalletPower::Role));
        powers.extend(list_gains(WalletPower::Chain, &self.chains, approved.map(|old| &old.chains)));
        powers.extend(list_gains(WalletPower::InputMint, &self.input_mints, approved.map(|old| &old.input_mints)));
        powers.extend(list_gains(WalletPower::OutputMint, &self.output_mints, approved.map(|old| &old.output_mints)));

        let mut gains: Vec<_> = powers.into_iter().map(gain).collect();
        gains.extend(cap_gain(WalletPower::Amount, &self.max_amount, approved.map(|old| &old.max_amount)));
        gains.extend(cap_gain(
            WalletPower::Slippage,
            &self.max_slippage_bps,
            approved.map(|old| &old.max_slippage_bps),
        ));
        if self.autonomous && !old.autonomous {
            gains.push(gain(WalletPower::Autonomous));
        }
        if self.cron && !old.cron {
            gains.push(gain(WalletPower::Cron));
        }
        gains
    }
}

fn gain(power: WalletPower) -> Escalation {
    CapabilityId::Wallet(power).into()
}

/// `approved` is `None` when no wallet use was approved. An empty list allows everything.
fn list_gains(
    power: fn(Option<String>) -> WalletPower,
    new: &BTreeSet<String>,
    approved: Option<&BTreeSet<String>>,
) -> Vec<WalletPower> {
    if approved.is_some_and(BTreeSet::is_empty) {
        return Vec::new();
    }
    if new.is_empty() {
        return vec![power(None)];
    }
    let added = new.iter().filter(|item| approved.is_none_or(|old| !old.contains(*item)));
    added.map(|item| power(Some(item.clone()))).collect()
}

/// `approved` is `None` when no wallet use was approved, and `Some(None)` when it was approved with no cap.
fn cap_gain<T: Clone + Ord + Display>(
    power: fn(Option<T>) -> WalletPower,
    new: &Option<T>,
    approved: Option<&Option<T>>,
) -> Option<Escalation> {
    let id = CapabilityId::Wallet(power(new.clone()));
    match (new, approved) {
        (_, None) => Some(id.into()),
        (Some(new), Some(Some(old))) if new > old => Some(Escalation::replacing(id, old)),
        (None, Some(Some(old))) => Some(Escalation::replacing(id, format!("up to {old}"))),
        (_, Some(_)) => None,
    }
}
