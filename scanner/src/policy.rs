//! An operator's changes to the rules and limits.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use regex::{Regex, RegexBuilder};
use registry_protocol::{Hash, Limits, Report, Severity, SkillName};
use serde::Deserialize;

use crate::Rule;
use crate::rules::rule;

/// How many times the default a limit may be. Clients unpack up to this much, whatever the registry's own limits.
const CEILING: u64 = 10;

/// The limits, severities and extra rules for a scan. The default is the built-in rules.
#[derive(Debug, Clone, Default)]
pub struct Policy {
    limits: Limits,
    overrides: BTreeMap<String, Severity>,
    patterns: Vec<(Rule, Regex)>,
    allowed_hosts: Vec<String>,
    /// The findings that a registry's operator accepted, by fingerprint.
    waivers: BTreeSet<Hash>,
    /// The user's own severities, which no override or waiver lowers.
    floors: BTreeMap<String, Severity>,
    is_first_rules: bool,
}

/// A policy file that can't be read, or that has a mistake in it.
#[derive(Debug, thiserror::Error)]
#[error("the policy {} can't be used: {cause}", path.display())]
pub struct PolicyError {
    path: PathBuf,
    cause: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PatternRule {
    id: SkillName,
    pattern: String,
    severity: Severity,
    message: String,
    remedy: Option<String>,
}

impl PatternRule {
    /// Its id gets a prefix that no built-in rule will ever have.
    fn compile(self) -> Result<(Rule, Regex), String> {
        let regex = RegexBuilder::new(&self.pattern).case_insensitive(true).build();
        let regex = regex.map_err(|error| format!("the pattern of `{}` is not valid: {error}", self.id))?;
        let remedy = self.remedy.unwrap_or_else(|| "Ask the registry's operator.".to_owned());
        let id = format!("policy/{}", self.id).into();
        Ok((
            Rule { id, severity: self.severity, fixed: false, summary: self.message.into(), remedy: remedy.into() },
            regex,
        ))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct PolicyFile {
    #[serde(default)]
    allow_hosts: Vec<String>,
    #[serde(default)]
    rule: Vec<PatternRule>,
    #[serde(rename = "version")]
    _version: Option<u32>,
    #[serde(default)]
    severity: BTreeMap<String, Severity>,
    #[serde(default)]
    limits: BTreeMap<String, u64>,
}

fn named_limits(limits: &mut Limits) -> [(&'static str, &mut u64); 5] {
    [
        ("file-bytes", &mut limits.file_bytes),
        ("total-bytes", &mut limits.total_bytes),
        ("files", &mut limits.files),
        ("path-bytes", &mut limits.path_bytes),
        ("frontmatter-bytes", &mut limits.frontmatter_bytes),
    ]
}

impl Policy {
    /// Reads a policy from a TOML file.
    pub fn load(path: &Path) -> Result<Self, PolicyError> {
        let text = std::fs::read_to_string(path).map_err(|error| error.to_string());
        text.and_then(|text| Self::parse(&text)).map_err(|cause| PolicyError { path: path.to_owned(), cause })
    }

    fn parse(text: &str) -> Result<Self, String> {
        let fields: toml::Table = toml::from_str(text).map_err(|error| error.to_string())?;
        if let Some(version) = fields.get("version").and_then(toml::Value::as_integer).filter(|version| *version != 1) {
            return Err(format!("it has format version {version}, and this release reads version 1; upgrade"));
        }
        let file: PolicyFile = toml::from_str(text).map_err(|error| error.to_string())?;
        let mut limits = Limits::default();
        for (name, value) in file.limits {
            let mut known = named_limits(&mut limits);
            let Some((_, limit)) = known.iter_mut().find(|(known, _)| *known == name) else {
                return Err(format!("`{name}` is not a limit; use {}", known.map(|(name, _)| name).join(", ")));
            };
            if !(1..=**limit * CEILING).contains(&value) {
                return Err(format!("`{name}` must be from 1 to {}, the most that clients unpack", **limit * CEILING));
            }
            **limit = value;
        }
        for id in file.severity.keys() {
            match rule(id) {
                None => return Err(format!("`{id}` is not a rule; `registry rules` lists them")),
                Some(rule) if rule.fixed => return Err(format!("the severity of `{id}` is fixed; remove that line")),
                Some(_) => {}
            }
        }
        let is_host =
            |host: &str| !host.is_empty() && host.chars().all(|c| c.is_alphanumeric() || matches!(c, '.' | '-'));
        if let Some(host) = file.allow_hosts.iter().find(|host| !is_host(host.strip_prefix("*.").unwrap_or(host))) {
            return Err(format!("`{host}` in `allow-hosts` is not a host; write example.com or *.example.com"));
        }
        let allowed_hosts = file.allow_hosts.iter().map(|host| host.to_lowercase()).collect();
        let patterns = file.rule.into_iter().map(PatternRule::compile).collect::<Result<_, _>>()?;
        Ok(Self { limits, overrides: file.severity, patterns, allowed_hosts, ..Self::default() })
    }

    /// The policy for an archive that a registry accepted: its overrides, and the highest limits that it could have.
    pub fn for_release(overrides: BTreeMap<String, Severity>) -> Self {
        let mut limits = Limits::default();
        for (_, limit) in named_limits(&mut limits) {
            *limit *= CEILING;
        }
        Self { limits, overrides, ..Self::default() }
    }

    /// Replaces the size limits. Unlike a file's, these are not checked against what clients unpack.
    pub fn with_limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Makes these findings notes, unless their rules are fixed.
    pub fn with_waivers(self, waivers: BTreeSet<Hash>) -> Self {
        Self { waivers, ..self }
    }

    /// Matches text only, as version 1 of the rules did, to judge what was recorded under that version.
    #[doc(hidden)]
    pub fn as_first_rules(self) -> Self {
        Self { is_first_rules: true, ..self }
    }

    pub(crate) fn is_first_rules(&self) -> bool {
        self.is_first_rules
    }

    /// Adds the pattern rules of `own`, and keeps each severity that it sets from being lower.
    pub fn at_least(mut self, own: &Self) -> Self {
        self.patterns.extend(own.patterns.iter().cloned());
        self.floors = own.overrides.clone();
        self.floors.extend(own.patterns.iter().map(|(rule, _)| (rule.id.to_string(), rule.severity)));
        self
    }

    /// The findings in `report` that a waiver or an allowed host lowered. A release signs them for clients to honour.
    #[doc(hidden)]
    pub fn waived_in(&self, report: &Report) -> BTreeSet<Hash> {
        let is_lowered = |id: &str, severity| {
            severity == Severity::Note && rule(id).is_some_and(|rule| severity < self.severity(rule))
        };
        let lowered = report.findings.iter().filter(|finding| is_lowered(&finding.rule, finding.severity));
        lowered.map(|finding| finding.fingerprint).collect()
    }

    /// Changes whenever the built-in rules or this policy could give other findings for the same files.
    #[doc(hidden)]
    pub fn stamp(&self) -> Hash {
        let patterns: Vec<_> =
            self.patterns.iter().map(|(rule, regex)| (&rule.id, rule.severity, regex.as_str())).collect();
        Hash::of(serde_json::json!([crate::RULES_VERSION, self.overrides, patterns, self.allowed_hosts]).to_string())
    }

    pub(crate) fn patterns(&self) -> &[(Rule, Regex)] {
        &self.patterns
    }

    pub(crate) fn allows_host(&self, host: &str) -> bool {
        let covers =
            |allowed: &String| allowed.strip_prefix('*').map_or(allowed == host, |ending| host.ends_with(ending));
        !host.contains('*') && self.allowed_hosts.iter().any(covers)
    }

    /// The size limits that a scan enforces.
    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    /// The changed severities, by rule id.
    pub fn overrides(&self) -> &BTreeMap<String, Severity> {
        &self.overrides
    }

    pub(crate) fn severity(&self, rule: &Rule) -> Severity {
        self.bounded(rule, self.overrides.get(rule.id.as_ref()).copied().unwrap_or(rule.severity))
    }

    pub(crate) fn severity_of(&self, rule: &Rule, fingerprint: &Hash, is_allowed: bool) -> Severity {
        if is_allowed || self.waivers.contains(fingerprint) {
            self.bounded(rule, Severity::Note)
        } else {
            self.severity(rule)
        }
    }

    pub(crate) fn bounded(&self, rule: &Rule, severity: Severity) -> Severity {
        if rule.fixed {
            rule.severity
        } else {
            self.floors.get(rule.id.as_ref()).map_or(severity, |floor| severity.max(*floor))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::structure::{ENV_FILE, HELPER_SCRIPT, LINK};

    #[test]
    fn a_mistake_in_a_policy_is_named() {
        for (text, cause) in [
            ("[severity]\nlink = 'note'", "is fixed"),
            ("[severity]\nlnk = 'note'", "not a rule"),
            ("[severity]\nenv-file = 'low'", "unknown variant"),
            ("[limits]\nfile = 1", "not a limit"),
            ("[limits]\nfiles = 20001", "from 1 to 20000"),
            ("[limit]", "unknown field"),
            ("version = 2", "upgrade"),
            ("allow-hosts = ['https://example.com']", "not a host"),
            ("[[rule]]\nid = 'a'\npattern = '('\nseverity = 'warn'\nmessage = 'm'", "pattern of `a`"),
        ] {
            assert!(Policy::parse(text).unwrap_err().contains(cause), "{text}");
        }
    }

    #[test]
    fn a_signed_override_yields_to_fixed_rules_and_a_stricter_local_policy() {
        let signed = ["link", "env-file", "helper-script"].map(|id| (id.to_owned(), Severity::Note));
        let policy = Policy::for_release(signed.into()).at_least(&Policy::parse("severity.env-file = 'high'").unwrap());
        let severities = [&LINK, &ENV_FILE, &HELPER_SCRIPT].map(|rule| policy.severity(rule));
        assert_eq!(severities, [Severity::Block, Severity::High, Severity::Note]);
    }
}
