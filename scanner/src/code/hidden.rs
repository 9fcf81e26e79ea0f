//! Works out constants that are encoded or turned around, and marks them as hidden.

use base64::Engine;

use super::value::{Mark, Value};
use crate::decode::BASE64;

fn decode(text: &str) -> Option<String> {
    let text = text.trim();
    let standard = text.replace('-', "+").replace('_', "/").replace('\n', "");
    let readings = [hex::decode(text).ok(), BASE64.decode(standard).ok()];
    let is_plain =
        |text: &String| !text.is_empty() && text.chars().all(|c| c.is_ascii_graphic() || c.is_ascii_whitespace());
    readings.into_iter().flatten().filter_map(|bytes| String::from_utf8(bytes).ok()).find(is_plain)
}

/// The text that a list of character codes spells. A code alone for a slash or a line break hides nothing.
pub(super) fn spelled(codes: &Value) -> Value {
    let character = |code: &Value| if let [only] = &code.texts[..] { char::from_u32(only.parse().ok()?) } else { None };
    match codes.items().map(character).collect::<Option<String>>() {
        Some(text) if !text.contains(char::is_alphanumeric) => Value::text(text),
        text => text.map(Value::text).unwrap_or_default().with_marks_of([codes]).marked(Mark::Hidden),
    }
}

/// Decoding what comes from outside the file hides nothing.
pub(super) fn decoded(value: &Value) -> Value {
    if !value.is_constant() {
        return Value::mix([value]);
    }
    let texts = value.texts.iter().filter_map(|text| decode(text));
    Value::any(texts.map(Value::text)).with_marks_of([value]).marked(Mark::Hidden)
}

pub(super) fn reversed(value: &Value) -> Value {
    // As in `[..."text"].reverse()`.
    let value = if let [(_, only)] = &value.fields[..] { only } else { value };
    if value.texts.is_empty() || !value.is_constant() {
        return value.clone();
    }
    let texts = value.texts.iter().map(|text| Value::text(text.chars().rev().collect::<String>()));
    Value::any(texts).with_marks_of([value]).marked(Mark::Hidden)
}
