//! What was approved for a skill, and how another version goes beyond it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{
    Capability, CapabilityKind, Finding, Handle, Hash, Permissions, RegistryKey, Report, Severity, SkillName, SkillPath,
};

/// Everything that the update gate compares. It has no line numbers, so moving code doesn't change it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Grant {
    owner: Option<Handle>,
    permissions: Permissions,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    observed: BTreeSet<Capability>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    findings: BTreeSet<AcceptedFinding>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    scripts: BTreeMap<SkillPath, Hash>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct AcceptedFinding {
    path: String,
    rule: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    excerpt: Option<String>,
    fingerprint: Hash,
}

/// One thing that a version can do and the approved version could not.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Escalation {
    /// A word such as `tool`, `secret`, `host`, `wallet` or `finding`.
    pub kind: String,
    pub value: String,
    /// `path:line`, for what was seen in a file.
    pub location: Option<String>,
    /// True for what code was seen to do, and the manifest doesn't declare.
    #[serde(default)]
    pub undeclared: bool,
}

impl Escalation {
    /// An author's key that has changed or gone. A first signature is no escalation.
    pub fn of_signer(old: Option<&RegistryKey>, new: Option<&RegistryKey>) -> Option<Self> {
        let old = old.filter(|old| new != Some(*old))?;
        let new = new.map_or_else(|| "none".to_owned(), ToString::to_string);
        Some(Self::new("signer", format!("{new} (was {old})"), None))
    }

    pub fn new(kind: &str, value: impl ToString, location: Option<String>) -> Self {
        Self { kind: kind.to_owned(), value: value.to_string(), location, undeclared: false }
    }
}

fn needs_approval(finding: &&Finding) -> bool {
    finding.severity >= Severity::Warn
}

impl Grant {
    /// The grant that approving this report gives. The default grant allows nothing.
    pub fn of(owner: &Handle, report: &Report) -> Self {
        let accept = |finding: &Finding| AcceptedFinding {
            path: finding.path.clone(),
            rule: finding.rule.clone(),
            excerpt: finding.excerpt.clone(),
            fingerprint: finding.fingerprint,
        };
        Self {
            owner: Some(owner.clone()),
            scripts: report.scripts.clone(),
            permissions: report.permissions.clone(),
            observed: report.observed.iter().map(|seen| seen.capability.clone()).collect(),
            findings: report.findings.iter().filter(needs_approval).map(accept).collect(),
        }
    }

    pub fn owner(&self) -> Option<&Handle> {
        self.owner.as_ref()
    }

    /// All that `report`, a version of `name` from `owner`, can do beyond this grant.
    pub fn escalations(&self, name: &SkillName, owner: &Handle, report: &Report) -> Vec<Escalation> {
        let mut gains = Vec::new();
        if let Some(old) = self.owner.as_ref().filter(|old| *old != owner) {
            gains.push(Escalation::new("owner", format!("{owner} (was {old})"), None));
        }
        gains.extend(declared_gains(name, &self.permissions, &report.permissions));
        for seen in report.observed.iter().filter(|seen| !self.allows(&seen.capability)) {
            let Capability { kind, value } = &seen.capability;
            let listed = gains.iter_mut().find(|gain| gain.kind == kind.as_str() && gain.value == *value);
            match listed {
                Some(declared) => declared.location = Some(seen.location()),
                None => gains.push(Escalation {
                    undeclared: !seen.declared,
                    ..Escalation::new(kind.as_str(), value, Some(seen.location()))
                }),
            }
        }
        // The rule and path must match too, or a lockfile could accept one finding under the label of another.
        let accepted: BTreeSet<_> = self.findings.iter().map(|old| (old.fingerprint, &old.rule, &old.path)).collect();
        for finding in report.findings.iter().filter(needs_approval) {
            if !accepted.contains(&(finding.fingerprint, &finding.rule, &finding.path)) {
                let excerpt = finding.excerpt.as_ref().map(|text| format!(": {text}")).unwrap_or_default();
                let value = format!("{} ({}){excerpt}", finding.rule, finding.severity);
                gains.push(Escalation::new("finding", value, Some(finding.location())));
            }
        }
        gains
    }

    /// The scripts in `report` that are not, byte for byte, ones that were approved. Only a strict gate asks about them.
    pub fn changed_scripts(&self, report: &Report) -> Vec<Escalation> {
        let changed = report.scripts.iter().filter(|(path, hash)| self.scripts.get(path) != Some(hash));
        let word = |path| if self.scripts.contains_key(path) { "changed" } else { "added" };
        changed.map(|(path, _)| Escalation::new("script", word(path), Some(path.to_string()))).collect()
    }

    fn allows(&self, capability: &Capability) -> bool {
        self.observed.contains(capability)
            || (capability.kind == CapabilityKind::Secret && self.permissions.secrets.contains(&capability.value))
    }
}

fn declared_gains(name: &SkillName, old: &Permissions, new: &Permissions) -> Vec<Escalation> {
    let tools = new.tool_access.iter().filter(|tool| !old.tool_access.iter().any(|approved| approved.covers(tool)));
    let mut gains: Vec<_> = tools.map(|tool| Escalation::new("tool", tool, None)).collect();
    let wallet = new.wallet_actions.iter().flat_map(|wallet| wallet.beyond(old.wallet_actions.as_ref()));
    gains.extend(wallet.map(|gain| Escalation::new("wallet", gain, None)));

    // A skill that states no identity is known by its folder, which has its name.
    let identity =
        |stated: &BTreeSet<String>| if stated.is_empty() { [name.to_string()].into() } else { stated.clone() };
    let new_names = &identity(&new.names) - &identity(&old.names);
    let new_keys = &(&identity(&new.skill_keys) - &identity(&old.skill_keys)) - &new_names;
    for (kind, added) in [
        ("secret", &new.secrets - &old.secrets),
        ("config", &new.config - &old.config),
        ("program", &new.programs - &old.programs),
        ("install", &new.install_steps - &old.install_steps),
        ("autorun", &new.autorun - &old.autorun),
        ("name", new_names),
        ("skill-key", new_keys),
    ] {
        gains.extend(added.iter().map(|value| Escalation::new(kind, value, None)));
    }
    gains
}
