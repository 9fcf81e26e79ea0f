//! An operator's changes to the rules and limits.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use registry_protocol::{Limits, Severity};
use serde::Deserialize;

use crate::Rule;
use crate::rules::rule;

/// How many times the default a limit may be. Clients unpack up to this much, whatever the registry's own limits.
const CEILING: u64 = 10;

#[derive(Debug, Clone, Default)]
pub struct Policy {
    limits: Limits,
    overrides: BTreeMap<String, Severity>,
}

#[derive(Debug, thiserror::Error)]
#[error("the policy {} can't be used: {cause}", path.display())]
pub struct PolicyError {
    path: PathBuf,
    cause: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PolicyFile {
    version: Option<u32>,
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
        let file: PolicyFile = toml::from_str(text).map_err(|error| error.to_string())?;
        if let Some(version) = file.version.filter(|version| *version != 1) {
            return Err(format!("it has format version {version}, and this release reads version 1; upgrade"));
        }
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
        Ok(Self { limits, overrides: file.severity })
    }

    /// The policy for an archive that a registry accepted: its overrides, and the highest limits that it could have.
    pub fn for_release(overrides: BTreeMap<String, Severity>) -> Self {
        let mut limits = Limits::default();
        named_limits(&mut limits).into_iter().for_each(|(_, limit)| *limit *= CEILING);
        Self { limits, overrides }
    }

    pub fn with_limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Raises each severity that `own` sets higher.
    pub fn at_least(mut self, own: &Self) -> Self {
        for (id, floor) in &own.overrides {
            let current = rule(id).map_or(*floor, |rule| self.severity(rule));
            self.overrides.insert(id.clone(), current.max(*floor));
        }
        self
    }

    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    /// The changed severities, by rule id.
    pub fn overrides(&self) -> &BTreeMap<String, Severity> {
        &self.overrides
    }

    pub fn severity(&self, rule: &Rule) -> Severity {
        self.overrides.get(rule.id.as_ref()).copied().filter(|_| !rule.fixed).unwrap_or(rule.severity)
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
