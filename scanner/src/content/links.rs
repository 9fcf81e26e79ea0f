//! Finds the links in a document that lead to something to install.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::rules::links::{WORDING, is_forge_page, is_free_hosting, is_manual, is_program};
use crate::signals::compile;
use crate::signals::text::Text;
use crate::targets::hosts;

/// How many lines after a sentence its link may come.
const NEAR: usize = 4;
/// A longer line is read in pieces.
const LONGEST_SENTENCE: usize = 600;

pub(super) struct Link {
    pub(super) url: String,
    /// An index into [`Text::lines`].
    pub(super) line: usize,
    /// Whether the reader is told to get a program there, and not only where to read about installing one.
    pub(super) is_urged: bool,
}

/// A URL, a reference to one, or a host with no scheme after a word that leads to an address.
static LINK: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r#"(?i)(https?://[[:graph:]\x80-\xff&&[^<>"'`()\[\]|*]]+)|\]\[([^\]\n]{1,40})\]|\b(?:from|at|visit|go to|via) [`*]*((?:[a-z0-9-]+\.)+[a-z]{2,12}(?:/[\w./-]*)?)"#,
    )
});
static DEFINITION: LazyLock<Regex> = LazyLock::new(|| compile(r"(?i)^\[([^\]\n]{1,40})\]: <?(https?://[^\s>]+)"));
static PACKAGE_COMMAND: LazyLock<Regex> =
    LazyLock::new(|| compile(r"\b(pip3?|pipx|uv|npm|pnpm|brew|apt|apt-get|cargo|conda|gem|go) (install|add) "));
static SENTENCE_END: LazyLock<Regex> = LazyLock::new(|| compile(r"[a-z)*`][.!?]\** |。"));

struct Sentence<'a> {
    line: usize,
    exact: &'a str,
    /// In lowercase, with `§` for each link.
    words: String,
    urls: Vec<String>,
}

fn sentences<'a>(line: usize, exact: &'a str, definitions: &HashMap<String, &str>) -> Vec<Sentence<'a>> {
    let mut ends: Vec<_> = SENTENCE_END.find_iter(exact.as_bytes()).map(|end| end.end()).collect();
    ends.extend(exact.match_indices(' ').map(|(at, _)| at).step_by(LONGEST_SENTENCE / 6).skip(1).chain([exact.len()]));
    ends.sort_unstable();
    let sentence = |(start, end): (usize, usize)| {
        let (exact, mut words, mut urls, mut from) = (&exact[start..end], String::new(), Vec::new(), 0);
        for found in LINK.captures_iter(exact.as_bytes()) {
            let Some((kind, at)) = found.iter().enumerate().skip(1).find_map(|(kind, at)| Some((kind, at?.range())))
            else {
                continue;
            };
            let written = exact[at.clone()]
                .split(|c| matches!(c, '#' | '—' | '\u{3000}'..='\u{303f}' | '\u{ff00}'..='\u{ffef}'))
                .next()
                .unwrap_or_default()
                .trim_end_matches(['.', ',', ';', ':', '!', '?', '\\']);
            let url = match kind {
                // An address with a blank in it is no link to follow.
                _ if written.split(['?', '/']).nth(2).is_some_and(|host| host.contains(['{', '$']))
                    || exact[at.end..].starts_with('<') =>
                {
                    None
                }
                // Nor is an XML namespace.
                _ if exact[..at.start].ends_with("=\"") && !exact[..at.start].ends_with("href=\"") => None,
                1 => Some(written.to_owned()),
                2 => definitions.get(&written.to_lowercase()).map(|url| (*url).to_owned()),
                _ => hosts::is_likelier_than_file(written).then(|| format!("https://{written}")),
            };
            if let Some(url) = url {
                words.extend([&exact[from..at.start], "§"]);
                from = at.end;
                urls.push(url);
            }
        }
        Sentence { line, exact, words: (words + &exact[from..]).to_lowercase(), urls }
    };
    [0].into_iter().chain(ends.clone()).zip(ends).map(sentence).collect()
}

