//! Exports, checks and uploads bundles, and asks after mirrors.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;
use std::time::Duration;

use registry_protocol::api::{ExportRequest, ImportReply, MirrorGrant, MirrorStatus, VersionState};
use registry_protocol::bundle::{Item, Unopened};
use registry_protocol::{History, RegistryKey, SkillName, Version};
use reqwest::Method;
use reqwest::blocking::Body;
use reqwest::header::CONTENT_TYPE;
use serde::Serialize;

use super::Client;
use crate::home::{Access, write_with};
use crate::registry::bundle;
use crate::registry::log::Logs;
use crate::registry::remote::Remote;
use crate::{Error, Result};

/// The reply comes only once the whole bundle is loaded.
const IMPORT_TIMEOUT: Duration = Duration::from_secs(24 * 3600);

/// What a verified bundle holds.
#[derive(Debug, Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct BundleSummary {
    /// The registry's log name.
    pub registry: String,
    /// How many entries the log has at the bundle's head.
    pub size: u64,
    /// When the log's head was signed, in epoch milliseconds.
    pub signed_at: i64,
    /// The size from which it has every change. None if it has chosen skills.
    pub since: Option<u64>,
    /// How many changes of the registry's key it records.
    pub rotations: usize,
    /// How many entries its revocation list has.
    pub revocations: usize,
    /// How many releases it holds, including revoked ones.
    pub release_count: u64,
    /// The size of the bundle's file.
    pub bytes: u64,
    /// Whether this user has seen a longer log.
    pub is_older: bool,
}

/// One release in a bundle.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Bundled {
    /// The skill that it is a version of.
    pub name: SkillName,
    /// The version that the registry signed.
    pub version: Version,
    /// Whether it is published, yanked or revoked, as far as the bundle tells.
    pub state: VersionState,
    /// Whether the skill is private at its registry.
    pub private: bool,
    /// The archive's size in bytes. A revoked release travels without it.
    pub size: Option<u64>,
}

/// Is told the bytes read so far, and each release once its skill has been read.
type Progress<'a> = &'a mut dyn FnMut(u64, &[Bundled]);

fn survey(bundle: Unopened<impl Read>, pinned: &RegistryKey, logs: &Logs, progress: Progress) -> Result<BundleSummary> {
    let known = logs.get(pinned.name())?;
    let reader = bundle.open(pinned, (*known).clone())?;
    let header = reader.header();
    let head = reader.head();
    bundle::check_history(logs, pinned, &known, head)?;
    let mut summary = BundleSummary {
        registry: pinned.name().to_owned(),
        size: head.size,
        signed_at: head.time,
        since: header.span.map(|(from, _)| from),
        rotations: header.log.rotations.len(),
        revocations: header.log.revocations.as_deref().unwrap_or_default().lines().count(),
        is_older: known.head().is_some_and(|known| known.size > head.size),
        ..BundleSummary::default()
    };
    // A yank can follow its release by many leaves, so a skill's releases are told together.
    let mut skill = (None, false);
    let mut history = History::default();
    let mut releases = Vec::new();
    let mut tell = |bytes, history: History, mut releases: Vec<Bundled>| {
        for one in &mut releases {
            one.state = history.state_of(&one.version, one.size.is_none()).0;
        }
        progress(bytes, &releases);
    };
    reader.read(|item, reader| {
        summary.bytes = reader.position();
        match item {
            Item::Leaves { name, private, leaves } => {
                if name != skill.0 {
                    tell(summary.bytes, std::mem::take(&mut history), std::mem::take(&mut releases));
                }
                skill = (name, private);
                for (_, leaf) in leaves {
                    history.apply(leaf);
                }
            }
            Item::Release(carried) => {
                let name = carried.release.name.clone();
                let version = carried.release.version.clone();
                let size = carried.archive.map(|_| carried.release.size);
                releases.push(Bundled { name, version, state: VersionState::Published, private: skill.1, size });
                summary.release_count += 1;
            }
            _ => {}
        }
        tell(summary.bytes, History::default(), Vec::new());
        Ok::<_, Error>(())
    })?;
    tell(summary.bytes, history, releases);
    Ok(summary)
}

