//! One rule of a policy's `deny` list. It refuses whatever could do what it names.

use registry_protocol::{CapabilityId, Escalation, Finding, Severity, ToolPattern, WalletPower};
use serde::Deserialize;
use url::Host;

use super::glob::Glob;

const KINDS: [&str; 14] = [
    "tool", "wallet", "secret", "config", "program", "install", "autorun", "host", "file", "process", "sends", "link",
    "package", "finding",
];
const WALLET_ACTIONS: [&str; 9] =
    ["prepare", "send", "plan", "quote", "swap", "schedule_plan", "limit_order", "limit_cancel", "limit_history"];
/// The other spellings of a wallet's powers.
const WALLET_PHRASES: [&str; 8] = [
    "agent",
    "role agent",
    "autonomous",
    "cron",
    "acts without asking (autonomous)",
    "acts on a schedule (cron)",
    "any slippage in bps",
    "any amount",
];
const WALLET_LISTS: [&str; 3] = ["chain", "input mint", "output mint"];
const AUTORUN_WORDS: [&str; 10] =
    ["always", "command", "configuration", "hook", "lsp", "mcp", "monitor", "plugin", "program", "subagent"];
/// Programs that run whatever command they are given.
const LAUNCHERS: [&str; 15] = [
    "bash", "command", "dash", "doas", "env", "eval", "exec", "nice", "nohup", "sh", "sudo", "time", "timeout",
    "xargs", "zsh",
];

/// `KIND` or `KIND:VALUE`.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct DenyRule {
    pub(super) kind: String,
    value: String,
}

impl TryFrom<String> for DenyRule {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (kind, value) = text.split_once(':').unwrap_or((&text, "*"));
        if !KINDS.contains(&kind) || value.trim().is_empty() {
            return Err(format!("`{text}` is not KIND or KIND:VALUE, with a kind from {}", KINDS.join(", ")));
        }
        let rule = Self { kind: kind.to_owned(), value: value.trim().to_owned() };
        let names_a_rule =
            || rule.value.starts_with("policy/") || registry_scanner::rules().any(|it| rule.fits(&it.id));
        if kind == "finding" && !names_a_rule() {
            return Err(format!("`{text}` names no rule; `registry rules` lists them"));
        }
        Ok(rule)
    }
}

impl std::fmt::Display for DenyRule {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.kind, self.value)
    }
}

/// `curl`, for `/usr/bin/curl` or `curl.exe`.
fn program_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or_default().trim_end_matches(".exe")
}

/// What is in the brackets, if the tool has this name.
fn restriction<'a>(tool: &'a ToolPattern, name: &str) -> Option<&'a str> {
    let (own, rest) = tool.as_str().strip_suffix(')')?.split_once('(')?;
    if own.eq_ignore_ascii_case(name) { Some(rest.trim()) } else { None }
}

/// The program that `Bash(PROGRAM …)` allows, with the rest of its restriction, and then any that it launches: for
/// `sudo curl:*`, both `sudo` and `curl`.
fn commands_of(tool: &ToolPattern) -> impl Iterator<Item = (&str, &str)> {
    fn split(command: &str) -> (&str, &str) {
        let (program, rest) = command.split_at(command.find([' ', ':']).unwrap_or(command.len()));
        (program_name(program), rest)
    }
    std::iter::successors(restriction(tool, "Bash").map(split), |(program, rest)| {
        if LAUNCHERS.contains(program) { rest.strip_prefix(' ').map(split) } else { None }
    })
}

/// Whether an `autorun` stands for a file of settings that the scanner could not read. It may hold hooks and servers.
fn is_unreadable(autorun: &str) -> bool {
    autorun.starts_with("configuration ")
}

/// The same for a plugin's settings, which may also name commands and subagents.
fn is_unreadable_plugin(autorun: &str) -> bool {
    autorun.starts_with("plugin settings in ")
}

/// A host in one spelling: no last dot, other scripts as punycode, and addresses in their usual form.
fn canonical_host(host: &str) -> String {
    let host = host.trim_end_matches('.');
    Host::parse(host).map_or_else(|_| host.to_owned(), |host| host.to_string())
}

impl DenyRule {
    fn fits(&self, text: &str) -> bool {
        Glob::pattern(&self.value).overlaps(&Glob::literal(text))
    }

    /// For a value in which `*` stands for anything too.
    fn overlaps(&self, pattern: &str) -> bool {
        Glob::pattern(&self.value).overlaps(&Glob::pattern(pattern))
    }

