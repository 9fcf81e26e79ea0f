//! The rules: what each is called, how much it matters, and what the author can do about it.

pub(crate) mod structure;

use std::borrow::Cow;

use registry_protocol::{Finding, Severity};

/// Rises whenever the same files could give another report.
pub const RULES_VERSION: u32 = 1;

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Rule {
    /// Stable across releases.
    pub id: Cow<'static, str>,
    pub severity: Severity,
    /// Whether no policy can change its severity.
    pub fixed: bool,
    /// What it finds.
    pub summary: Cow<'static, str>,
    pub remedy: Cow<'static, str>,
}

/// Every built-in rule.
pub fn rules() -> impl Iterator<Item = &'static Rule> {
    structure::ALL.iter().copied()
}

/// Whether a finding only says that a skill strays from the Agent Skills specification.
pub fn is_straying(finding: &Finding) -> bool {
    structure::ALL.iter().any(|rule| rule.id == finding.rule && rule.severity == Severity::Note)
}

pub(crate) fn rule(id: &str) -> Option<&'static Rule> {
    rules().find(|rule| rule.id == id)
}
