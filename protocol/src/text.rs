//! Text from outside: the error for a value that doesn't parse, and how to show text that may hide things.

use std::borrow::Cow;

/// A name, path, digest or other value that breaks its rules.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("`{value}` is not a valid {what}: {reason}")]
pub struct InvalidValue {
    what: &'static str,
    value: String,
    reason: Cow<'static, str>,
}

impl InvalidValue {
    pub(crate) fn new(what: &'static str, value: &str, reason: impl Into<Cow<'static, str>>) -> Self {
        let value: String = value.chars().take(120).collect();
        Self { what, value: visible(&value).into_owned(), reason: reason.into() }
    }

    /// The rule that the value breaks, without the value.
    pub fn reason(&self) -> &str {
        &self.reason
    }
}

/// Whether a character is invisible, or changes how its neighbours or a terminal are drawn.
pub fn is_hidden(c: char) -> bool {
    c.is_control()
        || matches!(c,
            '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{180e}' | '\u{3164}' | '\u{feff}' | '\u{ffa0}'
            | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{fe00}'..='\u{fe0d}'
            | '\u{fff9}'..='\u{fffb}' | '\u{e0000}'..='\u{e01ef}')
}

/// One line of text with every hidden character except the tab spelled out, as in `\u{202e}`.
pub fn visible(text: &str) -> Cow<'_, str> {
    let spell = |c: char| c != '\t' && is_hidden(c);
    if !text.contains(spell) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len() + 16);
    for c in text.chars() {
        if spell(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    Cow::Owned(shown)
}

#[cfg(test)]
mod tests {
    use super::visible;

    #[test]
    fn terminal_escapes_and_bidi_marks_are_spelled_out() {
        assert_eq!(visible("a\u{1b}[2J\u{202e}b\n"), r"a\u{1b}[2J\u{202e}b\n");
        assert_eq!(visible("plain\t文本 ❤️"), "plain\t文本 ❤️");
    }
}
