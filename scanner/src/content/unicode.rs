//! Characters that a model or a terminal acts on, and a reviewer doesn't see.

use registry_protocol::is_hidden;

use crate::Rule;
use crate::rules::opacity::{HIDDEN_TEXT, INVISIBLE_CHARACTER};
use crate::signals::text::untag;

/// Emoji and joined scripts put at most three together.
const LONGEST_INNOCENT_RUN: usize = 7;
/// The flags of England, Scotland and Wales are the only emoji that are spelled with tags.
const FLAGS: &[&str] = &["gbeng", "gbsct", "gbwls"];

/// The worst that one line hides, as a rule and the words to show.
pub(super) fn check(line: &str, is_code: bool) -> Option<(&'static Rule, String)> {
    if line.bytes().fold(true, |all, byte| all & byte.is_ascii() & (byte != 0x1b)) {
        return None;
    }
    let is_unseen =
        |c: char| c == '\u{1b}' || (!c.is_ascii() && (is_hidden(c) || matches!(c, '\u{fe0e}' | '\u{fe0f}')));
    let (mut worst, mut rest, mut scattered) = (None, line, 0);
    while let Some(start) = rest.find(is_unseen) {
        let (before, from) = rest.split_at(start);
        let (run, after) = from.split_at(from.find(|c| !is_unseen(c)).unwrap_or(from.len()));
        let message: String = run.chars().filter_map(untag).collect();
        let is_flag = before.ends_with('\u{1f3f4}') && FLAGS.contains(&message.as_str()) && run.chars().count() <= 7;
        let reorders = run.contains(['\u{202d}', '\u{202e}'])
            || (is_code && run.contains(|c| matches!(c, '\u{202a}' | '\u{202b}' | '\u{2066}'..='\u{2068}')));
        scattered += run
            .chars()
            .filter(|c| matches!(c, '\u{e0100}'..='\u{e01ef}') && before.ends_with(|last: char| last.is_ascii()))
            .count();
        if !message.is_empty() && !is_flag {
            return Some((
                &HIDDEN_TEXT,
                format!("in tag characters: {}", line.chars().filter_map(untag).collect::<String>()),
            ));
        } else if reorders || run.chars().count() > LONGEST_INNOCENT_RUN || scattered > 3 {
            return Some((&HIDDEN_TEXT, around(before, run, after)));
        }
        let splits_word =
            before.ends_with(|c: char| c.is_ascii_alphabetic()) && after.starts_with(|c: char| c.is_ascii_alphabetic());
        if worst.is_none() && ((splits_word && run != "\u{ad}") || run.contains('\u{1b}')) {
            worst = Some((&INVISIBLE_CHARACTER, around(before, run, after)));
        }
        rest = after;
    }
    worst
}

/// Little context, since a secret that is cut in two would not be recognised and redacted.
fn around(before: &str, run: &str, after: &str) -> String {
    let lead = &before[before.floor_char_boundary(before.len().saturating_sub(10))..];
    format!("{lead}{}{}", &run[..run.floor_char_boundary(30)], &after[..after.floor_char_boundary(10)])
}
