//! One registry's API.

use std::sync::Arc;
use std::time::Duration;

use registry_protocol::api::{
    Category, Found, Page, PublishQuery, Published, RegistryInfo, SearchQuery, SkillDetail, SkillSummary, TagTarget,
    VersionDetail, Whoami, WithDeprecations, WithLaterScopes,
};
use registry_protocol::{RegistryKey, SkillName, Tag, VerifiedArchive, VerifiedRelease, Version};
use registry_scanner::{CheckedSkill, Policy, Scan};
use reqwest::Method;
use reqwest::header::CONTENT_TYPE;
use serde::de::DeserializeOwned;

use super::bundle::Bundle;
use super::log::Logs;
use crate::net::address::RegistryUrl;
use crate::net::connection::Connection;
use crate::net::http::Http;
use crate::{Error, ErrorKind, Result};

const UPLOAD_TIMEOUT: Duration = Duration::from_secs(600);

/// A registry, with the user's key and token for it. What it says about skills is unsigned, and only for display.
#[derive(Clone)]
pub struct Remote {
    pub(crate) http: Http,
    /// The registry's own, though `http` may lead to its mirror.
    url: RegistryUrl,
    key: Option<RegistryKey>,
    pub(crate) logs: Logs,
    /// Stands in for the server, as a source of releases.
    pub(crate) bundle: Option<Arc<Bundle>>,
}

pub(crate) fn not_trusted(url: &RegistryUrl, cause: &str) -> Error {
    Error::new(ErrorKind::Untrusted, format!("{url} {cause}"))
        .hint(format!("if you trust it, get its key from its operator and run `registry trust add {url} --key KEY`"))
}

impl Remote {
    pub(crate) fn new(
        url: RegistryUrl,
        key: Option<RegistryKey>,
        token: Option<String>,
        connection: &Connection,
        logs: &Logs,
    ) -> Result<Self> {
        let mut http = Http::new(connection.place(&url).clone(), token, connection)?;
        http.is_mirror = http.url != url;
        Ok(Self { http, url, key, logs: logs.clone(), bundle: None })
    }

    /// The registry's own address, even if requests go to its mirror.
    pub fn url(&self) -> &RegistryUrl {
        &self.url
    }

    /// The mirror or the bundle that answers in the registry's place, and so may be behind it or have less.
    pub(crate) fn stand_in(&self) -> Option<String> {
        match &self.bundle {
            Some(bundle) => Some(format!("the bundle {}", bundle.path.display())),
            None if self.http.url != self.url => Some(format!("the mirror {}", self.http.url)),
            None => None,
        }
    }

    /// Fails for a mirror, with the place to go instead.
    pub fn origin_info(&self) -> Result<RegistryInfo> {
        let info = self.info()?;
        let Some(origin) = &info.mirror_of else { return Ok(info) };
        let first = format!("; first run `registry trust add {} --key KEY --no-mirror`", self.url);
        Err(Error::failed(format!("{} is a read-only mirror", self.http.url))
            .hint(format!("publish to {origin}{}", if self.stand_in().is_some() { &first } else { "" })))
    }

    pub(crate) fn key(&self) -> Result<&RegistryKey> {
        self.key.as_ref().ok_or_else(|| not_trusted(self.url(), "is not allowlisted with a pinned key"))
    }

    pub(crate) fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.http.json(self.http.request(Method::GET, path))
    }

    /// Asks the server to describe itself. The key in the reply is only its claim.
    pub fn info(&self) -> Result<RegistryInfo> {
        self.get("/v1/registry")
    }

    /// Asks which user the token belongs to, and what it may do.
    pub fn whoami(&self) -> Result<Whoami> {
        self.get("/v1/whoami")
    }

    /// Like [`whoami`](Self::whoami), with the scopes that only a later release knows.
    pub fn whoami_in_full(&self) -> Result<WithLaterScopes<Whoami>> {
        self.get("/v1/whoami")
    }

    /// Gets one page of the skills that match a query.
    pub fn search(&self, query: &SearchQuery) -> Result<Page<SkillSummary>> {
        self.http.json(self.http.request(Method::GET, "/v1/search").query(query))
    }

    /// Like [`search`](Self::search), with which skills are only related, and with their deprecations.
    pub fn search_in_full(&self, query: &SearchQuery) -> Result<WithDeprecations<Page<Found>>> {
        self.http.json(self.http.request(Method::GET, "/v1/search").query(query))
    }

    /// Like [`skill`](Self::skill), with its deprecation.
    pub fn skill_in_full(&self, name: &SkillName) -> Result<WithDeprecations<SkillDetail>> {
        self.get(&format!("/v1/skills/{name}"))
    }

    /// Lists the categories that skills are filed under.
    pub fn categories(&self) -> Result<Vec<Category>> {
        self.get("/v1/categories")
    }

    /// Gets a skill's details and its list of versions.
    pub fn skill(&self, name: &SkillName) -> Result<SkillDetail> {
        self.get(&format!("/v1/skills/{name}"))
    }

    /// Gets one version's details, including its list of files.
    pub fn version(&self, name: &SkillName, version: &Version) -> Result<VersionDetail> {
        self.get(&format!("/v1/skills/{name}/{version}"))
    }

    /// Uploads a new version. The reply says whether it was published or held for review.
    pub fn publish(&self, skill: &CheckedSkill, query: &PublishQuery) -> Result<Published> {
        let request = self.http.request(Method::POST, "/v1/skills").query(query).timeout(UPLOAD_TIMEOUT);
        self.http.json(request.header(CONTENT_TYPE, "application/zip").body(skill.pack()))
    }

    /// Points a tag at a version, or with `None` removes it.
    pub fn set_tag(&self, name: &SkillName, tag: &Tag, version: Option<Version>) -> Result<()> {
        let path = format!("/v1/skills/{name}/tags/{tag}");
        self.set(&path, version.map(|version| TagTarget { version }))
    }

    /// Puts `body` at `path`, or with `None` deletes what is there.
    pub(crate) fn set(&self, path: &str, body: Option<impl serde::Serialize>) -> Result<()> {
        let request = match body {
            Some(body) => self.http.request(Method::PUT, path).json(&body),
            None => self.http.request(Method::DELETE, path),
        };
        self.http.send(request).map(drop)
    }

    pub(crate) fn download(&self, release: &VerifiedRelease) -> Result<VerifiedArchive> {
        if let Some(bundle) = &self.bundle {
            return bundle.archive(release);
        }
        let path = format!("/v1/skills/{}/{}/archive", release.name, release.version);
        let limit = release.size.min(Policy::for_release(Default::default()).limits().archive_bytes());
        let bytes = self.http.body(self.http.download(&path)?, limit)?;
        Ok(release.verify_archive(bytes)?)
    }

    /// Downloads and scans a version that waits for review or was rejected. It is not signed, so nothing is verified.
    #[doc(hidden)]
    pub fn read_unsigned(&self, name: &SkillName, version: &Version) -> Result<Scan> {
        let policy = Policy::for_release(Default::default());
        let reply = self.http.download(&format!("/v1/skills/{name}/{version}/archive"))?;
        Ok(Scan::archive(&self.http.body(reply, policy.limits().archive_bytes())?, &policy))
    }

    /// Downloads a release, verifies it and scans it in memory, without installing it.
    pub fn read(&self, release: &VerifiedRelease) -> Result<Scan> {
        Ok(Scan::archive(self.download(release)?.bytes(), &Policy::for_release(release.overrides.clone())))
    }
}
