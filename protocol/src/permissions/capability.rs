//! The identity of each thing that a skill can do.

use std::convert::Infallible;
use std::fmt;
use std::str::FromStr;

use crate::{Capability, CapabilityKind, Hash, Selector, SkillName, SkillPath, ToolPattern, WalletPower};

/// How format version 1 stores, and people read, the two capabilities that have no name of their own.
const EVERY_SECRET: &str = "every environment variable";
const PROCESS: &str = "starts other programs";

/// One thing that a skill can do, as the gate, policies, lockfiles and pages compare it. It is written `KIND:VALUE`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum CapabilityId {
    /// Uses one of the agent's tools without asking.
    Tool(ToolPattern),
    /// Does something with the agent's wallet.
    Wallet(WalletPower),
    /// Reads the secret of this name.
    Secret(String),
    /// Reads the whole environment.
    EverySecret,
    /// Reads this key of the agent's configuration.
    Config(String),
    /// Needs this program.
    Program(String),
    /// Has this install step.
    Install(String),
    /// Has this hook, server, command or other part that acts without being asked for.
    Autorun(String),
    /// Reaches this host. `*` stands for a part that is filled in when the code runs.
    Host(String),
    /// Uses this kind of sensitive file.
    File(String),
    /// Starts other programs.
    Process,
    /// Lets a secret reach a host.
    Sends {
        /// The secret's name, or `*` for the whole environment.
        secret: String,
        /// As in `Host`.
        host: String,
    },
    /// Sends the reader to this URL for something to install.
    Link(String),
    /// Depends on this package, written as `npm:NAME`.
    Package(String),
    /// Needs another skill of its registry, written as `NAME@RANGE`.
    Skill(String),
    /// Has a finding.
    Finding {
        /// The rule's id.
        rule: String,
        /// Covers the rule, the path and the matched text.
        fingerprint: Hash,
    },
    /// Has other code at this path than was approved.
    Script(SkillPath),
    /// Goes by this name in agents.
    Name(String),
    /// Selects this entry of the user's configuration.
    SkillKey(String),
    /// Belongs to this user or team.
    Owner(String),
    /// Is signed by this author's key, or by `none`.
    Signer(String),
    /// Comes from the registry with this log name.
    Registry(String),
    /// Comes from this git repository or folder.
    Source(String),
    /// A kind from a later release. It is kept as it is, and only the very same one covers it.
    Unknown {
        /// The word before the colon.
        kind: String,
        /// All that follows it.
        value: String,
    },
}

impl CapabilityId {
    /// The identity that is written `kind:value`.
    pub fn new(kind: &str, value: &str) -> Self {
        let text = value.to_owned();
        let known = match kind {
            "tool" => value.parse().ok().map(Self::Tool),
            "wallet" => WalletPower::parse(value).map(Self::Wallet),
            "secret" if matches!(value, "*" | EVERY_SECRET) => Some(Self::EverySecret),
            "secret" => Some(Self::Secret(text)),
            "config" => Some(Self::Config(text)),
            "program" => Some(Self::Program(text)),
            "install" => Some(Self::Install(text)),
            "autorun" => Some(Self::Autorun(text)),
            "host" => Some(Self::Host(text)),
            "file" => Some(Self::File(text)),
            "process" if matches!(value, "*" | PROCESS) => Some(Self::Process),
            "sends" => value
                .split_once(" to ")
                .map(|(secret, host)| Self::Sends { secret: secret.to_owned(), host: host.to_owned() }),
            "link" => Some(Self::Link(text)),
            "package" => Some(Self::Package(text)),
            "skill" => Some(Self::Skill(text)),
            "finding" => Self::parse_finding(value),
            "script" => value.parse().ok().map(Self::Script),
            "name" => Some(Self::Name(text)),
            "skill-key" => Some(Self::SkillKey(text)),
            "owner" => Some(Self::Owner(text)),
            "signer" => Some(Self::Signer(text)),
            "registry" => Some(Self::Registry(text)),
            "source" => Some(Self::Source(text)),
            _ => None,
        };
        known.unwrap_or_else(|| Self::Unknown { kind: kind.to_owned(), value: value.to_owned() })
    }

    fn parse_finding(value: &str) -> Option<Self> {
        let (rule, fingerprint) = value.rsplit_once(' ')?;
        Some(Self::Finding { rule: rule.to_owned(), fingerprint: fingerprint.parse().ok()? })
    }

