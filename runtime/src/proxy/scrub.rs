//! Takes real values out of a reply as it streams by.

use std::pin::Pin;
use std::sync::LazyLock;
use std::task::{Context, Poll, ready};

use base64::Engine;
use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD};
use hyper::body::{Body, Bytes, Frame};

use super::secrets::Secret;

/// A shorter piece of base64 would turn up by chance.
const SHORTEST_ENCODED: usize = 8;

/// How far some bytes go towards being a value.
enum Match {
    None,
    /// They end before that can be told.
    Start,
    /// Of this many bytes.
    Whole(usize),
}

/// The ways that a URL, JSON or HTML may write a byte, other than as itself. Their letters may be in either case.
fn escapes(byte: u8) -> Vec<Vec<u8>> {
    let mut all =
        vec![format!("%{byte:02x}"), format!("%25{byte:02x}"), format!("\\u{byte:04x}"), format!("\\x{byte:02x}")];
    all.extend([format!("&#{byte};"), format!("&#x{byte:x};")]);
    let others = [
        (b'/', "\\/"),
        (b'"', "\\\""),
        (b'\\', "\\\\"),
        (b' ', "+"),
        (b'&', "&amp;"),
        (b'<', "&lt;"),
        (b'>', "&gt;"),
        (b'"', "&quot;"),
    ];
    all.extend(others.iter().filter(|(own, _)| *own == byte).map(|(_, escape)| (*escape).to_owned()));
    all.into_iter().map(String::into_bytes).collect()
}

static ESCAPES: LazyLock<Vec<Vec<Vec<u8>>>> = LazyLock::new(|| (0..=u8::MAX).map(escapes).collect());

/// Whether `bytes` start with `value`, each of whose bytes may be escaped.
fn compare(bytes: &[u8], value: &[u8], is_end: bool) -> Match {
    // Where the part that has matched so far may end. There are several only if the value has `%`, `\` or `&`.
    let mut ends = vec![0];
    for byte in value {
        let mut next = Vec::new();
        for end in ends {
            let rest = &bytes[end..];
            next.extend((rest.first() == Some(byte)).then_some(end + 1));
            for escape in &ESCAPES[usize::from(*byte)] {
                let shared = escape.len().min(rest.len());
                match rest[..shared].eq_ignore_ascii_case(&escape[..shared]) {
                    true if shared == escape.len() => next.push(end + shared),
                    true if !is_end => return Match::Start,
                    _ => {}
                }
            }
        }
        next.sort_unstable();
        next.dedup();
        if next.is_empty() {
            return Match::None;
        }
        ends = next;
    }
    Match::Whole(ends[ends.len() - 1])
}

/// Each form of a real value, with what the script gets in its place. The longest is first.
#[derive(Default)]
pub(super) struct Swaps(Vec<(Vec<u8>, Vec<u8>)>);

impl Swaps {
    pub(super) fn add(&mut self, real: &str, shown: &str) {
        if real != shown && !real.is_empty() && self.0.iter().all(|(known, _)| known != real.as_bytes()) {
            self.0.push((real.into(), shown.into()));
            self.0.sort_by_key(|(real, _)| std::cmp::Reverse(real.len()));
        }
    }

    /// Adds the value as it is, and as base64 would have it.
    pub(super) fn add_secret(&mut self, Secret { value, placeholder, .. }: &Secret) {
        self.add(value, placeholder);
        // It can start at any of three places in a group, and the groups at its ends depend on what is around it.
        for skipped in 0..3.min(value.len()) {
            let rest = &value.as_bytes()[skipped..];
            for engine in [BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD] {
                let whole_groups = engine.encode(&rest[..rest.len() / 3 * 3]);
                if whole_groups.len() >= SHORTEST_ENCODED {
                    self.add(&whole_groups, &engine.encode(&placeholder[..placeholder.len() / 3 * 3]));
                }
            }
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Takes from `waiting` all that can be passed on. Unless it is the end, what may still become a value stays.
    pub(super) fn drain(&self, waiting: &mut Vec<u8>, is_end: bool) -> Vec<u8> {
        let (mut clean, mut at) = (Vec::with_capacity(waiting.len()), 0);
        'bytes: while let Some(&byte) = waiting.get(at) {
            for (real, shown) in
                self.0.iter().filter(|(real, _)| real[0] == byte || matches!(byte, b'%' | b'\\' | b'&'))
            {
                match compare(&waiting[at..], real, is_end) {
                    Match::None => {}
                    Match::Start => break 'bytes,
                    Match::Whole(length) => {
                        clean.extend_from_slice(shown);
                        at += length;
                        continue 'bytes;
                    }
                }
            }
            clean.push(byte);
            at += 1;
        }
        waiting.drain(..at);
        clean
    }

    pub(super) fn clean(&self, bytes: &[u8]) -> Vec<u8> {
        self.drain(&mut bytes.to_vec(), true)
    }
}

/// A body without the real values, and without its trailers.
pub(super) struct Scrubbed {
    /// None once it has ended.
    body: Option<reqwest::Body>,
    swaps: Swaps,
    waiting: Vec<u8>,
}

impl Scrubbed {
    pub(super) fn new(body: reqwest::Body, swaps: Swaps) -> Self {
        Self { body: Some(body), swaps, waiting: Vec::new() }
    }
}

impl Body for Scrubbed {
    type Data = Bytes;
    type Error = reqwest::Error;

    fn poll_frame(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Self::Error>>> {
        let this = self.get_mut();
        while let Some(body) = &mut this.body {
            match ready!(Pin::new(body).poll_frame(context)) {
                Some(frame) => this.waiting.extend_from_slice(&frame?.into_data().unwrap_or_default()),
                None => this.body = None,
            }
            let clean = this.swaps.drain(&mut this.waiting, this.body.is_none());
            if !clean.is_empty() {
                return Poll::Ready(Some(Ok(Frame::data(clean.into()))));
            }
        }
        Poll::Ready(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn swaps(value: &str) -> Swaps {
        let mut swaps = Swaps::default();
        swaps.add_secret(&Secret { bound: "T=a.com".parse().unwrap(), value: value.into(), placeholder: "HID".into() });
        swaps
    }

    #[test]
    fn a_value_is_taken_out_wherever_the_stream_is_cut() {
        let (swaps, text) = (swaps("ab/ab/a"), br"ab/ab/a, aab\/ab\/a ab%2Fab%2faab/ab/a \u0061b\u002Fab&#47;a ab/ab");
        for size in 1..=text.len() {
            let mut waiting = Vec::new();
            let mut clean = Vec::new();
            for piece in text.chunks(size) {
                waiting.extend_from_slice(piece);
                clean.extend(swaps.drain(&mut waiting, false));
            }
            clean.extend(swaps.drain(&mut waiting, true));
            assert_eq!(String::from_utf8(clean).unwrap(), "HID, aHID HIDHID HID ab/ab", "{size}");
        }
    }

    #[test]
    fn what_cannot_be_a_value_is_passed_on_at_once() {
        assert_eq!(swaps("token-123456").drain(&mut b"data: 1\n\n".to_vec(), false), b"data: 1\n\n");
    }

    #[test]
    fn a_value_is_taken_out_of_base64() {
        for before in ["", "u:", "Bearer "] {
            let clean =
                swaps("token-123456").clean(BASE64_STANDARD_NO_PAD.encode(format!("{before}token-123456!")).as_bytes());
            let decoded = String::from_utf8(BASE64_STANDARD_NO_PAD.decode(clean).unwrap()).unwrap();
            assert!(decoded.contains("HID") && !decoded.contains("n-1"), "{decoded}");
        }
    }
}
