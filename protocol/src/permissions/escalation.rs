//! A capability as it is shown to the person who must approve it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{CapabilityId, Finding, RegistryKey};

/// One thing that a version can do and the approved version could not.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(from = "Received")]
#[non_exhaustive]
pub struct Escalation {
    /// Its identity. Compare this: `value` is for people.
    pub id: CapabilityId,
    /// A word such as `tool`, `secret`, `host`, `wallet` or `finding`.
    pub kind: String,
    /// What it is, in words.
    pub value: String,
    /// `path:line`, for what was seen in a file.
    pub location: Option<String>,
    /// True for what code was seen to do, and the manifest doesn't declare.
    #[serde(default)]
    pub undeclared: bool,
    /// For a script, the kinds of capability that were seen in it.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub uses: BTreeSet<String>,
}

/// Release 0.1.0 sends no `id`.
#[derive(Deserialize)]
struct Received {
    id: Option<CapabilityId>,
    kind: String,
    value: String,
    location: Option<String>,
    #[serde(default)]
    undeclared: bool,
    #[serde(default)]
    uses: BTreeSet<String>,
}

impl From<Received> for Escalation {
    fn from(Received { id, kind, value, location, undeclared, uses }: Received) -> Self {
        Self { id: id.unwrap_or_else(|| CapabilityId::new(&kind, &value)), kind, value, location, undeclared, uses }
    }
}

impl From<CapabilityId> for Escalation {
    fn from(id: CapabilityId) -> Self {
        Self {
            kind: id.kind().to_owned(),
            value: id.describe(),
            id,
            location: None,
            undeclared: false,
            uses: BTreeSet::new(),
        }
    }
}

impl From<&Finding> for Escalation {
    fn from(finding: &Finding) -> Self {
        let excerpt = finding.excerpt.as_ref().map(|text| format!(": {text}")).unwrap_or_default();
        let id = CapabilityId::Finding { rule: finding.rule.clone(), fingerprint: finding.fingerprint };
        let value = format!("{} ({}){excerpt}", finding.rule, finding.severity);
        Self { value, location: Some(finding.location()), ..id.into() }
    }
}

impl Escalation {
    /// One whose identity is `kind:value`.
    pub fn new(kind: &str, value: impl ToString, location: Option<String>) -> Self {
        let value = value.to_string();
        Self { kind: kind.to_owned(), location, value: value.clone(), ..CapabilityId::new(kind, &value).into() }
    }

    /// One that takes the place of `old`.
    pub fn replacing(id: CapabilityId, old: impl std::fmt::Display) -> Self {
        Self { value: format!("{} (was {old})", id.describe()), ..id.into() }
    }

    /// For people to read: the same gains, with one entry for all the scripts, which says what they were seen to do.
    #[doc(hidden)]
    pub fn briefly(gains: &[Self]) -> Vec<Self> {
        let is_script =
            |gain: &&Self| matches!(&gain.id, CapabilityId::Finding { rule, .. } if rule == "helper-script");
        let (scripts, others): (Vec<_>, Vec<_>) = gains.iter().partition(is_script);
        let uses = [
            ("host", "use the network"),
            ("secret", "read secrets"),
            ("file", "use sensitive files"),
            ("process", "start programs"),
        ];
        let uses: Vec<_> = uses
            .iter()
            .filter(|(kind, _)| scripts.iter().any(|script| script.uses.contains(*kind)))
            .map(|(_, words)| *words)
            .collect();
        let summary = scripts.first().map(|first| {
            let (mut summary, count) = ((*first).clone(), scripts.len());
            let seen = (!uses.is_empty()).then(|| format!("seen to {}", uses.join(", ")));
            let about: Vec<_> = (count > 1).then(|| format!("{count} scripts")).into_iter().chain(seen).collect();
            if !about.is_empty() {
                summary.value = format!("{}: {}", summary.value, about.join(", "));
            }
            summary.location =
                summary.location.map(|path| if count > 1 { format!("{path} and {} more", count - 1) } else { path });
            summary
        });
        others.into_iter().cloned().chain(summary).collect()
    }

    /// An author's key that has changed or gone. A first signature is no escalation.
    pub fn of_signer(old: Option<&RegistryKey>, new: Option<&RegistryKey>) -> Option<Self> {
        let old = old?;
        if new == Some(old) {
            return None;
        }
        let new = new.map_or_else(|| "none".to_owned(), ToString::to_string);
        Some(Self::replacing(CapabilityId::Signer(new), old))
    }
}
