//! Takes real values out of a reply as it streams by.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use base64::Engine;
use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD};
use hyper::body::{Body, Bytes, Frame};
use memchr::memmem;

use super::secrets::{Secret, url_encoded};

/// A shorter piece of base64 would turn up by chance.
const SHORTEST_ENCODED: usize = 8;

/// Each form of a real value, with what the script gets in its place.
#[derive(Default)]
pub(super) struct Swaps(Vec<(Vec<u8>, Vec<u8>)>);

impl Swaps {
    pub(super) fn add(&mut self, real: &str, shown: &str) {
        if real != shown && !real.is_empty() && self.0.iter().all(|(known, _)| known != real.as_bytes()) {
            self.0.push((real.into(), shown.into()));
        }
    }

    /// Adds the value as it is, and as a URL, JSON or base64 would have it.
    pub(super) fn add_secret(&mut self, Secret { value, placeholder, .. }: &Secret) {
        let json = serde_json::Value::from(value.as_str()).to_string();
        let (json, encoded) = (&json[1..json.len() - 1], url_encoded(value));
        for form in [value, json, &json.replace('/', "\\/"), &encoded, &encoded.replace("%2F", "/")] {
            self.add(form, placeholder);
        }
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

    /// Where the bytes end in what may be the start of a real value.
    fn unfinished(&self, bytes: &[u8]) -> usize {
        let longest = self.0.iter().map(|(real, _)| real.len()).max().unwrap_or(0);
        let is_start = |rest: &[u8]| self.0.iter().any(|(real, _)| real.len() > rest.len() && real.starts_with(rest));
        (bytes.len().saturating_sub(longest)..bytes.len()).find(|at| is_start(&bytes[*at..])).unwrap_or(bytes.len())
    }

    /// Takes from `waiting` all that can be passed on. Unless it is the end, what may still become a value stays.
    pub(super) fn drain(&self, waiting: &mut Vec<u8>, is_end: bool) -> Vec<u8> {
        let limit = if is_end { waiting.len() } else { self.unfinished(waiting) };
        let mut found: Vec<_> = Vec::new();
        for (real, shown) in &self.0 {
            found.extend(memmem::find_iter(waiting, real).map(|start| (start, start + real.len(), shown)));
        }
        found.sort_by_key(|(start, end, _)| (*start, std::cmp::Reverse(*end)));
        let (mut clean, mut done) = (Vec::with_capacity(waiting.len()), 0);
        for (start, end, shown) in found.into_iter().take_while(|(start, ..)| *start < limit) {
            if start >= done {
                clean.extend_from_slice(&waiting[done..start]);
                clean.extend_from_slice(shown);
            }
            done = done.max(end);
        }
        let limit = limit.max(done);
        clean.extend_from_slice(&waiting[done..limit]);
        waiting.drain(..limit);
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
        let (swaps, text) = (swaps("ab/ab/a"), br"ab/ab/a, aab\/ab\/a ab%2Fab%2Faab/ab/a ab/ab");
        for size in 1..=text.len() {
            let mut waiting = Vec::new();
            let mut clean = Vec::new();
            for piece in text.chunks(size) {
                waiting.extend_from_slice(piece);
                clean.extend(swaps.drain(&mut waiting, false));
            }
            clean.extend(swaps.drain(&mut waiting, true));
            assert_eq!(String::from_utf8(clean).unwrap(), "HID, aHID HIDHID ab/ab", "{size}");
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
