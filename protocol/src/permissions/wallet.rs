//! What a skill asks to do with a wallet.

use std::collections::BTreeSet;
use std::fmt::Display;

use serde::{Deserialize, Serialize};

/// A number of base units, written in decimal. It may be as large as a token allows, beyond 128 bits.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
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
        let digits = Some(text.trim_start_matches('0')).filter(|digits| !digits.is_empty()).unwrap_or("0");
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
    pub actions: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub roles: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub chains: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub input_mints: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub output_mints: BTreeSet<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_amount: Option<Amount>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_slippage_bps: Option<u32>,
    pub autonomous: bool,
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

    /// In words, each thing that this allows and `approved` does not.
    pub(crate) fn beyond(&self, approved: Option<&Self>) -> Vec<String> {
        let nothing = Self::default();
        let old = approved.unwrap_or(&nothing);
        let first = approved.is_none();
        let mut gains: Vec<_> =
            self.actions.difference(&old.actions).map(|action| format!("action {action}")).collect();
        gains.extend(self.roles.difference(&old.roles).map(|role| format!("role {role}")));
        for (what, new, old) in [
            ("chain", &self.chains, &old.chains),
            ("input mint", &self.input_mints, &old.input_mints),
            ("output mint", &self.output_mints, &old.output_mints),
        ] {
            if new.is_empty() && (first || !old.is_empty()) {
                gains.push(format!("any {what}"));
            } else if first || !old.is_empty() {
                gains.extend(new.difference(old).map(|item| format!("{what} {item}")));
            }
        }
        gains.extend(cap_gain("amount", self.max_amount.as_ref(), approved.map(|old| old.max_amount.as_ref())));
        gains.extend(cap_gain("slippage in bps", self.max_slippage_bps, approved.map(|old| old.max_slippage_bps)));
        gains.extend((self.autonomous && !old.autonomous).then(|| "acts without asking (autonomous)".to_owned()));
        gains.extend((self.cron && !old.cron).then(|| "acts on a schedule (cron)".to_owned()));
        gains
    }
}

/// `approved` is `None` when no wallet use was approved, and `Some(None)` when it was approved with no cap.
fn cap_gain<T: Ord + Display>(what: &str, new: Option<T>, approved: Option<Option<T>>) -> Option<String> {
    match (new, approved) {
        (Some(new), None) => Some(format!("{what} up to {new}")),
        (None, None) => Some(format!("any {what}")),
        (Some(new), Some(Some(old))) if new > old => Some(format!("{what} up to {new} (was {old})")),
        (None, Some(Some(old))) => Some(format!("any {what} (was up to {old})")),
        (_, Some(_)) => None,
    }
}
