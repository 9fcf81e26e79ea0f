//! The parts of a wallet declaration, each of which is approved or denied by itself.

use std::fmt;

use super::Amount;

/// One thing that a skill may do with a wallet. `None` means any, and is written `*`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum WalletPower {
    /// Such as `send` or `quote`.
    Action(String),
    /// Uses the wallet of this role.
    Role(String),
    /// Acts on this chain.
    Chain(Option<String>),
    /// Spends this token.
    InputMint(Option<String>),
    /// Receives this token.
    OutputMint(Option<String>),
    /// Moves up to this amount.
    Amount(Option<Amount>),
    /// Accepts up to this slippage, in basis points.
    Slippage(Option<u32>),
    /// Acts without asking.
    Autonomous,
    /// Acts on a schedule.
    Cron,
}

fn limit<T: std::str::FromStr>(text: &str) -> Option<Option<T>> {
    if text == "*" { Some(None) } else { text.parse().ok().map(Some) }
}

impl WalletPower {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        match text.rsplit_once(' ').unwrap_or((text, "")) {
            ("autonomous", "") => Some(Self::Autonomous),
            ("cron", "") => Some(Self::Cron),
            (_, "") => None,
            ("action", action) => Some(Self::Action(action.to_owned())),
            ("role", role) => Some(Self::Role(role.to_owned())),
            ("chain", chain) => limit(chain).map(Self::Chain),
            ("input mint", mint) => limit(mint).map(Self::InputMint),
            ("output mint", mint) => limit(mint).map(Self::OutputMint),
            ("amount" | "amount up to", amount) => limit(amount).map(Self::Amount),
            ("slippage" | "slippage in bps up to", bps) => limit(bps).map(Self::Slippage),
            _ => None,
        }
    }

    pub(crate) fn describe(&self) -> String {
        match self {
            Self::Chain(None) => "any chain".to_owned(),
            Self::InputMint(None) => "any input mint".to_owned(),
            Self::OutputMint(None) => "any output mint".to_owned(),
            Self::Amount(None) => "any amount".to_owned(),
            Self::Amount(Some(amount)) => format!("amount up to {amount}"),
            Self::Slippage(None) => "any slippage in bps".to_owned(),
            Self::Slippage(Some(bps)) => format!("slippage in bps up to {bps}"),
            Self::Autonomous => "acts without asking (autonomous)".to_owned(),
            Self::Cron => "acts on a schedule (cron)".to_owned(),
            other => other.to_string(),
        }
    }
}

impl fmt::Display for WalletPower {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn or_any(limit: &Option<impl ToString>) -> String {
            limit.as_ref().map_or_else(|| "*".to_owned(), ToString::to_string)
        }
        match self {
            Self::Action(action) => write!(f, "action {action}"),
            Self::Role(role) => write!(f, "role {role}"),
            Self::Chain(chain) => write!(f, "chain {}", or_any(chain)),
            Self::InputMint(mint) => write!(f, "input mint {}", or_any(mint)),
            Self::OutputMint(mint) => write!(f, "output mint {}", or_any(mint)),
            Self::Amount(amount) => write!(f, "amount {}", or_any(amount)),
            Self::Slippage(bps) => write!(f, "slippage {}", or_any(bps)),
            Self::Autonomous => f.write_str("autonomous"),
            Self::Cron => f.write_str("cron"),
        }
    }
}
