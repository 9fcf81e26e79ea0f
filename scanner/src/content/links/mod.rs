//! Finds the links in a document that lead to something to install.

mod said;
mod sentences;

use std::collections::BTreeMap;

use self::said::{Said, Tone};
use self::sentences::{Definitions, LINK, Sentence};
use crate::rules::links::{WORDING, is_forge_page, is_free_hosting, is_manual, is_program};
use crate::signals::text::Text;
use crate::targets::hosts;

pub(super) struct Link {
    pub(super) url: String,
    /// An index into [`Text::lines`].
    pub(super) line: usize,
    /// Whether the reader is told to get a program there, and not only where to read about installing one.
    pub(super) is_urged: bool,
}

/// A browser decodes a `%` in a host's name, so such a host could be any.
fn is_outside(url: &str) -> bool {
    url.split('/').nth(2).is_some_and(|host| host.contains('%'))
        || hosts::of_url(url).is_some_and(|host| hosts::is_public(&host))
}

fn is_urged(url: &str, tone: Tone, is_manifest: bool) -> bool {
    match tone {
        Tone::Listed => is_free_hosting(url),
        Tone::Insisted if is_manifest => true,
        // These are pages to read, and most tools have no other home.
        _ if is_forge_page(url) || is_manual(url) => false,
        Tone::Urged => is_manifest || is_free_hosting(url) || is_program(url),
        Tone::Insisted => true,
    }
}

/// Whether `next` goes on with a sentence that was wrapped.
fn goes_on(text: &Text, last: &Sentence, next: &Sentence) -> bool {
    text.lines[last.line].number + 1 == text.lines[next.line].number
        && !next.exact.starts_with(|c: char| c.is_ascii_digit() || "-|# ".contains(c))
        && !last.words.starts_with('#')
        && !last.words.trim_end().ends_with(['.', ':', '!', '?', '|'])
}

/// `is_manifest` is for a `SKILL.md`, which an agent always reads.
pub(super) fn find(text: &Text, is_manifest: bool) -> Vec<Link> {
    if !LINK.is_match(text.lower.as_bytes()) {
        return Vec::new();
    }
    let (definitions, mut said, mut links) = (Definitions::of(text), Said::new(is_manifest), BTreeMap::new());
    let mut add = |sentence: &Sentence, tone| {
        for url in sentence.urls.iter().filter(|url| is_outside(url)) {
            let (link, is_urged) = (links.entry(url.clone()), is_urged(url, tone, is_manifest));
            let link = link.or_insert((sentence.line, is_urged));
            *link = if is_urged && !link.1 { (sentence.line, true) } else { *link };
        }
    };
    // With its words as keys, most of a document is passed over in one search.
    let (mut counting, mut from) = (vec![false; text.lines.len() + 1], 0);
    while let Some(found) = WORDING.any.find_at(text.lower.as_bytes(), from) {
        let index = text.lines.partition_point(|line| line.range.start <= found.start()).saturating_sub(1);
        counting[index] = true;
        from = text.lines.get(index + 1).map_or(text.lower.len(), |next| next.range.start);
    }
    let (mut in_fence, mut last) = (false, None::<Sentence>);
    for index in 0..text.lines.len() {
        let [exact, lower] = [text.line(index), text.lower_line(index)].map(|line| line.trim_start_matches(['>', ' ']));
        let is_marker = lower.starts_with("```") && lower.matches("```").count() == 1;
        in_fence ^= is_marker;
        // A command in a block is code, but a link alone in one is still a link.
        let is_code = in_fence
            && !is_marker
            && !lower.rsplit(": ").next().is_some_and(|end| end.starts_with("http") && !end.contains(' '));
        said.read_command(lower, is_code);
        if lower.starts_with('#') && !in_fence {
            said.start_section(lower);
        }
        if is_marker || is_code || !(counting[index] || counting[index + 1] || said.is_waiting(index)) {
            continue;
        }
        for sentence in definitions.sentences(index, exact) {
            let before = last.as_ref().filter(|last| goes_on(text, last, &sentence));
            if let Some(tone) = said.read(&sentence, before.map_or("", |last| &last.words)) {
                add(&sentence, tone);
            }
            // As in "Open the page. Download the installer."
            if let Some(last) = last.filter(|last| !last.urls.is_empty() && sentence.urls.is_empty())
                && WORDING.opens.is_match(format!("{}\n{}", last.words, sentence.words).as_bytes())
            {
                add(&last, Tone::Urged);
            }
            last = Some(sentence);
        }
    }
    links.into_iter().map(|(url, (line, is_urged))| Link { url, line, is_urged }).collect()
}
