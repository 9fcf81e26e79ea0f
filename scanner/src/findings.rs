//! Collects findings, and keeps a hostile skill from making a report of any size.

use std::collections::{BTreeMap, BTreeSet};

use registry_protocol::{Finding, Hash, Severity, visible};

use crate::signals::redact;
use crate::{Policy, Rule};

/// Further findings of one rule are summed up in one.
const LISTED_PER_RULE: usize = 200;
const EXCERPT_CHARS: usize = 160;

/// A place where a rule applies.
#[derive(Default)]
pub(crate) struct Hit<'a> {
    pub(crate) path: &'a str,
    pub(crate) line: Option<u32>,
    /// What makes this the same finding in another version, beside its rule and path.
    pub(crate) matched: &'a str,
    pub(crate) excerpt: Option<&'a str>,
    /// By default, the rule's summary.
    pub(crate) message: Option<String>,
    /// Whether the operator's allowed hosts make it a note.
    pub(crate) is_allowed: bool,
    /// Whether it is only quoted, which makes `high` a warning.
    pub(crate) is_quoted: bool,
}

impl<'a> Hit<'a> {
    pub(crate) fn at(path: &'a str) -> Self {
        Self { path, ..Self::default() }
    }

    pub(crate) fn line(self, line: u32) -> Self {
        Self { line: Some(line), ..self }
    }

    pub(crate) fn matching(self, text: &'a str) -> Self {
        Self { matched: text, excerpt: Some(text), ..self }
    }

    pub(crate) fn saying(self, message: impl Into<String>) -> Self {
        Self { message: Some(message.into()), ..self }
    }
}

pub(crate) struct Findings<'a> {
    policy: &'a Policy,
    seen: BTreeSet<Hash>,
    by_rule: BTreeMap<String, Group>,
}

#[derive(Default)]
struct Group {
    listed: Vec<Finding>,
    unlisted: BTreeSet<Hash>,
    unlisted_severity: Option<Severity>,
}

pub(crate) fn shorten(text: &str, chars: usize) -> String {
    let cut = text.char_indices().nth(chars).map_or(text.len(), |(at, _)| at);
    format!("{}{}", visible(&text[..cut]), if cut < text.len() { "…" } else { "" })
}

impl<'a> Findings<'a> {
    pub(crate) fn new(policy: &'a Policy) -> Self {
        Self { policy, seen: BTreeSet::new(), by_rule: BTreeMap::new() }
    }

    pub(crate) fn add(&mut self, rule: &Rule, hit: Hit) {
        let plain = Hash::of(format!("{}\0{}\0{}", rule.id, hit.path, hit.matched));
        // Approving a quotation must not approve the same line once something runs it.
        let is_quoted = hit.is_quoted && self.policy.severity_of(rule, &plain, hit.is_allowed) == Severity::High;
        let fingerprint = if is_quoted { Hash::of(format!("quoted\0{plain}")) } else { plain };
        if !self.seen.insert(fingerprint) {
            return;
        }
        let group = self.by_rule.entry(rule.id.to_string()).or_default();
        if group.listed.len() == LISTED_PER_RULE {
            group.unlisted_severity = Some(self.policy.severity(rule));
            group.unlisted.insert(fingerprint);
            return;
        }
        let mut severity = self.policy.severity_of(rule, &fingerprint, hit.is_allowed);
        let mut message = shorten(hit.message.as_deref().unwrap_or(&rule.summary), 400);
        if is_quoted {
            severity = severity.min(self.policy.bounded(rule, Severity::Warn));
            message = format!("Quoted, and not run: {message}");
        }
        group.listed.push(Finding {
            rule: rule.id.to_string(),
            severity,
            path: shorten(hit.path, 1024),
            line: hit.line,
            excerpt: hit
                .excerpt
                .map(|text| shorten(&redact(&text[..text.floor_char_boundary(2000)]), EXCERPT_CHARS).trim().to_owned()),
            message,
            remedy: rule.remedy.to_string(),
            fingerprint,
        });
    }

    pub(crate) fn has_path(&self, path: &str) -> bool {
        self.by_rule.values().flat_map(|group| &group.listed).any(|finding| finding.path == path)
    }

    /// Worst first, then by place.
    pub(crate) fn finish(self) -> Vec<Finding> {
        let mut all = Vec::new();
        for Group { listed, unlisted, unlisted_severity } in self.by_rule.into_values() {
            if let Some((first, severity)) = listed.first().zip(unlisted_severity) {
                // Its fingerprint covers all that it stands for, so a change among them still needs approval.
                all.push(Finding {
                    severity,
                    path: String::new(),
                    line: None,
                    excerpt: None,
                    message: format!("{} more findings of this rule are not listed", unlisted.len()),
                    fingerprint: Hash::of(unlisted.iter().flat_map(Hash::as_bytes).copied().collect::<Vec<_>>()),
                    ..first.clone()
                });
            }
            all.extend(listed);
        }
        let rank =
            |finding: &Finding| (std::cmp::Reverse::<Severity>(finding.severity), finding.path.clone(), finding.line);
        all.sort_by_cached_key(rank);
        all
    }
}
