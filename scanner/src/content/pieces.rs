//! The pieces of a file that can be parsed: all of a script, or each fenced block of a document.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::Language;
use crate::code;

pub(super) struct Piece {
    pub(super) language: code::Language,
    pub(super) lines: RangeInclusive<u32>,
    /// One line for each of `lines`.
    pub(super) source: String,
}

pub(super) fn of(text: &str, language: Language, path: &str) -> Vec<Piece> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    match language {
        Language::Markdown => blocks(text),
        Language::Shell | Language::Program => {
            let whole = |language| Piece { language, lines: 1..=u32::MAX, source: text.replace("\r\n", "\n") };
            code::Language::of_script(path, text).map(whole).into_iter().collect()
        }
        _ => Vec::new(),
    }
}

/// A fence's marker and label.
fn fence(line: &str) -> Option<(&str, &str)> {
    let line = line.trim_start_matches(|c: char| c.is_ascii_digit() || ">-*. \t".contains(c)).trim_end();
    let label = line.trim_start_matches(['`', '~']);
    let marker = &line[..line.len() - label.len()];
    (marker.len() >= 3 && !label.contains('`')).then_some((marker, label))
}

fn blocks(text: &str) -> Vec<Piece> {
    let (mut pieces, mut lines) = (Vec::new(), (1..).zip(text.lines()));
    while let Some((number, opening)) = lines.next() {
        let Some((marker, label)) = fence(opening) else { continue };
        let closes = |line: &str| fence(line).is_some_and(|(own, label)| own.starts_with(marker) && label.is_empty());
        let body: Vec<_> = lines.by_ref().map(|(_, line)| line).take_while(|line| !closes(line)).collect();
        let label = label.trim().split([' ', '{', ',', '-', ':']).next().unwrap_or_default().to_ascii_lowercase();
        if let Some(language) = code::Language::named(&label).filter(|_| !body.is_empty()) {
            let source = as_code(&body, opening.find(marker).unwrap_or(0), language);
            pieces.push(Piece { language, lines: number + 1..=number + body.len() as u32, source });
        }
    }
    pieces
}

/// A block as a reader would type it: without the document's indent or a shell's prompt, and with a word for each
/// `<placeholder>`.
fn as_code(body: &[&str], indent: usize, language: code::Language) -> String {
    static PLACEHOLDER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"<[A-Za-z][A-Za-z0-9_ ./|,-]{0,60}>").expect("it is valid"));
    let mut source = String::new();
    for line in body {
        let margin = line.bytes().take(indent).take_while(|byte| b" \t>".contains(byte)).count();
        let line = &line[margin..];
        source.extend([line.strip_prefix("$ ").filter(|_| language == code::Language::Shell).unwrap_or(line), "\n"]);
    }
    if language != code::Language::Shell {
        return source;
    }
    // `<a | curl example.com >` is two real redirections.
    let word =
        |found: &Captures| if found[0].contains(" | ") { found[0].to_owned() } else { "%placeholder%".to_owned() };
    PLACEHOLDER.replace_all(&source, word).into_owned()
}
