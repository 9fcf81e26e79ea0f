//! Decides whether a request is from the browser that opened the link.
//!
//! A browser sends a cookie to every port of a host. So the pages are also below a secret path, which is the cookie's
//! path too, and no other program on this machine is sent either.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};

use hyper::Method;
use hyper::header::{COOKIE, HOST, ORIGIN};
use hyper::http::request::Parts;
use registry_client::{Error, Result};
use registry_protocol::Hash;

pub(super) struct Guard {
    host: String,
    link: String,
    is_link_used: AtomicBool,
    folder: String,
    cookie: String,
}

pub(super) enum Verdict<'a> {
    /// The link, for the first time.
    SignIn {
        cookie: String,
        home: String,
    },
    Page(&'a str),
    Refuse(&'static str),
}

fn secret() -> Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(Error::failed)?;
    Ok(format!("{:.32}", Hash::of(bytes)))
}

/// By their hashes, so that the time tells nothing.
fn is_same(given: &str, secret: &str) -> bool {
    Hash::of(given) == Hash::of(secret)
}

impl Guard {
    pub(super) fn new(address: SocketAddr) -> Result<Self> {
        let cookie = format!("registry_ui={}", secret()?);
        Ok(Self { host: address.to_string(), link: secret()?, is_link_used: false.into(), folder: secret()?, cookie })
    }

    pub(super) fn link(&self) -> String {
        format!("http://{}/{}", self.host, self.link)
    }

    pub(super) fn judge<'a>(&self, request: &'a Parts) -> Verdict<'a> {
        let header = |name| request.headers.get(name).map(|value| value.to_str().unwrap_or_default());
        // Another name for this address is a site that has pointed its own name here.
        if header(HOST) != Some(&self.host) {
            return Verdict::Refuse("This page answers only at the address in its link.");
        }
        let is_from_here = header(ORIGIN).map(|origin| origin.strip_prefix("http://") == Some(&self.host));
        if !is_from_here.unwrap_or(request.method == Method::GET) {
            return Verdict::Refuse("This page takes requests only from itself.");
        }
        let path = request.uri.path().trim_start_matches('/');
        if request.method == Method::GET && is_same(path, &self.link) {
            if self.is_link_used.swap(true, Ordering::SeqCst) {
                return Verdict::Refuse(
                    "This link has been used. If that was not you, stop `registry ui` now. Start it again for a new link.",
                );
            }
            let home = format!("/{}/", self.folder);
            return Verdict::SignIn { cookie: format!("{}; Path={home}; HttpOnly; SameSite=Lax", self.cookie), home };
        }
        let mut cookies = header(COOKIE).unwrap_or_default().split(';').map(str::trim);
        match path.split_once('/') {
            Some((folder, page)) if is_same(folder, &self.folder) && cookies.any(|it| is_same(it, &self.cookie)) => {
                Verdict::Page(page)
            }
            _ => Verdict::Refuse(
                "Open the link that `registry ui` printed. If it has been used, start the command again.",
            ),
        }
    }
}
