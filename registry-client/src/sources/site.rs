//! Downloads from an outside source, and from no host that the user didn't name.

use std::cell::RefCell;
use std::collections::BTreeMap;

use reqwest::header::LOCATION;
use reqwest::{Method, StatusCode};
use serde::de::DeserializeOwned;
use url::{Position, Url};

use super::OutsideOptions;
use crate::net::address::RegistryUrl;
use crate::net::http::Http;
use crate::{Error, ErrorKind, Result};

const MOST_REDIRECTS: usize = 5;
const LARGEST_JSON: u64 = 64 << 20;

pub(super) struct Site {
    pub(super) url: RegistryUrl,
    options: OutsideOptions,
    /// By origin.
    clients: RefCell<BTreeMap<String, Http>>,
}

impl Site {
    pub(super) fn new(address: &str, options: &OutsideOptions) -> Result<Self> {
        let url: RegistryUrl = address.split("/.well-known/").next().unwrap_or_default().parse()?;
        Ok(Self { url, options: options.clone(), clients: RefCell::default() })
    }

    /// `path`, which starts with `/`, below the source's address.
    pub(super) fn at(&self, path: &str) -> Result<Url> {
        Url::parse(&format!("{}{path}", self.url)).map_err(Error::failed)
    }

    fn client(&self, url: &Url) -> Result<Http> {
        let origin = url.origin().ascii_serialization();
        let host = &url[Position::BeforeHost..Position::AfterPort];
        let is_own = url.origin() == self.at("/")?.origin();
        if !is_own && !self.options.allowed_hosts.iter().any(|allowed| allowed.eq_ignore_ascii_case(host)) {
            return Err(Error::new(ErrorKind::Untrusted, format!("{} sends a download to {origin}", self.url))
                .hint(format!("if that host may be contacted, add --allow-host {host}")));
        }
        if let Some(http) = self.clients.borrow().get(&origin) {
            return Ok(http.clone());
        }
        let place = origin.parse()?;
        // The token is for the source itself, never for a host that it sends a download to.
        let token = if is_own { self.options.token.clone() } else { None };
        self.options.connection.check(&place).map_err(|error| error.hint("use https, or add --allow-http"))?;
        let http = Http::new(place, token, &self.options.connection)?;
        Ok(self.clients.borrow_mut().entry(origin).or_insert(http).clone())
    }

    /// None for a 404.
    fn find(&self, mut url: Url, limit: u64) -> Result<Option<Vec<u8>>> {
        for _ in 0..=MOST_REDIRECTS {
            let http = self.client(&url)?;
            let shown = url[..Position::AfterPath].to_owned();
            let reply = http.exchange(http.request(Method::GET, &url[Position::BeforePath..Position::AfterQuery]));
            let reply = reply.map_err(|error| error.hint("check the address and your network"))?;
            let next = reply.headers().get(LOCATION).and_then(|target| url.join(target.to_str().ok()?).ok());
            match (reply.status(), next) {
                (status, Some(next)) if status.is_redirection() => url = next,
                (StatusCode::NOT_FOUND, _) => return Ok(None),
                (status, _) if status.is_success() => {
                    let bytes = http.body(reply, limit)?;
                    if bytes.len() as u64 > limit {
                        return Err(Error::failed(format!("{shown} is larger than the {limit} bytes allowed")));
                    }
                    return Ok(Some(bytes));
                }
                (status, _) => {
                    return Err(Error::failed(format!("{shown} answered {status}")).hint(
                        "if it needs a token, set REGISTRY_IMPORT_TOKEN; if it is a repository, add --from git",
                    ));
                }
            }
        }
        Err(Error::failed(format!("{} redirects more than {MOST_REDIRECTS} times", self.url)))
    }

    pub(super) fn bytes(&self, url: &Url, limit: u64) -> Result<Vec<u8>> {
        let missing =
            || Error::new(ErrorKind::NotFound, format!("{} is listed, but not there", &url[..Position::AfterPath]));
        self.find(url.clone(), limit)?.ok_or_else(missing)
    }

    /// None if there is no JSON there: many sites answer any address with a page.
    pub(super) fn json<T: DeserializeOwned>(&self, url: &Url) -> Result<Option<T>> {
        let Some(bytes) = self.find(url.clone(), LARGEST_JSON)? else { return Ok(None) };
        let text = String::from_utf8_lossy(&bytes);
        let text = text.trim_start_matches('\u{feff}').trim_start();
        if !text.starts_with('{') {
            return Ok(None);
        }
        serde_json::from_str(text).map(Some).map_err(|error| Error::failed(format!("can't read {url}: {error}")))
    }
}
