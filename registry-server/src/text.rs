//! People's text, in the form that the database keeps.

/// One line of at most `chars` characters. PostgreSQL can't store a NUL, nor index a long value.
pub(crate) fn one_line(text: &str, chars: usize) -> String {
    let words: Vec<_> =
        text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty()).collect();
    words.join(" ").chars().take(chars).collect()
}
