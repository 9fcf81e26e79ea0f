//! How an author proves where a version is from: with their own key, or with a CI job's token.

use std::path::{Path, PathBuf};

use registry_protocol::{RegistryKey, Signer};
use reqwest::Method;
use serde::Deserialize;

use super::Client;
use crate::home::{Access, read_text, write_file};
use crate::net::connection::Connection;
use crate::net::http::Http;
use crate::{Error, Result};

const KEY_NAME: &str = "author";

impl Client {
    /// `file`, or else the usual place for the user's key.
    pub fn author_key_path(&self, file: Option<&Path>) -> PathBuf {
        file.map_or_else(|| self.home.state.join("author-key.pem"), Path::to_owned)
    }

    /// Makes an Ed25519 key. It never replaces one.
    pub fn generate_author_key(&self, file: Option<&Path>) -> Result<RegistryKey> {
        let (path, _lock) = (self.author_key_path(file), self.home.lock("trust")?);
        if path.symlink_metadata().is_ok() {
            return Err(Error::failed(format!("{} exists already", path.display()))
                .hint("to replace it, move it away first; your users will then be asked about the new key"));
        }
        let mut seed = [0; 32];
        getrandom::fill(&mut seed).map_err(Error::failed)?;
        write_file(&path, Signer::pem_from_seed(seed).as_bytes(), Access::Private)?;
        Ok(self.author_key(file)?.key().clone())
    }

    /// Reads the author's signing key from `file`, or else from the usual place.
    pub fn author_key(&self, file: Option<&Path>) -> Result<Signer> {
        let path = self.author_key_path(file);
        let missing = || {
            Error::failed(format!("there is no key in {}", path.display()))
                .hint("make one with `registry key generate`")
        };
        Signer::from_pem(KEY_NAME, &read_text(&path)?.ok_or_else(missing)?)
            .map_err(|error| Error::failed(format!("can't use {}: {}", path.display(), error.reason())))
    }
}

/// This CI job's OpenID Connect token: the one in `REGISTRY_ID_TOKEN`, or else one from GitHub Actions for `audience`.
pub fn ci_token(audience: &str) -> Result<String> {
    #[derive(Deserialize)]
    struct Reply {
        value: String,
    }
    let variable =
        |name| std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
    if let Some(token) = variable("REGISTRY_ID_TOKEN") {
        return Ok(token);
    }
    let (url, secret) = variable("ACTIONS_ID_TOKEN_REQUEST_URL").zip(variable("ACTIONS_ID_TOKEN_REQUEST_TOKEN")).ok_or_else(|| {
        Error::failed("this job has no OpenID Connect token")
            .hint("on GitHub, give it `permissions: id-token: write`; on GitLab, list REGISTRY_ID_TOKEN under `id_tokens`")
    })?;
    let url = url::Url::parse(&url)
        .map_err(|error| Error::failed(format!("ACTIONS_ID_TOKEN_REQUEST_URL is not a URL: {error}")))?;
    let http = Http::new(url.origin().ascii_serialization().parse()?, Some(secret), &Connection::default())?;
    let request = http.request(Method::GET, &url[url::Position::BeforePath..]).query(&[("audience", audience)]);
    Ok(http.json::<Reply>(request)?.value)
}
