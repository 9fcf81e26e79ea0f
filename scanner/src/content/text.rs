//! Text as patterns see it, with the usual disguises removed and each line's number kept.

use std::ops::Range;

use registry_protocol::is_hidden;
use unicode_normalization::char::{decompose_compatible, is_combining_mark};

pub(super) struct Text {
    /// The non-blank lines, each ending in `\n`.
    pub(super) exact: String,
    /// The same bytes, with ASCII letters in lowercase.
    pub(super) lower: String,
    pub(super) lines: Vec<Line>,
    /// The first line after a blank space that would hide it from a reader.
    pub(super) padded: Option<u32>,
}

pub(super) struct Line {
    pub(super) range: Range<usize>,
    pub(super) number: u32,
}

const MOST_BLANK_LINES: u32 = 200;
const MOST_SPACES: usize = 1000;

/// The ASCII letter that a Cyrillic or Greek one passes for.
fn lookalike(c: char) -> Option<char> {
    const FOREIGN: &str = "аеорсухіјѕԁһԛԝАВЕКМНОРСТХІЈЅοινρυαΑΒΕΖΗΙΚΜΝΟΡΤΥΧɡı";
    const LATIN: &str = "aeopcyxijsdhqwABEKMHOPCTXIJSoivpuaABEZHIKMNOPTYXgi";
    if !('\u{131}'..='\u{52f}').contains(&c) {
        return None;
    }
    FOREIGN.chars().position(|foreign| foreign == c).map(|index| LATIN.as_bytes()[index].into())
}

/// The ASCII character that a Unicode tag stands for. People see nothing; a model reads the letter.
pub(super) fn untag(c: char) -> Option<char> {
    ('\u{e0020}'..='\u{e007e}').contains(&c).then(|| char::from((c as u32 - 0xe0000) as u8))
}

fn push_plain(c: char, out: &mut String) {
    match c {
        '‘' | '’' => out.push('\''),
        '“' | '”' => out.push('"'),
        _ if c.is_whitespace() => out.push(' '),
        // NUL is dropped with the rest, which also makes UTF-16 readable.
        _ if is_hidden(c) => out.extend(untag(c)),
        _ if c.is_ascii() => out.push(c),
        _ => {
            // Only a wide or styled form of ASCII is replaced, so that an excerpt in another script stays as it was.
            let mut parts = String::new();
            decompose_compatible(c, |part| parts.push(part));
            match lookalike(c) {
                Some(letter) => out.push(letter),
                None if parts.is_ascii() && parts.len() <= 3 => out.push_str(&parts),
                None if is_combining_mark(c) && out.ends_with(|last: char| last.is_ascii()) => {}
                None => out.push(c),
            }
        }
    }
}

/// Appends one line's words with single spaces, and gives the longest run of spaces that stood before a word.
fn push_words(line: &str, out: &mut String) -> usize {
    let (mut run, mut longest) = (0, 0);
    for word in line.split(' ') {
        if word.is_empty() {
            run += 1;
            continue;
        }
        if !out.is_empty() && !out.ends_with(['\n', ' ']) {
            out.push(' ');
        }
        (longest, run) = (longest.max(run), 0);
        push_unquoted(word, out);
    }
    longest
}

/// A shell reads `cu""rl` as `curl`.
fn push_unquoted(word: &str, out: &mut String) {
    let is_split = |window: &[u8]| matches!(window, [a, b'"', b'"', b] | [a, b'\'', b'\'', b] if a.is_ascii_alphabetic() && b.is_ascii_alphabetic());
    if word.as_bytes().windows(4).any(is_split) {
        out.push_str(&word.replace("\"\"", "").replace("''", ""));
    } else {
        out.push_str(word);
    }
}

impl Text {
    pub(super) fn new(source: &str) -> Self {
        let mut text = Self {
            exact: String::with_capacity(source.len() + 1),
            lower: String::new(),
            lines: Vec::new(),
            padded: None,
        };
        let (mut plain, mut open, mut last) = (String::new(), None, 0);
        for (number, line) in (1..).zip(source.lines()) {
            // A lone CR ends a line for Python, but not in an editor's count.
            for mut part in line.split('\r') {
                if !part.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
                    plain.clear();
                    part.chars().for_each(|c| push_plain(c, &mut plain));
                    part = &plain;
                }
                let before = text.exact.len();
                let spaces = push_words(part, &mut text.exact);
                if text.exact.len() > before {
                    if spaces > MOST_SPACES || number - last > MOST_BLANK_LINES {
                        text.padded.get_or_insert(number);
                    }
                    last = number;
                    open = text.end_line(open.unwrap_or(Line { range: before..before, number }));
                }
            }
        }
        text.lines.extend(open.map(|line| Line { range: line.range.start..text.exact.len(), ..line }));
        text.lower = text.exact.to_ascii_lowercase();
        text
    }

    /// Gives the line back if a backslash continues it. A comment is never continued, or it could hide the next line.
    fn end_line(&mut self, line: Line) -> Option<Line> {
        let start = line.range.start;
        if self.exact.ends_with('\\') && !is_comment(&self.exact[start..]) {
            self.exact.pop();
            return Some(line);
        }
        self.lines.push(Line { range: start..self.exact.len(), ..line });
        self.exact.push('\n');
        None
    }

    pub(super) fn line(&self, index: usize) -> &str {
        &self.exact[self.lines[index].range.clone()]
    }

    pub(super) fn lower_line(&self, index: usize) -> &str {
        &self.lower[self.lines[index].range.clone()]
    }
}

pub(super) fn is_comment(line: &str) -> bool {
    line.starts_with('#') || line.starts_with("//")
}
