//! Text as patterns see it, with the usual disguises removed and each line's number kept.

use std::ops::Range;

use registry_protocol::is_hidden;
use unicode_normalization::char::{decompose_compatible, is_combining_mark};

pub(crate) struct Text {
    /// The non-blank lines, each ending in `\n`.
    pub(crate) exact: String,
    /// The same bytes, with ASCII letters in lowercase.
    pub(crate) lower: String,
    pub(crate) lines: Vec<Line>,
    /// The first line after a blank space that would hide it from a reader.
    pub(crate) padded: Option<u32>,
}

pub(crate) struct Line {
    pub(crate) range: Range<usize>,
    pub(crate) number: u32,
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
pub(crate) fn untag(c: char) -> Option<char> {
    if !('\u{e0020}'..='\u{e007e}').contains(&c) {
        return None;
    }
    Some(char::from((c as u32 - 0xe0000) as u8))
}

fn push_plain(c: char, out: &mut String) {
    match c {
        '‘' | '’' => out.push('\''),
        '“' | '”' => out.push('"'),
        _ if c.is_whitespace() => out.push(' '),
        // NUL is dropped with the rest, which also makes UTF-16 readable.
        _ if is_hidden(c) => out.extend(untag(c)),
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

/// Whether a line is printable ASCII with nothing to tidy, as most are. With no early exit, it compiles to vector code.
fn is_tidy(line: &[u8]) -> bool {
    let is_printable = line.iter().fold(true, |all, byte| all & (b' '..=b'~').contains(byte));
    let pairs = line.iter().zip(line.get(1..).unwrap_or_default());
    is_printable && !pairs.fold(false, |any, (a, b)| any | ((a == b) & ((*a == b' ') | (*a == b'"') | (*a == b'\''))))
}

/// Appends one line's words with single spaces, and gives the longest run of spaces that stood before a word.
fn push_words(line: &str, out: &mut String) -> usize {
    let trimmed = line.trim_ascii();
    if is_tidy(trimmed.as_bytes()) && (out.is_empty() || out.ends_with('\n')) {
        out.push_str(trimmed);
        return line.len() - line.trim_ascii_start().len();
    }
    let mut plain = String::with_capacity(line.len());
    for c in line.chars() {
        if matches!(c, ' '..='~') {
            plain.push(c);
        } else {
            push_plain(c, &mut plain);
        }
    }
    let (mut run, mut longest) = (0, 0);
    let start = out.len();
    for c in plain.chars() {
        if c == ' ' {
            run += 1;
            continue;
        }
        // With no space around its backslash, a continued line goes on with the same word.
        if run > 0 && !out.is_empty() && !out.ends_with(['\n', ' ']) {
            out.push(' ');
        }
        (longest, run) = (longest.max(run), 0);
        // A shell reads `cu""rl` as `curl`.
        if c.is_ascii_alphabetic()
            && matches!(&out.as_bytes()[start..], [.., b'a'..=b'z', b'"', b'"'] | [.., b'a'..=b'z', b'\'', b'\''])
        {
            out.truncate(out.len() - 2);
        }
        out.push(c);
    }
    longest
}

impl Text {
    pub(crate) fn new(source: &str) -> Self {
        let mut text = Self {
            exact: String::with_capacity(source.len() + 1),
            lower: String::new(),
            lines: Vec::new(),
            padded: None,
        };
        let (mut open, mut last) = (None, 0);
        for (number, line) in (1..).zip(source.lines()) {
            // A lone CR ends a line for Python, but not in an editor's count.
            for part in line.split('\r') {
                if part.trim_start().starts_with("```")
                    && let Some(continued) = open.take()
                {
                    text.close(continued);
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
        if let Some(continued) = open {
            text.close(continued);
        }
        text.lower = text.exact.to_ascii_lowercase();
        text
    }

    /// Gives the line back if a backslash continues it. A comment is never continued, or it could hide the next line.
    fn end_line(&mut self, line: Line) -> Option<Line> {
        let start = line.range.start;
        if self.exact.ends_with('\\') && !self.exact[start..].starts_with('#') && !self.exact[start..].starts_with("//")
        {
            self.exact.pop();
            return Some(line);
        }
        self.close(line);
        None
    }

    fn close(&mut self, line: Line) {
        self.lines.push(Line { range: line.range.start..self.exact.len(), ..line });
        self.exact.push('\n');
    }

    pub(crate) fn line(&self, index: usize) -> &str {
        &self.exact[self.lines[index].range.clone()]
    }

    pub(crate) fn lower_line(&self, index: usize) -> &str {
        &self.lower[self.lines[index].range.clone()]
    }
}