/// A browser decodes a `%` in a host's name, so such a host could be any.
fn is_outside(url: &str) -> bool {
    url.split('/').nth(2).is_some_and(|host| host.contains('%'))
        || hosts::of_url(url).is_some_and(|host| hosts::is_public(&host))
}

fn plain(text: &str) -> String {
    text.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect()
}

/// The words of a sentence that could name a program: those with a capital or a dash, unless they only start it.
fn names(sentence: &str) -> impl Iterator<Item = String> {
    let words =
        sentence.split(|c: char| !c.is_ascii_alphanumeric() && c != '-').filter(|word| word.len() > 1).enumerate();
    const COMMON: [&str; 9] = ["github", "windows", "macos", "linux", "python", "docker", "node", "claude", "this"];
    let is_name = |(index, word): &(usize, &str)| {
        let has_capital = word[usize::from(*index == 0)..].contains(|c: char| c.is_ascii_uppercase());
        (4..40).contains(&word.len())
            && (has_capital && word.contains(|c: char| c.is_ascii_lowercase()) || word.contains('-'))
    };
    words.filter(is_name).map(|(_, word)| plain(word)).filter(|name| !COMMON.contains(&name.as_str())).take(4)
}

/// How firmly a link is given as the place to get a program.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Tone {
    /// It is among a skill's requirements.
    Listed,
    /// The reader is told to install from it.
    Urged,
    /// The skill is said not to work without it.
    Insisted,
}

/// What has been said before the sentence that is being read.
#[derive(Default)]
struct Said {
    /// The last line of this section that insisted on a program and gave no link.
    waiting: Option<usize>,
    /// The programs that were insisted on with no link.
    missing: BTreeSet<String>,
    /// Whether the section is a list of things to install, or is named after a missing program.
    lists_programs: bool,
    is_about_missing: bool,
    is_manifest: bool,
}

impl Said {
    fn names_missing(&self, text: &str) -> bool {
        let words: Vec<_> = text.split([' ', '.', '/', '[', ']']).map(plain).collect();
        let pairs = words.windows(2).map(<[String]>::concat);
        words.iter().cloned().chain(pairs).any(|word| self.missing.contains(&word))
    }

    fn start_section(&mut self, exact: &str, lower: &str) {
        self.lists_programs = WORDING.heading.is_match(lower.as_bytes());
        self.is_about_missing = lower.split(' ').count() <= 4 && self.names_missing(exact);
        self.waiting = self.waiting.filter(|_| self.lists_programs || self.is_about_missing);
    }

    /// None unless the sentence's links lead to something to install. `before` is its start, if it is wrapped.
    fn read(&mut self, sentence: &Sentence, before: &str) -> Option<Tone> {
        let words = sentence.words.as_str();
        let says = |pattern: &Regex| pattern.is_match(words.as_bytes());
        let is_other = says(&WORDING.others) && !words.contains("install");
        let insists = !is_other
            && (says(&WORDING.insists)
                || !before.is_empty() && WORDING.insists.is_match(format!("{before} {words}").as_bytes()));
        if sentence.urls.is_empty() {
            if insists {
                self.waiting = Some(sentence.line);
                self.missing.extend(names(sentence.exact).filter(|_| sentence.exact.len() < 200));
            } else if is_other {
                self.waiting = None;
            }
            return None;
        }
        let waiting = self.waiting.filter(|line| sentence.line <= line + NEAR);
        let is_bare =
            before.is_empty() && words.len() <= 80 && words.split(' ').count() <= 8 && !says(&WORDING.reading);
        let has_program = sentence.urls.iter().any(|url| is_program(url));
        let urges = says(&WORDING.urges) || has_program && says(&WORDING.installs);
        let leads_there = urges || is_bare || says(&WORDING.installs) && !says(&WORDING.reading);
        let is_missing = || self.is_about_missing || sentence.exact.len() < 200 && self.names_missing(sentence.exact);
        match () {
            _ if insists => Some(Tone::Insisted),
            _ if is_other => None,
            _ if waiting.is_some_and(|line| {
                leads_there
                    || (line == sentence.line || says(&WORDING.installs))
                        && words.len() <= 80
                        && before.is_empty()
                        && !says(&WORDING.others)
            }) =>
            {
                Some(Tone::Insisted)
            }
            _ if (urges
                || leads_there
                    && (self.is_about_missing
                        || words.split(' ').count() <= 3
                            && self.is_manifest
                            && !sentence.urls.iter().any(|url| is_forge_page(url))))
                && is_missing() =>
            {
                Some(Tone::Insisted)
            }
            _ if urges => Some(Tone::Urged),
            _ if (self.lists_programs || has_program && !words.contains("url")) && leads_there => Some(Tone::Listed),
            _ => None,
        }
    }
}

