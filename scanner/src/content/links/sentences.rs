//! Cuts a line of a document into sentences, each with its links.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};

use crate::signals::compile;
use crate::signals::text::Text;
use crate::targets::hosts;

/// A longer sentence is read in pieces.
const MOST_WORDS: usize = 100;
/// The rest of a link is dropped.
const LONGEST_LINK: usize = 500;

/// A URL, a reference to one, or a host with no scheme where an address is expected.
pub(super) static LINK: LazyLock<Regex> = LazyLock::new(|| {
    compile(concat!(
        r#"(?i)(https?://[[:graph:]\x80-\xff&&[^<>"'`()\[\]|*]]+)|\]\[([^\]\n]{1,40})\]"#,
        r"|(?:\b(?:from|at|visit|go to|via) [`*]*|\bwww\.)((?:[a-z0-9-]+\.)+[a-z]{2,12}(?:/[\w./-]*)?)",
    ))
});

pub(super) struct Sentence {
    /// An index into [`Text::lines`].
    pub(super) line: usize,
    /// Without emphasis, and with `§` for each link.
    pub(super) exact: String,
    /// The same in lowercase.
    pub(super) words: String,
    pub(super) urls: Vec<String>,
}

/// The URL of each `[label]: URL`, by its label in lowercase.
pub(super) struct Definitions<'a>(HashMap<&'a str, &'a str>);

impl<'a> Definitions<'a> {
    pub(super) fn of(text: &'a Text) -> Self {
        static DEFINITION: LazyLock<Regex> = LazyLock::new(|| compile(r"^\[([^\]\n]{1,40})\]: <?(https?://[^\s>]+)"));
        let definition =
            |found: Captures| Some((text.lower.get(found.get(1)?.range())?, text.exact.get(found.get(2)?.range())?));
        let source = if text.lower.contains("]: ") { text.lower.as_bytes() } else { b"" };
        Self(DEFINITION.captures_iter(source).filter_map(definition).collect())
    }

    fn url(&self, exact: &str, found: &Captures) -> Option<(std::ops::Range<usize>, String)> {
        let (kind, at) = found.iter().enumerate().skip(1).find_map(|(kind, at)| Some((kind, at?.range())))?;
        let (before, after) = (&exact[..at.start], &exact[at.end..]);
        let ends_link = |c| matches!(c, '#' | '—' | '\u{3000}'..='\u{303f}' | '\u{ff00}'..='\u{ffef}');
        let written = exact[at.clone()].split(ends_link).next()?.trim_end_matches(['.', ',', ';', ':', '!', '?', '\\']);
        // An address with a blank to fill in is no link to follow, and neither is an XML namespace.
        let has_blank = written.split(['?', '/']).nth(2).is_some_and(|host| host.contains(['{', '$']))
            || after.starts_with('<') && !after.starts_with("</") && !after.starts_with("<br");
        let (scheme, address) = match kind {
            _ if has_blank || before.ends_with("=\"") && !before.ends_with("href=\"") => return None,
            1 => ("", written),
            2 => ("", *self.0.get(written.to_ascii_lowercase().as_str())?),
            _ if before.ends_with("www.") => ("https://www.", written),
            _ => ("https://", Some(written).filter(|written| hosts::is_likelier_than_file(written))?),
        };
        Some((at, [scheme, &address[..address.floor_char_boundary(LONGEST_LINK)]].concat()))
    }

    pub(super) fn sentences(&self, line: usize, exact: &str) -> Vec<Sentence> {
        static END: LazyLock<Regex> = LazyLock::new(|| compile(r"[a-z)*`/][.!?]\** |。"));
        let mut ends: Vec<_> = END.find_iter(exact.as_bytes()).map(|end| end.end()).collect();
        ends.extend(exact.match_indices(' ').map(|(at, _)| at).step_by(MOST_WORDS).skip(1).chain([exact.len()]));
        ends.sort_unstable();
        let sentence = |(start, end): (usize, usize)| {
            let (written, mut exact, mut urls, mut from) = (&exact[start..end], String::new(), Vec::new(), 0);
            // Testing for a match is cheaper than capturing.
            let source = if LINK.is_match(written.as_bytes()) { written } else { "" };
            for (at, url) in
                LINK.captures_iter(source.as_bytes()).filter_map(|found| self.url(written, &found)).take(MOST_WORDS)
            {
                exact.extend([&written[from..at.start], "§"]);
                from = at.end;
                urls.push(url);
            }
            exact.push_str(&written[from..]);
            exact.retain(|c| c != '*');
            Sentence { line, words: exact.to_ascii_lowercase(), exact, urls }
        };
        [0].into_iter().chain(ends.clone()).zip(ends).map(sentence).collect()
    }
}
