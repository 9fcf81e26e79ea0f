//! Puts real values into a request, in place of the placeholders that a script has.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hyper::header::{HeaderMap, HeaderValue};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::scrub::Swaps;
use crate::grant::{BoundSecret, Host, Place, Power, Refusal};
use crate::{Error, Result};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

pub(crate) struct Secret {
    pub(crate) bound: BoundSecret,
    pub(crate) value: String,
    pub(crate) placeholder: String,
}

/// A new random word, which no encoding of a URL or a header changes.
pub(crate) fn placeholder() -> Result<String> {
    let random = || getrandom::u64().map_err(Error::failed);
    Ok(format!("placeholder{:016x}{:016x}", random()?, random()?))
}

fn url_encoded(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// The scheme, and what it encodes, of a `Basic` login.
fn basic_login(value: &str) -> Option<(&str, String)> {
    let (scheme, encoded) = value.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("basic"))?;
    Some((scheme, String::from_utf8(BASE64_STANDARD.decode(encoded.trim()).ok()?).ok()?))
}

/// One request on its way to `host`.
pub(super) struct Filling<'a> {
    pub(super) secrets: &'a [Secret],
    pub(super) host: &'a Host,
    pub(super) is_confidential: bool,
    /// The placeholders that were sent as they are.
    pub(super) withheld: Vec<Refusal>,
    /// The encoded logins that were sent, which a reply may repeat.
    pub(super) swaps: Swaps,
}

impl Filling<'_> {
    fn fill(&mut self, text: &str, place: Option<Place>, encode: fn(&str) -> String) -> String {
        let mut filled = text.to_owned();
        let is_for_here =
            |secret: &&Secret| secret.bound.host.includes(self.host) && Some(&secret.bound.place) == place.as_ref();
        for secret in self.secrets.iter().filter(is_for_here).filter(|_| self.is_confidential) {
            filled = filled.replace(&secret.placeholder, &encode(&secret.value));
        }
        for secret in self.secrets.iter().filter(|secret| filled.contains(&secret.placeholder)) {
            let (variable, host) = (secret.bound.variable.clone(), self.host.briefly());
            let start = format!("{host} got the placeholder for {variable}");
            self.withheld.push(match place.clone() {
                _ if !self.is_confidential => Refusal::new(format!("{start}, since the request had no TLS"), None),
                None => Refusal::new(format!("{start}, in a place that no secret can go"), None),
                Some(place) => Refusal::new(
                    format!("{start}, which is not granted for {place} there"),
                    Some(Power::Secret(BoundSecret { variable, host, place })),
                ),
            });
        }
        filled
    }

    pub(super) fn headers(&mut self, headers: &mut HeaderMap) {
        for (name, value) in headers {
            let Ok(text) = value.to_str() else { continue };
            let place = Place::parse(&format!("header={name}"));
            let filled = match basic_login(text) {
                Some((scheme, login)) => {
                    let filled = self.fill(&login, place, str::to_owned);
                    let [real, shown] = [&filled, &login].map(|login| BASE64_STANDARD.encode(login));
                    self.swaps.add(&real, &shown);
                    format!("{scheme} {real}")
                }
                None => self.fill(text, place, str::to_owned),
            };
            if let Ok(filled) = HeaderValue::from_str(&filled) {
                *value = filled;
            }
        }
    }

    /// `target` is a path with its query.
    pub(super) fn target(&mut self, target: &str) -> String {
        let Some((path, query)) = target.split_once('?') else { return self.fill(target, None, url_encoded) };
        let mut pairs = Vec::new();
        for pair in query.split('&') {
            pairs.push(match pair.split_once('=') {
                Some((name, value)) => {
                    format!("{name}={}", self.fill(value, Place::parse(&format!("query={name}")), url_encoded))
                }
                None => pair.to_owned(),
            });
        }
        format!("{}?{}", self.fill(path, None, url_encoded), pairs.join("&"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The request as it leaves, for a secret that is granted so.
    fn sent(granted: &str, host: &str, is_confidential: bool) -> String {
        let secrets = [Secret { bound: granted.parse().unwrap(), value: "re&al".into(), placeholder: "fake".into() }];
        let host = host.parse().unwrap();
        let mut filling =
            Filling { secrets: &secrets, host: &host, is_confidential, withheld: Vec::new(), swaps: Swaps::default() };
        let mut headers = HeaderMap::new();
        headers.insert("authorization", "Bearer fake".parse().unwrap());
        headers.insert("x-key", "fake".parse().unwrap());
        filling.headers(&mut headers);
        let values: Vec<_> = headers.values().map(|value| value.to_str().unwrap()).collect();
        format!("{} {}", filling.target("/fake?key=fake&q=fake"), values.join(" "))
    }

    #[test]
    fn the_value_goes_only_to_its_host_and_port_in_its_one_place_and_never_in_the_open() {
        let untouched = "/fake?key=fake&q=fake Bearer fake fake";
        assert_eq!(sent("T=a.com", "a.com:443", true), "/fake?key=fake&q=fake Bearer re&al fake");
        assert_eq!(sent("T=a.com,header=X-Key", "a.com:443", true), "/fake?key=fake&q=fake Bearer fake re&al");
        assert_eq!(sent("T=a.com,query=key", "a.com:443", true), "/fake?key=re%26al&q=fake Bearer fake fake");
        assert_eq!(sent("T=a.com", "a.com:80", false), untouched);
        assert_eq!(sent("T=a.com", "a.com:8443", true), untouched);
        assert_eq!(sent("T=a.com", "b.a.com:443", true), untouched);
    }
}