    pub(crate) fn forbids(&self, asked: &Escalation) -> bool {
        match (self.kind.as_str(), &asked.id) {
            ("tool", CapabilityId::Tool(tool)) => self.forbids_tool(tool),
            ("tool" | "process" | "autorun", CapabilityId::Autorun(text)) if is_unreadable_plugin(text) => true,
            ("tool", CapabilityId::Autorun(text)) => text.starts_with("subagent ") && text.contains(" with every tool"),
            ("process", CapabilityId::Autorun(text)) => is_unreadable(text),
            ("finding", CapabilityId::Finding { rule, .. }) => self.fits(rule),
            // A rule may also quote what the gate prints.
            (kind, id) if kind == id.kind() && self.fits(&asked.value) => true,
            ("wallet", CapabilityId::Wallet(power)) => self.forbids_wallet(power),
            ("secret", CapabilityId::EverySecret) => true,
            ("secret", CapabilityId::Secret(name)) => self.overlaps(name),
            ("config", CapabilityId::Config(key)) => self.forbids_config(key),
            ("program", CapabilityId::Program(path)) => self.forbids_program(path),
            ("program", CapabilityId::Tool(tool)) => commands_of(tool).any(|(name, _)| {
                name != "*" && Glob::pattern(program_name(&self.value)).overlaps(&Glob::pattern(name))
            }),
            ("install", CapabilityId::Install(step)) => step.split([' ', '=']).any(|word| self.fits(word)),
            ("autorun", CapabilityId::Autorun(text)) => self.forbids_autorun(text),
            ("host", CapabilityId::Host(host)) => self.forbids_host(host),
            ("host", CapabilityId::Link(url)) => {
                url::Url::parse(url).is_ok_and(|url| url.host_str().is_some_and(|host| self.forbids_host(host)))
            }
            ("package", CapabilityId::Package(package)) => {
                package.split([':', ' ']).nth(1).is_some_and(|name| self.fits(name))
            }
            ("host", CapabilityId::Tool(tool)) => {
                let domain = restriction(tool, "WebFetch").and_then(|rest| rest.strip_prefix("domain:"));
                domain.is_some_and(|domain| self.forbids_host(domain.trim()))
            }
            ("file", CapabilityId::File(name)) => self.named_files().any(|named| named == name),
            ("file", CapabilityId::Tool(tool)) => {
                let path = ["Read", "Edit", "Write"].into_iter().find_map(|name| restriction(tool, name));
                let mut reached =
                    registry_scanner::sensitive_files(path.unwrap_or_default()).filter(|(_, is_path)| *is_path);
                reached.any(|(name, _)| self.named_files().any(|named| named == name))
            }
            // What a later release means by it can't be told.
            (kind, CapabilityId::Unknown { kind: unknown, .. }) => kind == unknown,
            _ => false,
        }
    }

    /// A registry can make any finding a note, so a note counts too. Only a rule that gives nothing but notes must be
    /// named in full, or `finding:*` would refuse nearly every skill.
    pub(crate) fn forbids_note(&self, note: &Finding) -> bool {
        let is_mild = registry_scanner::rules().any(|rule| rule.id == note.rule && rule.severity == Severity::Note);
        self.kind == "finding"
            && if is_mild { self.value.eq_ignore_ascii_case(&note.rule) } else { self.fits(&note.rule) }
    }

    fn forbids_tool(&self, tool: &ToolPattern) -> bool {
        let Ok(denied) = self.value.parse::<ToolPattern>() else { return true };
        if denied.may_overlap(tool) {
            return true;
        }
        let Some((denied_program, denied_rest)) = commands_of(&denied).next() else { return false };
        commands_of(tool).any(|(program, rest)| {
            let takes_anything =
                matches!(rest, ":*" | " *" | " -c:*" | " -c *") || (rest.is_empty() && program.ends_with('*'));
            if takes_anything
                && LAUNCHERS.iter().any(|launcher| Glob::pattern(program).overlaps(&Glob::literal(launcher)))
            {
                return true;
            }
            let bare = |program, rest| format!("Bash({program}{rest})").parse::<ToolPattern>().ok();
            bare(denied_program, denied_rest)
                .zip(bare(program, rest))
                .is_some_and(|(denied, asked)| denied.may_overlap(&asked))
        })
    }

    fn forbids_wallet(&self, power: &WalletPower) -> bool {
        let value = self.value.to_lowercase();
        let named = WalletRule::of(&value);
        match power {
            WalletPower::Action(word) | WalletPower::Role(word) => {
                let rest = value.strip_prefix("action ").unwrap_or(&value);
                named.is_none() && Glob::pattern(rest).overlaps(&Glob::pattern(word))
            }
            WalletPower::Chain(None) => named == Some(WalletRule::List("chain")),
            WalletPower::InputMint(None) => named == Some(WalletRule::List("input mint")),
            WalletPower::OutputMint(None) => named == Some(WalletRule::List("output mint")),
            WalletPower::Amount(cap) => {
                matches!(named, Some(WalletRule::Amount(least)) if reaches(cap.as_ref(), least))
            }
            WalletPower::Slippage(cap) => {
                matches!(named, Some(WalletRule::Slippage(least)) if reaches(cap.as_ref(), least))
            }
            other => self.fits(&other.to_string()),
        }
    }

    /// A key gives all that is below it.
    fn forbids_config(&self, key: &str) -> bool {
        let below = Glob::pattern(&format!("{}.*", self.value)).overlaps(&Glob::literal(key));
        self.overlaps(key) || below || self.value.to_lowercase().starts_with(&format!("{}.", key.to_lowercase()))
    }

    fn forbids_program(&self, path: &str) -> bool {
        Glob::pattern(program_name(&self.value)).overlaps(&Glob::literal(program_name(path)))
    }

