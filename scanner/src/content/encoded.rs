//! Finds base64 and hex, and decodes it.

use base64::Engine;

use super::formats::Format;
use crate::decode::BASE64;

/// Shorter runs hold no command, and are mostly ordinary words.
const SHORTEST_RUN: usize = 20;
/// Encoders wrap at 60, 64 or 76 columns.
const SHORTEST_WRAPPED_LINE: usize = 56;

fn is_symbol(byte: u8) -> bool {
    static SYMBOLS: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0u8);
        while byte < 128 {
            table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'-' | b'_');
            byte += 1;
        }
        table
    };
    SYMBOLS[usize::from(byte)]
}

/// The length of the run at the start of `bytes`: symbols, `\x41` escapes, and the breaks between wrapped lines.
fn run_length(bytes: &[u8]) -> usize {
    let (mut end, mut line_start) = (0, 0);
    loop {
        match &bytes[end..] {
            [byte, ..] if is_symbol(*byte) => end += 1,
            [b'\\', b'x', ..] => end += 2,
            [b'\n', ..] if end - line_start >= SHORTEST_WRAPPED_LINE => (end, line_start) = (end + 1, end + 1),
            _ => return end,
        }
    }
}

/// Whether decoded bytes are something, and not the noise that a long name or a hash decodes to.
fn is_meaningful(bytes: &[u8]) -> bool {
    let is_plain = |byte: &u8| matches!(byte, b' '..=b'~' | b'\n' | b'\r' | b'\t' | 0);
    let has_words =
        || bytes.split(|byte| !is_plain(byte)).any(|plain| plain.len() >= (bytes.len() * 3 / 4).clamp(12, 40));
    has_words() || (bytes.len() >= 40 && Format::of(bytes).is_some())
}

fn decode(run: &[u8]) -> Option<Vec<u8>> {
    let digits: Vec<u8> = run.iter().copied().filter(|byte| !matches!(byte, b'\\' | b'x' | b'\n')).collect();
    let digits = if run.starts_with(b"0x") { &digits[1..] } else { &digits };
    if let Some(bytes) = hex::decode(digits).ok().filter(|bytes| is_meaningful(bytes)) {
        return Some(bytes);
    }
    let standard = |byte: &u8| match byte {
        b'-' => Some(b'+'),
        b'_' => Some(b'/'),
        b'\n' | b'\\' => None,
        _ => Some(*byte),
    };
    let symbols: Vec<u8> = run.iter().filter_map(standard).collect();
    // Whatever stands just before it, such as a URL's path, shifts the groups of four.
    (0..4).find_map(|skip| {
        let symbols = symbols.get(skip..)?;
        BASE64
            .decode(&symbols[..symbols.len() - usize::from(symbols.len() % 4 == 1)])
            .ok()
            .filter(|bytes| is_meaningful(bytes))
    })
}

/// Each encoded run's offset in `text`, and what it holds.
pub(super) fn find(text: &str) -> impl Iterator<Item = (usize, Vec<u8>)> {
    let (bytes, mut at) = (text.as_bytes(), 0);
    std::iter::from_fn(move || {
        while at < bytes.len() {
            // A run that is long enough would cover this byte, so most of ordinary text is stepped over.
            let ahead = bytes.get(at..at + SHORTEST_RUN)?;
            if let Some(gap) = ahead.iter().rposition(|byte| !is_symbol(*byte) && *byte != b'\\') {
                at += gap + 1;
                continue;
            }
            let (start, length) = (at, run_length(&bytes[at..]));
            at += length.max(1);
            if length >= SHORTEST_RUN
                && let Some(decoded) = decode(&bytes[start..at])
            {
                return Some((start, decoded));
            }
        }
        None
    })
}
