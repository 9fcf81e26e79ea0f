//! Finds the signals of `rules/signals.toml` in one pass.
//!
//! One automaton looks for the literal starts of all patterns. A pattern is compiled when it is first needed, and runs
//! at most once on each line, so time stays linear however the text is made.

pub(crate) mod text;

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use regex::bytes::{Regex, RegexBuilder};
use regex_syntax::hir::literal::Extractor;
use serde::Deserialize;

use self::text::Text;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Signal {
    any: Vec<String>,
    except: Option<String>,
    #[serde(default)]
    exact_case: bool,
}

static SIGNALS: LazyLock<BTreeMap<String, Signal>> =
    LazyLock::new(|| toml::from_str(include_str!("../../rules/signals.toml")).expect("the built-in signals are valid"));

struct Pattern {
    name: &'static str,
    signal: &'static Signal,
    source: &'static str,
    compiled: OnceLock<(Regex, Option<Regex>)>,
}

struct Matcher {
    patterns: Vec<Pattern>,
    starts: AhoCorasick,
    /// For each literal in `starts`, the patterns that begin with it.
    users: Vec<Vec<usize>>,
}

static MATCHER: LazyLock<Matcher> = LazyLock::new(|| {
    let (mut patterns, mut users) = (Vec::new(), BTreeMap::<Vec<u8>, Vec<usize>>::new());
    for (name, signal) in SIGNALS.iter() {
        for source in &signal.any {
            for start in literal_starts(source) {
                users.entry(start).or_default().push(patterns.len());
            }
            patterns.push(Pattern { name, signal, source, compiled: OnceLock::new() });
        }
    }
    let starts = AhoCorasick::builder()
        .kind(Some(AhoCorasickKind::DFA))
        .build(users.keys())
        .expect("a few thousand short literals fit");
    Matcher { patterns, starts, users: users.into_values().collect() }
});

fn literal_starts(pattern: &str) -> Vec<Vec<u8>> {
    let parsed = regex_syntax::ParserBuilder::new().unicode(false).utf8(false).build().parse(pattern);
    let starts = Extractor::new()
        .limit_class(4)
        .limit_literal_len(10)
        .limit_total(64)
        .extract(&parsed.expect("built-in patterns are valid"));
    let starts = starts.literals().expect("built-in patterns start with literal text");
    starts.iter().map(|start| start.as_bytes().to_ascii_lowercase()).collect()
}

pub(crate) fn compile(pattern: &str) -> Regex {
    RegexBuilder::new(pattern).unicode(false).multi_line(true).build().expect("built-in patterns are valid")
}

impl Pattern {
    fn matches<'a>(&'a self, window: &'a [u8]) -> impl Iterator<Item = Range<usize>> + 'a {
        let (regex, except) = self
            .compiled
            .get_or_init(|| (compile(&self.source.replace(' ', r"\s")), self.signal.except.as_deref().map(compile)));
        regex
            .find_iter(window)
            .filter(move |found| except.as_ref().is_none_or(|except| !except.is_match(found.as_bytes())))
            .map(|found| found.range())
    }

    /// The first match that starts on a line. It may end on the next, as a wrapped sentence does.
    fn find(&self, text: &Text, index: usize) -> Option<Range<usize>> {
        let line = &text.lines[index].range;
        let end = text.lines.get(index + 1).map_or(line.end, |next| next.range.end);
        let source = if self.signal.exact_case { &text.exact } else { &text.lower };
        let found = self.matches(&source.as_bytes()[line.start..end]).next()?;
        if found.start >= line.len() {
            return None;
        }
        Some(line.start + found.start..line.start + found.end)
    }
}

/// A signal on one line.
pub(crate) struct Sighting {
    /// An index into [`Text::lines`].
    pub(crate) line: usize,
    pub(crate) range: Range<usize>,
}

/// The signals in one text. Most only matter near another, so each is looked for when a rule first asks.
pub(crate) struct Sightings<'a> {
    text: &'a Text,
    by_signal: HashMap<&'static str, Candidates>,
}

#[derive(Default)]
struct Candidates {
    /// Each line where a pattern's start was seen, with that pattern.
    starts: BTreeSet<(usize, usize)>,
    confirmed: OnceCell<Vec<Sighting>>,
}

