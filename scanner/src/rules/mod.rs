//! The rules: what each is called, how much it matters, and what the author can do about it.

pub(crate) mod content;
pub(crate) mod links;
pub(crate) mod opacity;
pub(crate) mod structure;

use std::borrow::Cow;

use registry_protocol::{Finding, Severity};
use serde::Deserialize;

/// Rises whenever the same files could give another report.
pub const RULES_VERSION: u32 = 2;

/// One thing that the scanner looks for.
#[derive(Debug, Clone, Deserialize)]
#[non_exhaustive]
pub struct Rule {
    /// Stable across releases.
    pub id: Cow<'static, str>,
    /// The severity of its findings, unless a policy changes it.
    pub severity: Severity,
    /// Whether no policy can change its severity.
    #[serde(skip)]
    pub fixed: bool,
    /// What it finds.
    pub summary: Cow<'static, str>,
    /// What the author can do about a finding.
    pub remedy: Cow<'static, str>,
}

/// Declares rules that code checks, as statics and as the list `ALL`.
macro_rules! table {
    ($($name:ident $id:literal $severity:ident $fixed:ident $summary:literal $remedy:literal;)+) => {
        $(pub(crate) static $name: super::Rule = super::Rule {
            id: std::borrow::Cow::Borrowed($id),
            severity: registry_protocol::Severity::$severity,
            fixed: $fixed,
            summary: std::borrow::Cow::Borrowed($summary),
            remedy: std::borrow::Cow::Borrowed($remedy),
        };)+
        pub(super) static ALL: &[&super::Rule] = &[$(&$name),+];
    };
}
use table;

const FIXED: bool = true;
const OPEN: bool = false;

/// Every built-in rule.
pub fn rules() -> impl Iterator<Item = &'static Rule> {
    structure::ALL.iter().chain(opacity::ALL).copied().chain(content::ALL.iter().map(|row| &row.rule))
}

/// Whether a finding only says that a skill strays from the Agent Skills specification.
#[doc(hidden)]
pub fn is_straying(finding: &Finding) -> bool {
    structure::ALL.iter().any(|rule| rule.id == finding.rule && rule.severity == Severity::Note)
}

pub(crate) fn rule(id: &str) -> Option<&'static Rule> {
    rules().find(|rule| rule.id == id)
}
