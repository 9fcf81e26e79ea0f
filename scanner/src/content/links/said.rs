//! Follows what a document says about installing, from one sentence to the next.

use std::collections::BTreeSet;

use regex::bytes::Regex;

use super::sentences::Sentence;
use crate::rules::links::{WORDING, is_forge_page, is_program};

/// How many lines after a sentence its link may come.
const NEAR: usize = 4;
/// A sentence of more bytes says more than where to get something.
const SHORT: usize = 100;

/// How firmly a link is given as the place to get a program.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tone {
    /// It is among a skill's requirements.
    Listed,
    /// The reader is told to install from it.
    Urged,
    /// The skill is said not to work without it.
    Insisted,
}

fn plain(text: &str) -> String {
    text.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect()
}

/// The words of a sentence that could name a program: those with a capital or a dash, unless they only start it.
fn names(sentence: &str) -> impl Iterator<Item = String> {
    let words = sentence
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '-')
        .filter(|word| word.contains(char::is_alphabetic));
    let is_name = |(index, word): &(usize, &str)| {
        let has_capital = word[usize::from(*index == 0)..].contains(|c: char| c.is_ascii_uppercase());
        (4..40).contains(&word.len())
            && (has_capital && word.contains(|c: char| c.is_ascii_lowercase()) || word.contains('-'))
    };
    let names = words.enumerate().filter(is_name).map(|(_, word)| plain(word));
    names.filter(|name| !WORDING.common.is_match(name.as_bytes())).take(4)
}

#[derive(Default)]
pub(super) struct Said {
    /// The last line of this section that asked for a program and gave no link.
    waiting: Option<(usize, Tone)>,
    /// The programs that were asked for with no link.
    missing: BTreeSet<String>,
    /// Whether the section is a list of things to install, or is named after a missing program.
    lists_programs: bool,
    is_about_missing: bool,
    is_manifest: bool,
}

impl Said {
    pub(super) fn new(is_manifest: bool) -> Self {
        Self { is_manifest, ..Self::default() }
    }

    pub(super) fn is_waiting(&self, line: usize) -> bool {
        self.waiting.is_some_and(|(since, _)| line <= since + NEAR)
    }

    fn names_missing(&self, text: &str) -> bool {
        let words: Vec<_> = text.split([' ', '.', '/', '[', ']']).take(40).map(plain).collect();
        let pairs = words.windows(2).map(<[String]>::concat);
        words.iter().cloned().chain(pairs).any(|word| self.missing.contains(&word))
    }

    pub(super) fn start_section(&mut self, heading: &str) {
        self.lists_programs = WORDING.heading.is_match(heading.as_bytes());
        self.is_about_missing =
            !self.missing.is_empty() && heading.split(' ').count() <= 4 && self.names_missing(heading);
        let goes_on = || self.lists_programs || self.is_about_missing || WORDING.label.is_match(heading.as_bytes());
        self.waiting = self.waiting.filter(|_| goes_on());
    }

    /// A command is how to get what was asked for, or has nothing to do with it.
    pub(super) fn read_command(&mut self, lower: &str, is_in_block: bool) {
        self.waiting = self.waiting.filter(|_| !is_in_block);
        if !self.missing.is_empty() && WORDING.package.is_match(lower.as_bytes()) {
            lower.split([' ', '`', '[']).for_each(|word| _ = self.missing.remove(&plain(word)));
        }
    }

    /// Whether the sentence itself asks for a program. `before` is its start, if it is wrapped.
    fn demand(&self, sentence: &Sentence, before: &str) -> Option<Tone> {
        let words = sentence.words.as_str();
        let is_short = self.is_manifest && words.len() <= SHORT;
        match () {
            _ if WORDING.insists.is_match(words.as_bytes()) => Some(Tone::Insisted),
            _ if !before.is_empty() && WORDING.insists.is_match(format!("{before} {words}").as_bytes()) => {
                Some(Tone::Insisted)
            }
            _ if is_short
                && WORDING.needs.is_match(sentence.exact.as_bytes())
                && names(&format!("a {}", sentence.exact)).any(|name| !WORDING.installs.is_match(name.as_bytes())) =>
            {
                Some(Tone::Urged)
            }
            _ => None,
        }
    }

    /// None unless the sentence's links lead to something to install.
    pub(super) fn read(&mut self, sentence: &Sentence, before: &str) -> Option<Tone> {
        let words = sentence.words.as_str();
        let says = |pattern: &Regex| pattern.is_match(words.as_bytes());
        let demand = self.demand(sentence, before);
        if sentence.urls.is_empty() && demand.is_none() && self.waiting.is_none() || says(&WORDING.denies) {
            return None;
        }
        // What follows the link says what the program is for.
        let start = words.split('§').next().unwrap_or_default();
        let is_other =
            WORDING.others.is_match(start.as_bytes()) && !words.contains("install") && !says(&WORDING.programs);
        if sentence.urls.is_empty() {
            if is_other {
                self.waiting = None;
            } else if let Some(tone) = demand.filter(|_| !says(&WORDING.common_demand)) {
                self.waiting = Some((sentence.line, tone));
                self.missing.extend(names(&sentence.exact).filter(|_| words.len() < 2 * SHORT));
            }
            return None;
        }
        if is_other || demand.is_some() {
            return demand.filter(|_| !is_other);
        }
        let (is_reading, has_program) = (says(&WORDING.reading), sentence.urls.iter().any(|url| is_program(url)));
        let is_short = before.is_empty() && words.len() <= SHORT && !says(&WORDING.others);
        let is_named = || names(&sentence.exact[..start.len()]).next().is_some() || says(&WORDING.programs);
        let urges =
            says(&WORDING.urges) || says(&WORDING.downloads) && is_named() || has_program && says(&WORDING.installs);
        let installs = urges || is_short && says(&WORDING.installs);
        let is_bare = is_short && words.split(' ').count() <= 8 && !is_reading;
        let is_missing = is_short && self.names_missing(&sentence.exact);
        let is_labelled = is_short && says(&WORDING.label);
        let is_next = |(line, _): &(usize, Tone)| {
            sentence.line <= line + NEAR
                && (installs
                    || is_labelled
                    || is_bare && is_missing
                    || *line == sentence.line && is_short && says(&WORDING.points))
        };
        let is_own_line =
            self.is_manifest && words.split(' ').count() <= 3 && !sentence.urls.iter().any(|url| is_forge_page(url));
        match self.waiting.filter(is_next) {
            Some((_, tone)) => Some(tone),
            None if self.is_about_missing && (installs || is_bare)
                || is_missing && (urges || is_bare && is_own_line) =>
            {
                Some(Tone::Insisted)
            }
            None if urges => Some(Tone::Urged),
            None if (self.lists_programs || has_program && !words.contains("url"))
                && (is_bare || installs && !is_reading) =>
            {
                Some(Tone::Listed)
            }
            None => None,
        }
    }
}
