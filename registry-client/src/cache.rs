//! Archives by digest and releases by name, for `--offline`. What is read from here is verified like a download.

use std::path::{Path, PathBuf};

use registry_protocol::api::Wanted;
use registry_protocol::{Envelope, Hash, Integrity, RegistryKey, SkillName, Tag, VerifiedArchive, VerifiedRelease};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::home::{Access, read_json, write_file, write_json};

pub(crate) struct Cache<'a>(pub(crate) &'a Path);

#[derive(Serialize, Deserialize)]
struct CachedRelease {
    release: Envelope,
}

impl Cache<'_> {
    fn archive_path(&self, integrity: &Integrity) -> PathBuf {
        self.0.join("archives").join(format!("{}.zip", integrity.hash()))
    }

    fn releases_of(&self, log_name: &str, name: &SkillName) -> PathBuf {
        self.0.join("releases").join(&Hash::of(log_name).to_string()[..16]).join(name.as_str())
    }

    /// A damaged entry is a missing one.
    pub(crate) fn bytes(&self, integrity: &Integrity) -> Option<Vec<u8>> {
        std::fs::read(self.archive_path(integrity)).ok().filter(|bytes| Integrity::of(bytes) == *integrity)
    }

    pub(crate) fn store(&self, archive: &VerifiedArchive, is_new: bool) -> Result<()> {
        let release = archive.release();
        if is_new {
            write_file(&self.archive_path(&release.integrity), archive.bytes(), Access::Private)?;
        }
        let path = self.releases_of(&release.registry, &release.name).join(format!("{}.json", release.version));
        match read_json::<CachedRelease>(&path) {
            Ok(Some(cached)) if cached.release == *release.envelope() => Ok(()),
            _ => write_json(&path, &CachedRelease { release: release.envelope().clone() }, Access::Private),
        }
    }

    /// The highest cached release that fits. Tags are not cached, so `latest` is the highest stable one.
    pub(crate) fn release(&self, key: &RegistryKey, wanted: &Wanted) -> Option<VerifiedRelease> {
        let files = std::fs::read_dir(self.releases_of(key.name(), &wanted.name)).ok()?.flatten();
        let envelopes = files.filter_map(|file| read_json::<CachedRelease>(&file.path()).ok().flatten());
        envelopes
            .filter_map(|cached| VerifiedRelease::verify(cached.release, key, &wanted.name, &wanted.selector).ok())
            .filter(|release| {
                wanted.selector.tag().is_none_or(|tag| *tag == Tag::latest() && release.version.pre.is_empty())
            })
            .max_by(|a, b| a.version.cmp(&b.version))
    }
}
