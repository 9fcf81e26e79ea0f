//! Combines signals into findings.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Language;
use crate::rules::content::{self, AnyOf, Clause, Quotable, Scope};
use crate::signals::text::Text;
use crate::signals::{Sighting, Sightings};
use crate::targets::hosts;
use crate::{Policy, Rule};

/// Where a rule holds.
pub(super) struct Match<'a> {
    pub(super) rule: &'a Rule,
    pub(super) line: usize,
    pub(super) range: Range<usize>,
    /// The other signals' text, which is part of what makes it the same finding later.
    pub(super) evidence: String,
    /// Whether it concerns only hosts that the operator allows.
    pub(super) is_allowed: bool,
    /// Whether it holds only because the text runs by itself.
    pub(super) is_for_hook: bool,
    /// The lines of all its signals.
    pub(super) lines: Vec<usize>,
    pub(super) quotable: Option<Quotable>,
    pub(super) is_quoted: bool,
}

fn each<'a>(sightings: &'a Sightings, any: &'a AnyOf) -> impl Iterator<Item = &'a [Sighting]> {
    any.0.iter().map(|name| sightings.get(name))
}

fn near<'a>(sightings: &'a Sightings, any: &'a AnyOf, line: usize, within: usize) -> Option<&'a Sighting> {
    let within = any.1.unwrap_or(within);
    let first = |seen: &'a [Sighting]| seen.get(seen.partition_point(|other| other.line + within < line));
    each(sightings, any).filter_map(first).find(|other| other.line <= line + within)
}

fn applies_to(clause: &Clause, language: Language) -> bool {
    match clause.scope {
        None => true,
        Some(Scope::Svg) => language == Language::Svg,
        Some(Scope::Script) => language.is_code(),
        Some(Scope::Hook) => language == Language::Hook,
        Some(Scope::Command) => language.is_shell(),
    }
}

/// Whether a shell would run what was seen, which it doesn't in a comment or in quotes.
fn is_command(text: &Text, at: &Sighting) -> bool {
    let before = &text.exact.as_bytes()[text.lines[at.line].range.start..at.range.start];
    let mut open_quote = None;
    for &byte in before {
        match open_quote {
            None if matches!(byte, b'"' | b'\'') => open_quote = Some(byte),
            Some(quote) if quote == byte => open_quote = None,
            _ => {}
        }
    }
    open_quote.is_none() && !text.line(at.line).starts_with('#')
}

pub(super) fn matches<'a>(text: &Text, language: Language, policy: &'a Policy) -> Vec<Match<'a>> {
    let sightings = Sightings::of(text);
    let mut matches = Vec::new();
    for row in content::ALL.iter() {
        let mut by_line = BTreeMap::new();
        for clause in row.when.iter().filter(|clause| applies_to(clause, language)) {
            for at in each(&sightings, &clause.all[0])
                .flatten()
                .filter(|at| !matches!(clause.scope, Some(Scope::Command)) || is_command(text, at))
            {
                let others = clause.all[1..].iter().map(|any| near(&sightings, any, at.line, clause.within));
                let Some(others) = others.collect::<Option<Vec<_>>>() else { continue };
                by_line.entry(at.line).or_insert_with(|| {
                    let quote = |other: &&Sighting| {
                        String::from_utf8_lossy(
                            &text.exact.as_bytes()[other.range.start..other.range.end.min(other.range.start + 200)],
                        )
                    };
                    let is_allowed =
                        row.by_host && hosts::names_only(text.lower_line(at.line), |host| policy.allows_host(host));
                    Match {
                        rule: &row.rule,
                        line: at.line,
                        range: at.range.clone(),
                        evidence: others.iter().map(quote).collect(),
                        is_allowed,
                        is_for_hook: clause.scope.is_some(),
                        lines: others.iter().chain([&at]).map(|seen| seen.line).collect(),
                        quotable: row.quotable,
                        is_quoted: false,
                    }
                });
            }
        }
        matches.extend(by_line.into_values());
    }
    for (rule, pattern) in policy.patterns() {
        for (index, line) in text.lines.iter().enumerate() {
            if let Some(found) = pattern.find(text.line(index)) {
                let range = line.range.start + found.start()..line.range.start + found.end();
                matches.push(Match {
                    rule,
                    line: index,
                    range,
                    evidence: String::new(),
                    is_allowed: false,
                    is_for_hook: false,
                    lines: Vec::new(),
                    quotable: None,
                    is_quoted: false,
                });
            }
        }
    }
    matches
}