fn length_of(path: &Path) -> Result<u64> {
    Ok(path.metadata().map_err(Error::io("read", path))?.len())
}

impl Client {
    /// Verifies a bundle with no network, against `key` or else the pinned one. Nothing is remembered.
    pub fn verify_bundle(&self, path: &Path, key: Option<&RegistryKey>, progress: Progress) -> Result<BundleSummary> {
        let bundle = bundle::open(path)?;
        let key = key.map_or_else(|| self.origin_of_bundle(bundle.log_name()).map(|(_, key)| key), Ok)?;
        let summary = survey(bundle, key, &self.logs, progress)?;
        Ok(BundleSummary { bytes: length_of(path)?, ..summary })
    }
}

/// Passes on what it reads to `seen`.
struct Watched<R, F>(R, F);

impl<R: Read, F: FnMut(&[u8]) -> io::Result<()>> Read for Watched<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        self.1(&buffer[..length]).map(|()| length)
    }
}

impl Remote {
    /// Writes a bundle, verifying it as it arrives. The file appears whole, or not at all.
    pub fn export(&self, request: &ExportRequest, path: &Path, progress: Progress) -> Result<BundleSummary> {
        let through_mirror = |error: Error| match self.info().ok().and_then(|info| info.mirror_of) {
            Some(origin) => error.hint(format!(
                "it is a mirror; run `registry trust add {origin} --key KEY --mirror {}`",
                self.http.url
            )),
            None => error,
        };
        let key = self.key().map_err(through_mirror)?;
        let mut disk_error = None;
        if path.exists() && (!path.is_file() || (length_of(path)? > 0 && bundle::open(path).is_err())) {
            return Err(Error::failed(format!("{} is there already, and is not a bundle", path.display()))
                .hint("name another file"));
        }
        let summary = write_with(path, Access::Private, |file| {
            let reply = self.http.send(self.http.request(Method::POST, "/v1/mirror/export").json(request))?;
            let copy = |bytes: &[u8]| file.write_all(bytes).inspect_err(|error| disk_error = Some(error.to_string()));
            let bundle = Unopened::new(BufReader::with_capacity(1 << 16, Watched(reply, copy))).map_err(Error::from);
            bundle.and_then(|bundle| survey(bundle, key, &self.logs, progress)).map_err(|error| {
                let message = format!("the export from {} failed: {error}", self.http.url);
                Error { message, ..error }.hint("try again; if it fails again, tell the registry's operator")
            })
        });
        if let Some(cause) = disk_error {
            return Err(Error::failed(format!("can't write {}: {cause}", path.display())));
        }
        Ok(BundleSummary { bytes: summary.as_ref().map_or(Ok(0), |_| length_of(path))?, ..summary? })
    }

    /// Uploads a bundle to an offline mirror. `progress` is told how many more bytes were sent.
    pub fn import(&self, path: &Path, mut progress: impl FnMut(u64) + Send + 'static) -> Result<ImportReply> {
        bundle::open(path)?;
        // A wrong server or token is found before the upload, not by a broken connection during it.
        self.mirror_status()?;
        self.mirror_grants()?;
        let file = Watched(File::open(path).map_err(Error::io("read", path))?, move |bytes: &[u8]| {
            progress(bytes.len() as u64);
            Ok(())
        });
        let request = self.http.request(Method::POST, "/v1/mirror/import").timeout(IMPORT_TIMEOUT);
        self.http.json(request.header(CONTENT_TYPE, "application/x-tar").body(Body::sized(file, length_of(path)?)))
    }

    /// Asks a mirror how up to date it is.
    pub fn mirror_status(&self) -> Result<MirrorStatus> {
        self.get("/v1/mirror/status")
    }

    /// Lists which of a mirror's users and teams may read which private skills.
    pub fn mirror_grants(&self) -> Result<Vec<MirrorGrant>> {
        self.get("/v1/mirror/grants")
    }

    /// Lets a mirror's user or team read private skills, or with `false` takes that back.
    pub fn set_mirror_grant(&self, MirrorGrant { account, name }: &MirrorGrant, is_granted: bool) -> Result<()> {
        let body = if is_granted { Some(()) } else { None };
        self.set(&format!("/v1/mirror/grants/{account}/{name}"), body)
    }
}
