//! The parts of a registry's API for reviewing, and for managing skills and accounts.

mod accounts;
mod assignments;
mod campaigns;
mod collections;
mod fleet;
mod review;
mod skills;
mod upstreams;

use reqwest::Method;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::registry::remote::Remote;
use crate::{Error, Result};

impl Remote {
    fn ask<T: DeserializeOwned>(&self, method: Method, path: &str, body: &impl Serialize) -> Result<T> {
        self.http.json(self.http.request(method, path).json(body))
    }

    fn tell(&self, method: Method, path: &str, body: &impl Serialize) -> Result<()> {
        self.http.send(self.http.request(method, path).json(body)).map(drop)
    }
}

/// This also keeps a secret that was pasted by mistake out of the URL, and so out of proxies' logs.
fn checked_id<'a>(id: &'a str, what: &str) -> Result<&'a str> {
    if id.is_empty() || !id.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        return Err(
            Error::failed(format!("that is not a {what}'s id")).hint(format!("`registry {what} list` shows the ids"))
        );
    }
    Ok(id)
}
