//! What was approved for a skill, and how another version goes beyond it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::unknown::{Observed, UnknownFields};
use crate::{
    Capability, CapabilityId, Escalation, Finding, Handle, Hash, Permissions, Report, Severity, SkillName, SkillPath,
};

/// Everything that the update gate compares. It has no line numbers, so moving code doesn't change it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", from = "Stored")]
pub struct Grant {
    owner: Option<Handle>,
    permissions: Permissions,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    observed: BTreeSet<Capability>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    capabilities: BTreeSet<CapabilityId>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    findings: BTreeSet<AcceptedFinding>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    scripts: BTreeMap<SkillPath, Hash>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    autorun_files: BTreeMap<SkillPath, Hash>,
    #[serde(flatten)]
    unknown: UnknownFields,
}

/// A grant as any release may have written it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Stored {
    owner: Option<Handle>,
    permissions: Permissions,
    observed: Observed<Capability>,
    capabilities: BTreeSet<CapabilityId>,
    findings: BTreeSet<AcceptedFinding>,
    scripts: BTreeMap<SkillPath, Hash>,
    autorun_files: BTreeMap<SkillPath, Hash>,
    #[serde(flatten)]
    unknown: UnknownFields,
}

impl From<Stored> for Grant {
    fn from(stored: Stored) -> Self {
        let Stored { owner, permissions, observed, capabilities, findings, scripts, autorun_files, unknown } = stored;
        let (observed, capabilities) = (observed.known.into_iter().collect(), &capabilities | &observed.unknown);
        Self { owner, permissions, observed, capabilities, findings, scripts, autorun_files, unknown }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct AcceptedFinding {
    path: String,
    rule: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    excerpt: Option<String>,
    fingerprint: Hash,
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
            permissions: report.permissions.clone(),
            observed: report.observed.iter().map(|seen| seen.capability.clone()).collect(),
            capabilities: report.capabilities.clone(),
            findings: report.findings.iter().filter(needs_approval).map(accept).collect(),
            scripts: report.scripts.clone(),
            autorun_files: report.autorun_files.clone(),
            unknown: UnknownFields::new(),
        }
    }

    /// Whose version was approved. The default grant has no owner.
    pub fn owner(&self) -> Option<&Handle> {
        self.owner.as_ref()
    }

    /// The skills that it needs, each with its range.
    pub fn needed_skills(&self) -> Vec<(SkillName, crate::Selector)> {
        self.capabilities.iter().filter_map(CapabilityId::needed_skill).collect()
    }

    /// All that `report`, a version of `name` from `owner`, can do beyond this grant.
    pub fn escalations(&self, name: &SkillName, owner: &Handle, report: &Report) -> Vec<Escalation> {
        let mut gains = Vec::new();
        if let Some(old) = &self.owner
            && old != owner
        {
            gains.push(Escalation::replacing(CapabilityId::Owner(owner.to_string()), old));
        }
        gains.extend(declared_gains(name, &self.permissions, &report.permissions));
        self.add_observed_gains(report, &mut gains);

        let approved = &self.capabilities | &self.permissions.unknown_capabilities();
        let needed = self.needed_skills();
        for id in &report.later_capabilities() - &approved {
            // That skill's own versions pass the gate, so another range is no gain.
            if id.needed_skill().is_some_and(|(name, _)| needed.iter().any(|(known, _)| *known == name)) {
                continue;
            }
            gains.push(Escalation { location: report.places.get(&id.to_string()).cloned(), ..id.into() });
        }

        // With no earlier version, the hooks themselves are listed as gains, and no script has changed.
        if self.owner.is_some() {
            gains.extend(self.changed(&report.autorun_files, ", and runs by itself"));
        }

        // The rule and path must match too, or a lockfile could accept one finding under the label of another.
        let accepted: BTreeSet<_> = self.findings.iter().map(|old| (old.fingerprint, &old.rule, &old.path)).collect();
        let moved = self.moved_findings(report);
        for finding in report.findings.iter().filter(needs_approval) {
            let is_moved = finding.severity == Severity::Warn
                && moved.contains(&(finding.path.as_str(), &finding.rule, &finding.excerpt));
            if !is_moved && !accepted.contains(&(finding.fingerprint, &finding.rule, &finding.path)) {
                let uses = finding.path.parse().ok().and_then(|path| report.script_uses.get(&path));
                let uses = uses.filter(|_| finding.rule == "helper-script").cloned().unwrap_or_default();
                gains.push(Escalation { uses, ..finding.into() });
            }
        }
        gains
    }

    /// All that it allows, as far as a policy's `deny` rules tell things apart.
    #[doc(hidden)]
    pub fn asks(&self, name: &SkillName) -> Vec<Escalation> {
        let finding = |it: &AcceptedFinding| Escalation {
            location: Some(it.path.clone()),
            ..CapabilityId::Finding { rule: it.rule.clone(), fingerprint: it.fingerprint }.into()
        };
        let mut asks = declared_gains(name, &Permissions::default(), &self.permissions);
        let seen = self.observed.iter().map(Capability::id).chain(self.capabilities.iter().cloned());
        asks.extend(seen.map(Escalation::from).chain(self.findings.iter().map(finding)));
        asks
    }

