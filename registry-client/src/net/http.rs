//! Requests to one registry: timeouts, retries, limits on replies, and errors that say what to do.

use std::io::Read;
use std::time::{Duration, SystemTime};

use registry_protocol::api::Problem;
use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::header::{LOCATION, RETRY_AFTER};
use reqwest::{Certificate, Method, StatusCode, redirect};
use serde::de::DeserializeOwned;

use super::address::RegistryUrl;
use super::connection::Connection;
use crate::{Error, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// For the reply to start, and then for each further piece of it.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(30);
const RETRIES: u32 = 3;
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// No HTTP library here takes a longer one.
const LONGEST_URL: usize = 65_000;
const LARGEST_JSON: u64 = 256 << 20;

#[derive(Clone)]
pub(crate) struct Http {
    client: Client,
    pub(crate) url: RegistryUrl,
    pub(crate) token: Option<String>,
    /// Whether it stands in for a registry, so that its failures must not pass for that one's.
    pub(crate) is_mirror: bool,
    /// Where downloads may be sent. It gets no token.
    storage: Option<Box<Self>>,
}

fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}

fn retry_after(response: &Response) -> Option<Duration> {
    let text = response.headers().get(RETRY_AFTER)?.to_str().ok()?;
    let until = |date: SystemTime| date.duration_since(SystemTime::now()).unwrap_or_default();
    text.parse().map(Duration::from_secs).ok().or_else(|| httpdate::parse_http_date(text).ok().map(until))
}

impl Http {
    pub(crate) fn new(url: RegistryUrl, token: Option<String>, connection: &Connection) -> Result<Self> {
        connection.check(&url)?;
        // A redirect could lead to a host that the user never configured.
        let mut builder = Client::builder()
            .user_agent(concat!("skill-registry/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(SILENCE_TIMEOUT);
        if url.is_loopback() {
            // Plain HTTP is allowed here because it never leaves the machine.
            builder = builder.no_proxy();
        }
        if url.is_loopback() && url.is_plain_http() {
            builder = builder.tls_certs_only([]);
        } else if let Some(path) = &connection.ca_file {
            let pem = std::fs::read(path).map_err(Error::io("read", path))?;
            let certificates = Certificate::from_pem_bundle(&pem).ok().filter(|certificates| !certificates.is_empty());
            builder = builder.tls_certs_merge(
                certificates.ok_or_else(|| Error::failed(format!("{} holds no PEM certificate", path.display())))?,
            );
        }
        let client =
            builder.build().map_err(|error| Error::failed(format!("can't set up TLS: {}", root_cause(&error))))?;
        let apart = Connection { downloads_from: None, ..connection.clone() };
        let storage =
            connection.downloads_from.clone().map(|url| Self::new(url, None, &apart).map(Box::new)).transpose()?;
        Ok(Self { client, url, token, is_mirror: false, storage })
    }

    pub(crate) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let mut request = self.client.request(method, format!("{}{path}", self.url));
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        request
    }

    fn unreachable(&self, error: &(dyn std::error::Error + 'static)) -> Error {
        let cause = root_cause(error);
        let hint = if cause.contains("certificate") {
            "if a private authority issued its certificate, give --ca-file to `registry trust add`"
        } else {
            "check the URL and your network; `install --offline` works from the cache"
        };
        Error::failed(format!("can't reach {}: {cause}", self.url)).hint(hint)
    }

    /// Sends a request until it is not told to come back later, and gives the last reply.
    pub(crate) fn exchange(&self, request: RequestBuilder) -> Result<Response> {
        let mut request = request
            .build()
            .map_err(|_| Error::failed("the token holds characters that no token has").hint("copy it again"))?;
        if let Some((name, value)) = request.url().query_pairs().max_by_key(|(_, value)| value.len())
            && request.url().as_str().len() > LONGEST_URL
        {
            return Err(Error::failed(format!("the `{name}` has {} bytes, which is too long to send", value.len()))
                .hint("shorten it"));
        }
        let mut attempt = 0;
        loop {
            // A body that is a stream can be sent only once.
            let again = request.try_clone();
            let response = self.client.execute(request).map_err(|error| self.unreachable(&error))?;
            let is_busy = matches!(response.status(), StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE);
            let wait = retry_after(&response).unwrap_or(Duration::from_millis(250 << attempt));
            if is_busy && wait > LONGEST_WAIT {
                return Err(self.refusal(response).hint(format!("try again in {} seconds", wait.as_secs())));
            }
            if !is_busy || attempt >= RETRIES {
                return Ok(response);
            }
            let Some(again) = again else { return Ok(response) };
            std::thread::sleep(wait);
            request = again;
            attempt += 1;
        }
    }

    /// Sends a request once, for a caller that will ask again soon anyway.
    pub(crate) fn send_once(&self, request: RequestBuilder) -> Result<Response> {
        request.send().map_err(|error| self.unreachable(&error))
    }

    /// Like [`exchange`](Self::exchange), but only a success is returned.
    pub(crate) fn send(&self, request: RequestBuilder) -> Result<Response> {
        let response = self.exchange(request)?;
        if response.status().is_success() { Ok(response) } else { Err(self.refusal(response)) }
    }

    /// Follows one redirect, if it is to the storage that the user has named.
    pub(crate) fn download(&self, path: &str) -> Result<Response> {
        if let Some(storage) = &self.storage {
            let response = self.exchange(self.request(Method::GET, path))?;
            let target = response.headers().get(LOCATION).and_then(|target| target.to_str().ok());
            match target
                .and_then(|target| target.strip_prefix(&storage.url.to_string()))
                .filter(|rest| rest.starts_with('/'))
            {
                Some(rest) => return storage.send(storage.request(Method::GET, rest)),
                None if response.status().is_success() => return Ok(response),
                None => {}
            }
        }
        self.send(self.request(Method::GET, path).header("prefer", "no-redirect"))
    }

    fn refusal(&self, response: Response) -> Error {
        let status = response.status();
        if let Some(target) = response.headers().get(LOCATION).and_then(|target| target.to_str().ok()) {
            return Error::failed(format!("{} redirects to {target}", self.url))
                .hint("if the registry has moved, trust its new URL");
        }
        let problem =
            self.body(response, LARGEST_JSON).ok().and_then(|body| serde_json::from_slice::<Problem>(&body).ok());
        let problem = problem.map(|problem| match self.is_mirror && status != StatusCode::NOT_FOUND {
            true => Problem { detail: format!("the mirror {}: {}", self.url, problem.detail), ..problem },
            false => problem,
        });
        problem.map_or_else(
            || Error::failed(format!("{} answered {status}", self.url)).hint("check that this is a registry's URL"),
            Error::from,
        )
    }

    /// Reads at most one byte more than `limit`.
    pub(crate) fn body(&self, response: Response, limit: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        response.take(limit.saturating_add(1)).read_to_end(&mut bytes).map_err(|error| self.unreachable(&error))?;
        Ok(bytes)
    }

    pub(crate) fn json<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        self.read_json(self.exchange(request)?)
    }

    pub(crate) fn read_json<T: DeserializeOwned>(&self, response: Response) -> Result<T> {
        if !response.status().is_success() {
            return Err(self.refusal(response));
        }
        serde_json::from_slice(&self.body(response, LARGEST_JSON)?).map_err(|error| {
            Error::failed(format!("can't read the reply from {}: {error}", self.url))
                .hint("check that this is a registry's URL; if that registry is newer, upgrade this program")
        })
    }
}
