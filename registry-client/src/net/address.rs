//! Where a registry is.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use url::{Host, Url};

use crate::Error;

/// A registry's URL in one spelling, so that equal means the same place. It holds nothing that a shell reads.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct RegistryUrl(Url);

impl RegistryUrl {
    pub(crate) fn is_plain_http(&self) -> bool {
        self.0.scheme() == "http"
    }

    pub(crate) fn is_loopback(&self) -> bool {
        is_loopback(&self.0)
    }
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

impl FromStr for RegistryUrl {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let is_plain = |url: &Url| {
            let is_inert = url.as_str().chars().all(|c| c.is_ascii_alphanumeric() || "-._~:/%[]".contains(c));
            matches!(url.scheme(), "http" | "https") && is_inert
        };
        let mut url = Url::parse(text.trim()).ok().filter(is_plain).ok_or_else(|| {
            let shown = text.rsplit('@').next().unwrap_or_default();
            Error::failed(format!(
                "`{shown}` is not a registry's URL; write https://HOST, with no user, password or query"
            ))
        })?;
        let path = url.path().trim_end_matches('/').to_owned();
        url.set_path(&path);
        Ok(Self(url))
    }
}

impl fmt::Display for RegistryUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.0.as_str().trim_end_matches('/'))
    }
}

impl TryFrom<String> for RegistryUrl {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl From<RegistryUrl> for String {
    fn from(url: RegistryUrl) -> Self {
        url.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::RegistryUrl;

    #[test]
    fn urls_are_compared_parsed_and_never_by_prefix() {
        let parse = |text: &str| text.parse::<RegistryUrl>().ok();
        let url = parse("https://skills.example.com");
        assert_eq!(parse(" HTTPS://Skills.Example.com:443/"), url);
        for other in
            ["https://skills.example.com.example.net", "http://skills.example.com", "https://skills.example.com/a"]
        {
            assert_ne!(parse(other), url);
        }
        for bad in [
            "https://skills.example.com@example.net",
            "skills.example.com",
            "file:///a",
            "https://a/$(x)",
            "https://a?b",
        ] {
            assert_eq!(parse(bad), None, "{bad}");
        }
    }
}