    fn forbids_autorun(&self, text: &str) -> bool {
        if is_unreadable(text)
            && ["hook", "mcp"].iter().any(|word| self.fits(word) || self.overlaps(&format!("{word} *")))
        {
            return true;
        }
        let starts = text.match_indices(' ').map(|(end, _)| &text[..end]);
        // A long one is reported by its start and its hash, and the rest could be anything.
        let cut = text.rsplit_once("… sha256:").map(|(start, _)| Glob::literal(start).and_anything());
        starts.take(2).any(|start| self.fits(start)) || cut.is_some_and(|cut| Glob::pattern(&self.value).overlaps(&cut))
    }

    fn forbids_host(&self, host: &str) -> bool {
        Glob::pattern(&canonical_host(&self.value)).overlaps(&Glob::pattern(&canonical_host(host)))
    }

    /// The sensitive files that the value is the name of, or a path in.
    fn named_files(&self) -> impl Iterator<Item = &'static str> {
        let as_folder = registry_scanner::sensitive_files(&format!("{}/", self.value));
        let files = registry_scanner::sensitive_files(&self.value).chain(as_folder);
        files.filter(|(name, is_path)| *is_path || self.fits(name)).map(|(name, _)| name)
    }

    /// If no skill can match it, what to write instead.
    pub(crate) fn flaw(&self) -> Option<String> {
        let value = self.value.as_str();
        let has_space = self.value.contains(char::is_whitespace);
        let advice = match self.kind.as_str() {
            "tool" if ToolPattern::split(value).len() > 1 => "give each tool a rule of its own".to_owned(),
            "wallet" if !self.names_wallet_power() => format!(
                "name an action ({}), `autonomous`, `cron`, `chain NAME`, `input mint NAME`, `output mint NAME`, `amount N` or `slippage N`",
                WALLET_ACTIONS.join(", ")
            ),
            "secret"
                if (has_space || value.contains(['$', ',', '=']))
                    && !self.fits(&CapabilityId::EverySecret.describe()) =>
            {
                "write one variable's name, as in `secret:AWS_*`".to_owned()
            }
            "config" if has_space || value.contains(',') => "write one key, as in `config:channels.slack`".to_owned(),
            "autorun" if !AUTORUN_WORDS.iter().any(|word| self.fits(word) || self.overlaps(&format!("{word} *"))) => {
                format!("start with `*` or one of {}", AUTORUN_WORDS.join(", "))
            }
            "host"
                if has_space
                    || value.starts_with('.')
                    || value.contains(['/', '@', ','])
                    || (value.contains(':') && !value.contains(['[', ']'])) =>
            {
                "write one host, with no scheme, port or path, as in `host:*.example.com`".to_owned()
            }
            "file" if self.named_files().next().is_none() => {
                let names: Vec<_> = registry_scanner::sensitive_files("").map(|(name, _)| name).collect();
                format!("the scanner reports only these: {}", names.join(", "))
            }
            "process" if !self.fits(&CapabilityId::Process.describe()) => {
                "write `process` alone, or name a program as in `program:curl`".to_owned()
            }
            _ => return None,
        };
        Some(advice)
    }

    fn names_wallet_power(&self) -> bool {
        let mut phrases: Vec<_> = WALLET_ACTIONS.iter().chain(&WALLET_PHRASES).map(|word| (*word).to_owned()).collect();
        phrases.extend(WALLET_ACTIONS.map(|action| format!("action {action}")));
        phrases.extend(WALLET_LISTS.map(|list| format!("any {list}")));
        // After a leading `*`, it may go on to name any chain or token.
        self.value.starts_with('*')
            || WalletRule::of(&self.value.to_lowercase()).is_some()
            || phrases.iter().any(|it| self.fits(it))
            || WALLET_LISTS.iter().any(|list| self.overlaps(&format!("{list} *")))
    }
}

/// A wallet rule that is about a list or a cap, with the number that it ends in.
#[derive(PartialEq)]
enum WalletRule<'a> {
    List(&'static str),
    Amount(&'a str),
    Slippage(&'a str),
}

impl<'a> WalletRule<'a> {
    fn of(value: &'a str) -> Option<Self> {
        let starts = |word: &str| value.strip_prefix(word).is_some_and(|rest| rest.starts_with([' ', '*']));
        let number = value.trim_end_matches("bps").trim_end().rsplit(' ').next().unwrap_or_default();
        if starts("amount") {
            Some(Self::Amount(number))
        } else if starts("slippage") {
            Some(Self::Slippage(number))
        } else {
            WALLET_LISTS.into_iter().find(|list| starts(list)).map(Self::List)
        }
    }
}

/// Whether a cap, or the lack of one, allows `least`.
fn reaches<T: Ord + std::str::FromStr>(cap: Option<&T>, least: &str) -> bool {
    match (cap, least.parse::<T>()) {
        (Some(cap), Ok(least)) => *cap >= least,
        // A number that can't be read could be below any cap. A pattern is matched against the printed text instead.
        (Some(_), Err(_)) => least == "*" || !least.contains('*'),
        (None, _) => true,
    }
}

#[cfg(test)]
mod tests;
