//! Archives by digest and releases by name, for `--offline`. What is read from here is verified like a download.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use registry_protocol::api::{VersionState, Wanted};
use registry_protocol::{
    ContentDigest, Envelope, Integrity, LogState, RegistryKey, Selector, SkillName, Tag, VerifiedArchive,
    VerifiedRelease,
};
use serde::{Deserialize, Serialize};

use super::log::short_name;
use super::offer::Offer;
use crate::home::{Access, read_json, write_file, write_json};
use crate::{Error, Result};

/// For each registry's name, the skills that have a cached release with certain files. It is read when first needed.
pub(crate) type ContentIndex = Mutex<HashMap<String, HashMap<ContentDigest, BTreeSet<SkillName>>>>;

pub(crate) struct Cache<'a>(pub(crate) &'a Path, pub(crate) &'a ContentIndex);

pub(crate) fn not_cached(what: String) -> Error {
    Error::failed(format!("{what} is not in the cache")).hint("install it once without --offline")
}

#[derive(Serialize, Deserialize)]
struct CachedRelease {
    release: Envelope,
    /// Spares verifying every release to find those with certain files.
    content: ContentDigest,
}

impl Cache<'_> {
    fn archive_path(&self, integrity: &Integrity) -> PathBuf {
        self.0.join("archives").join(format!("{}.zip", integrity.hash()))
    }

    fn releases_of(&self, log_name: &str) -> PathBuf {
        self.0.join("releases").join(short_name(log_name))
    }

    /// A cached release was in the log as it was then known, so it must go when that knowledge does.
    pub(crate) fn forget_releases(&self, log_name: &str) -> Result<()> {
        let folder = self.releases_of(log_name);
        if folder.exists() { std::fs::remove_dir_all(&folder).map_err(Error::io("remove", &folder)) } else { Ok(()) }
    }

    /// A damaged entry is a missing one.
    pub(crate) fn bytes(&self, integrity: &Integrity) -> Option<Vec<u8>> {
        std::fs::read(self.archive_path(integrity)).ok().filter(|bytes| Integrity::of(bytes) == *integrity)
    }

    pub(crate) fn store_bytes(&self, integrity: &Integrity, archive: &[u8]) -> Result<()> {
        write_file(&self.archive_path(integrity), archive, Access::Cache)
    }

    pub(crate) fn store(&self, archive: &VerifiedArchive, is_new: bool) -> Result<()> {
        let release = archive.release();
        self.1.lock().unwrap_or_else(PoisonError::into_inner).clear();
        if is_new {
            self.store_bytes(&release.integrity, archive.bytes())?;
        }
        let path =
            self.releases_of(&release.registry).join(release.name.as_str()).join(format!("{}.json", release.version));
        match read_json::<CachedRelease>(&path) {
            Ok(Some(cached)) if cached.release == *release.envelope() => Ok(()),
            _ => write_json(
                &path,
                &CachedRelease { release: release.envelope().clone(), content: release.content_digest },
                Access::Cache,
            ),
        }
    }

    fn read(&self, key: &RegistryKey, name: &SkillName) -> impl Iterator<Item = CachedRelease> + use<> {
        let files = std::fs::read_dir(self.releases_of(key.name()).join(name.as_str())).into_iter().flatten().flatten();
        files.filter_map(|file| read_json(&file.path()).ok().flatten())
    }

    fn releases(
        &self,
        key: &RegistryKey,
        log: &LogState,
        name: &SkillName,
        selector: &Selector,
    ) -> Vec<VerifiedRelease> {
        self.read(key, name)
            .filter_map(|cached| Some(log.recall(key, cached.release, name, selector).ok()?.0))
            .collect()
    }

    fn names(&self, key: &RegistryKey) -> impl Iterator<Item = SkillName> + use<> {
        let folders = std::fs::read_dir(self.releases_of(key.name())).into_iter().flatten().flatten();
        folders.filter_map(|folder| folder.file_name().to_str()?.parse().ok())
    }

    pub(crate) fn all(&self, key: &RegistryKey, log: &LogState) -> Vec<VerifiedRelease> {
        self.names(key).flat_map(|name| self.releases(key, log, &name, &Selector::default())).collect()
    }

    pub(crate) fn with_content(
        &self,
        key: &RegistryKey,
        log: &LogState,
        content: ContentDigest,
    ) -> Vec<VerifiedRelease> {
        let mut indexes = self.1.lock().unwrap_or_else(PoisonError::into_inner);
        let index = indexes.entry(key.name().to_owned()).or_insert_with(|| {
            let mut index: HashMap<_, BTreeSet<_>> = HashMap::new();
            for name in self.names(key) {
                for cached in self.read(key, &name) {
                    index.entry(cached.content).or_default().insert(name.clone());
                }
            }
            index
        });
        let names = index.get(&content).into_iter().flatten();
        let releases = names.flat_map(|name| self.releases(key, log, name, &Selector::default()));
        releases.filter(|release| release.content_digest == content).collect()
    }

    /// The highest cached release that fits, a revoked or young one only if no other does. Tags are not cached, so `latest`
    /// is the highest stable one.
    pub(crate) fn offer(
        &self,
        key: &RegistryKey,
        log: &LogState,
        wanted: &Wanted,
        published_before: Option<i64>,
    ) -> Option<Offer> {
        let head_time = log.head()?.time;
        self.releases(key, log, &wanted.name, &wanted.selector)
            .into_iter()
            .filter(|release| {
                wanted.selector.tag().is_none_or(|tag| *tag == Tag::latest() && release.version.pre.is_empty())
            })
            .map(|release| Offer::new(release, log, head_time))
            .max_by_key(|Offer { release, state, .. }| {
                let is_old = published_before.is_none_or(|limit| release.published_at <= limit);
                (*state != VersionState::Revoked, is_old, release.version.clone())
            })
    }
}