impl<'a> Sightings<'a> {
    pub(crate) fn of(text: &'a Text) -> Self {
        let matcher = &*MATCHER;
        let mut lines_by_pattern = vec![Vec::new(); matcher.patterns.len()];
        let unwrapped: Vec<u8> = text.lower.bytes().map(|byte| if byte == b'\n' { b' ' } else { byte }).collect();
        for start in matcher.starts.find_overlapping_iter(&unwrapped) {
            let line = text.lines.partition_point(|line| line.range.start <= start.start()).saturating_sub(1);
            for &pattern in &matcher.users[start.pattern()] {
                if lines_by_pattern[pattern].last() != Some(&line) {
                    lines_by_pattern[pattern].push(line);
                }
            }
        }
        let mut by_signal = HashMap::<_, Candidates>::new();
        for (pattern, lines) in lines_by_pattern.into_iter().enumerate().filter(|(_, lines)| !lines.is_empty()) {
            by_signal
                .entry(matcher.patterns[pattern].name)
                .or_default()
                .starts
                .extend(lines.into_iter().map(|line| (line, pattern)));
        }
        Self { text, by_signal }
    }

    /// In order, with at most one on a line.
    pub(crate) fn get(&self, signal: &str) -> &[Sighting] {
        let Some(candidates) = self.by_signal.get(signal) else { return &[] };
        candidates.confirmed.get_or_init(|| {
            let mut seen: Vec<Sighting> = Vec::new();
            for &(line, pattern) in &candidates.starts {
                if seen.last().is_none_or(|last| last.line != line)
                    && let Some(range) = MATCHER.patterns[pattern].find(self.text, line)
                {
                    seen.push(Sighting { line, range });
                }
            }
            seen
        })
    }
}

/// Replaces all but the start of each live secret.
pub(crate) fn redact(text: &str) -> String {
    // Every secret is a long word, or a password in a login. Most descriptions have neither, and so need no pattern.
    if text.split_ascii_whitespace().all(|word| word.len() < 20) && !text.contains("://") && !text.contains("-u ") {
        return text.to_owned();
    }
    let matcher = &*MATCHER;
    let lower = text.to_ascii_lowercase();
    let mut candidates: Vec<_> =
        matcher.starts.find_overlapping_iter(&lower).flat_map(|start| &matcher.users[start.pattern()]).collect();
    candidates.sort_unstable();
    candidates.dedup();
    let mut redacted = text.to_owned();
    for pattern in
        candidates.into_iter().map(|index| &matcher.patterns[*index]).filter(|pattern| pattern.name == "live-secret")
    {
        for secret in pattern.matches(text.as_bytes()) {
            redacted.replace_range(secret.start + 4..secret.end, &"*".repeat(secret.len() - 4));
        }
    }
    // Beside a known secret or a word for one, any long random value may be one too.
    static LIKELY: LazyLock<Regex> = LazyLock::new(|| {
        compile(
            r#"(?i:secret|token|password|key|bearer)\w{0,20}["']?\s?[:= ]\s?["']?([\w/+=-]{20,200})|(?:-u |://)[\w.@-]{1,60}:([^\s@"'$/]{6,200})[@\s]"#,
        )
    });
    static LONG: LazyLock<Regex> = LazyLock::new(|| compile(r"([\w/+=-]{24,})"));
    let pattern = if redacted == text { &LIKELY } else { &LONG };
    for found in pattern.captures_iter(text.as_bytes()) {
        let value = found.iter().skip(1).flatten().next().map_or(0..0, |value| value.range());
        if text[value.clone()].is_ascii() && text[value.clone()].contains(|c: char| c.is_ascii_digit()) {
            redacted.replace_range(value.start + 2..value.end, &"*".repeat(value.len() - 2));
        }
    }
    redacted
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::content::ALL;

    #[test]
    fn every_pattern_compiles_and_starts_with_text_and_every_signal_is_used() {
        for pattern in &MATCHER.patterns {
            assert_eq!(pattern.matches(b"").count(), 0, "{}", pattern.source);
            assert!(literal_starts(pattern.source).iter().all(|start| !start.is_empty()), "{}", pattern.source);
            let repeats_freely = [".*", "+ ", r"\S*", r"\S+"].iter().any(|repeat| pattern.source.contains(repeat));
            assert!(!(pattern.signal.except.is_some() && repeats_freely), "{}", pattern.source);
        }
        let used: BTreeSet<_> =
            ALL.iter().flat_map(|rule| &rule.when).flat_map(|clause| &clause.all).flat_map(|any| &any.0).collect();
        assert_eq!(used, SIGNALS.keys().collect());
    }
}