    /// A word such as `tool`, `secret` or `host`.
    pub fn kind(&self) -> &str {
        match self {
            Self::Tool(_) => "tool",
            Self::Wallet(_) => "wallet",
            Self::Secret(_) | Self::EverySecret => "secret",
            Self::Config(_) => "config",
            Self::Program(_) => "program",
            Self::Install(_) => "install",
            Self::Autorun(_) => "autorun",
            Self::Host(_) => "host",
            Self::File(_) => "file",
            Self::Process => "process",
            Self::Sends { .. } => "sends",
            Self::Link(_) => "link",
            Self::Package(_) => "package",
            Self::Skill(_) => "skill",
            Self::Finding { .. } => "finding",
            Self::Script(_) => "script",
            Self::Name(_) => "name",
            Self::SkillKey(_) => "skill-key",
            Self::Owner(_) => "owner",
            Self::Signer(_) => "signer",
            Self::Registry(_) => "registry",
            Self::Source(_) => "source",
            Self::Unknown { kind, .. } => kind,
        }
    }

    /// What is written after the colon.
    pub fn value(&self) -> String {
        match self {
            Self::Tool(tool) => tool.to_string(),
            Self::Wallet(power) => power.to_string(),
            Self::EverySecret | Self::Process => "*".to_owned(),
            Self::Finding { rule, fingerprint } => format!("{rule} {fingerprint}"),
            Self::Script(path) => path.to_string(),
            Self::Sends { secret, host } => format!("{secret} to {host}"),
            Self::Secret(value)
            | Self::Config(value)
            | Self::Program(value)
            | Self::Install(value)
            | Self::Autorun(value)
            | Self::Host(value)
            | Self::File(value)
            | Self::Link(value)
            | Self::Package(value)
            | Self::Skill(value)
            | Self::Name(value)
            | Self::SkillKey(value)
            | Self::Owner(value)
            | Self::Signer(value)
            | Self::Registry(value)
            | Self::Source(value)
            | Self::Unknown { value, .. } => value.clone(),
        }
    }

    /// The skill that is needed, and its range, if this is such a need.
    pub fn needed_skill(&self) -> Option<(SkillName, Selector)> {
        let Self::Skill(text) = self else { return None };
        let (name, range) = text.split_once('@')?;
        Some((name.parse().ok()?, range.parse().ok()?))
    }

    /// The value in words, for people.
    pub fn describe(&self) -> String {
        match self {
            Self::Wallet(power) => power.describe(),
            Self::EverySecret => EVERY_SECRET.to_owned(),
            Self::Sends { secret, host } if secret == "*" => format!("{EVERY_SECRET} to {host}"),
            Self::Process => PROCESS.to_owned(),
            Self::Finding { rule, .. } => rule.clone(),
            other => other.value(),
        }
    }
}

impl Capability {
    /// Its identity.
    pub fn id(&self) -> CapabilityId {
        CapabilityId::new(self.kind.as_str(), &self.value)
    }

    /// Code reads the whole environment.
    pub fn every_secret() -> Self {
        Self { kind: CapabilityKind::Secret, value: EVERY_SECRET.to_owned() }
    }

    /// Code starts other programs.
    pub fn process() -> Self {
        Self { kind: CapabilityKind::Process, value: PROCESS.to_owned() }
    }
}

impl FromStr for CapabilityId {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        let (kind, value) = text.split_once(':').unwrap_or((text, ""));
        Ok(Self::new(kind, value))
    }
}

impl fmt::Display for CapabilityId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.kind(), self.value())
    }
}

travels_as_text!(CapabilityId);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_identity_survives_its_text_and_only_a_later_kind_is_unknown() {
        let finding = format!("finding:policy/old api {}", Hash::of(""));
        for (text, is_known) in [
            ("tool:Bash(git status:*)", true),
            ("wallet:action send", true),
            ("wallet:input mint *", true),
            ("wallet:amount 100", true),
            ("wallet:cron", true),
            ("secret:*", true),
            ("process:*", true),
            ("sends:TOKEN to api.example.com", true),
            ("link:https://example.com/get", true),
            ("package:npm:@scope/name", true),
            (&finding, true),
            ("wallet:bridge base", false),
            ("secret-to-host:TOKEN api.example.com:443", false),
        ] {
            let Ok(id) = text.parse::<CapabilityId>();
            assert_eq!((id.to_string().as_str(), !matches!(id, CapabilityId::Unknown { .. })), (text, is_known));
        }
    }
}