    /// The accepted findings of each script that has only moved, with its new path.
    fn moved_findings<'a>(&'a self, report: &'a Report) -> BTreeSet<(&'a str, &'a String, &'a Option<String>)> {
        let mut new_paths = BTreeMap::<_, Vec<_>>::new();
        for (path, hash) in report.scripts.iter().filter(|(path, _)| !self.scripts.contains_key(*path)) {
            // Under another ending, another interpreter would run it.
            new_paths.entry((hash, path.extension())).or_default().push(path.as_str());
        }
        let gone = self.scripts.iter().filter(|(path, _)| !report.scripts.contains_key(*path));
        let moves: BTreeMap<_, _> = gone
            .filter_map(|(old, hash)| Some((old.as_str(), new_paths.get_mut(&(hash, old.extension()))?.pop()?)))
            .collect();
        self.findings.iter().filter_map(|old| Some((*moves.get(old.path.as_str())?, &old.rule, &old.excerpt))).collect()
    }

    /// What the gate asks about when a skill goes from one version to another: each is its owner, its author's key
    /// and its scan.
    #[doc(hidden)]
    pub fn gains_between(
        name: &SkillName,
        (old_owner, old_signer, old): (&Handle, Option<&crate::RegistryKey>, &Report),
        (owner, signer, report): (&Handle, Option<&crate::RegistryKey>, &Report),
    ) -> Vec<Escalation> {
        let gains = Self::of(old_owner, old).escalations(name, owner, report);
        Escalation::of_signer(old_signer, signer).into_iter().chain(gains).collect()
    }

    /// What is both declared and seen is listed once, with its place.
    fn add_observed_gains(&self, report: &Report, gains: &mut Vec<Escalation>) {
        let declared_secrets = self.permissions.secrets.iter().cloned().map(CapabilityId::Secret);
        let approved: BTreeSet<_> = self.observed.iter().map(Capability::id).chain(declared_secrets).collect();
        for seen in &report.observed {
            let (id, location) = (seen.capability.id(), Some(seen.location()));
            if approved.contains(&id) {
                continue;
            }
            match gains.iter_mut().find(|gain| gain.id == id) {
                Some(declared) => declared.location = location,
                None => gains.push(Escalation { location, undeclared: !seen.declared, ..id.into() }),
            }
        }
    }

    /// The scripts in `report` that are not, byte for byte, ones that were approved. Only a strict gate asks.
    pub fn changed_scripts(&self, report: &Report) -> Vec<Escalation> {
        self.changed(&report.scripts, "")
    }

    fn changed(&self, files: &BTreeMap<SkillPath, Hash>, remark: &str) -> Vec<Escalation> {
        let mut gains = Vec::new();
        for (path, hash) in files {
            let word = match self.scripts.get(path).or(self.autorun_files.get(path)) {
                Some(approved) if approved == hash => continue,
                Some(_) => "changed",
                None => "added",
            };
            let (value, location) = (format!("{word}{remark}"), Some(path.to_string()));
            gains.push(Escalation { value, location, ..CapabilityId::Script(path.clone()).into() });
        }
        gains
    }
}

fn declared_gains(name: &SkillName, old: &Permissions, new: &Permissions) -> Vec<Escalation> {
    let tools = new.tool_access.iter().filter(|tool| !old.tool_access.iter().any(|approved| approved.covers(tool)));
    let mut gains: Vec<_> = tools.map(|tool| Escalation::from(CapabilityId::Tool(tool.clone()))).collect();
    if let Some(wallet) = &new.wallet_actions {
        gains.extend(wallet.beyond(old.wallet_actions.as_ref()));
    }

    // A skill that states no identity is known by its folder, which has its name.
    let identity =
        |stated: &BTreeSet<String>| if stated.is_empty() { [name.to_string()].into() } else { stated.clone() };
    let mut new_names = &identity(&new.names) - &identity(&old.names);
    let new_keys = &(&identity(&new.skill_keys) - &identity(&old.skill_keys)) - &new_names;
    // `PDF Tools` after `pdf-tools` only spells the skill's own name another way.
    let is_own = |title: &String| SkillName::from_title(title).as_ref() == Some(name);
    if old.names.iter().any(is_own) {
        new_names.retain(|title| !is_own(title));
    }

    let mut add = |id: fn(String) -> CapabilityId, added: BTreeSet<String>| {
        gains.extend(added.into_iter().map(|value| Escalation::from(id(value))));
    };
    add(CapabilityId::Secret, &new.secrets - &old.secrets);
    add(CapabilityId::Config, &new.config - &old.config);
    add(CapabilityId::Program, &new.programs - &old.programs);
    add(CapabilityId::Install, &new.install_steps - &old.install_steps);
    add(CapabilityId::Autorun, &new.autorun - &old.autorun);
    add(CapabilityId::Name, new_names);
    add(CapabilityId::SkillKey, new_keys);
    gains
}