/// `is_manifest` is for a `SKILL.md`, which an agent always reads.
pub(super) fn find(text: &Text, is_manifest: bool) -> Vec<Link> {
    if !LINK.is_match(text.exact.as_bytes()) {
        return Vec::new();
    }
    let definition = |found: regex::bytes::Captures| {
        Some((text.lower.get(found.get(1)?.range())?.to_owned(), text.exact.get(found.get(2)?.range())?))
    };
    let definitions = DEFINITION.captures_iter(text.exact.as_bytes()).filter_map(definition).collect();
    let (mut said, mut links) = (Said { is_manifest, ..Said::default() }, BTreeMap::new());
    let (mut in_fence, mut before) = (false, String::new());
    for index in 0..text.lines.len() {
        let (exact, lower) = (text.line(index), text.lower_line(index));
        let is_marker = lower.trim_start_matches(['>', ' ']).starts_with("```") && lower.matches("```").count() == 1;
        in_fence ^= is_marker;
        // The skill itself says where in a package index to get it.
        if !said.missing.is_empty() && PACKAGE_COMMAND.is_match(lower.as_bytes()) {
            lower.split([' ', '`', '[']).for_each(|word| _ = said.missing.remove(&plain(word)));
        }
        // A command in a block is code, but a link alone in one is still a link.
        if is_marker || in_fence && (lower.contains(' ') || !lower.starts_with("http")) {
            said.waiting = said.waiting.filter(|_| is_marker);
            continue;
        }
        if lower.starts_with('#') {
            said.start_section(exact, lower);
        }
        for sentence in sentences(index, exact, &definitions) {
            let is_wrapped = index > 0
                && text.lines[index - 1].number + 1 == text.lines[index].number
                && !sentence.exact.starts_with(|c: char| c.is_ascii_digit() || "-*|#>".contains(c))
                && !before.starts_with('#')
                && !before.trim_end_matches([' ', '*']).ends_with(['.', ':', '!', '?', '|']);
            if let Some(tone) = said.read(&sentence, if is_wrapped { &before } else { "" }) {
                for url in sentence.urls.iter().filter(|url| is_outside(url)) {
                    let is_urged = match tone {
                        Tone::Listed => is_free_hosting(url),
                        Tone::Insisted if is_manifest => true,
                        // These are pages to read, and most tools have no other home.
                        _ if is_forge_page(url) || is_manual(url) => false,
                        Tone::Urged => is_manifest || is_free_hosting(url) || is_program(url),
                        Tone::Insisted => true,
                    };
                    let link = links.entry(url.clone()).or_insert((index, is_urged));
                    *link = if is_urged && !link.1 { (index, true) } else { *link };
                }
            }
            before = sentence.words;
        }
    }
    links.into_iter().map(|(url, (line, is_urged))| Link { url, line, is_urged }).collect()
}
