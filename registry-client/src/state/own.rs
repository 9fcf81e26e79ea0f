//! The folders that the user has marked as their own work.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::origin::ORIGIN_FOLDER;
use crate::client::Client;
use crate::home::{Access, read_json, write_json};
use crate::{Error, Result};

#[derive(Default, Serialize, Deserialize)]
struct OwnFolders {
    folders: BTreeMap<PathBuf, Mark>,
}

#[derive(Serialize, Deserialize)]
struct Mark {
    stamp: String,
    entry: String,
}

/// Tells a folder from a later one at the same path, as a fresh clone would make.
fn stamp(folder: &Path) -> Result<String> {
    let metadata = folder.metadata().map_err(Error::io("read", folder))?;
    let created = metadata.created().ok().and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
    #[cfg(unix)]
    let number = std::os::unix::fs::MetadataExt::ino(&metadata);
    #[cfg(not(unix))]
    let number = 0;
    Ok(format!("{number}-{}", created.unwrap_or_default().as_nanos()))
}

impl Client {
    fn own_folders(&self) -> Result<OwnFolders> {
        Ok(read_json(&self.home.state.join("own.json"))?.unwrap_or_default())
    }

    /// Marks a skill's folder as the user's own work, whose scripts then run outside the sandbox with the secrets of
    /// this configuration entry. `None` takes the mark off.
    pub fn mark_own(&self, folder: &Path, entry: Option<String>) -> Result<()> {
        let folder = folder.canonicalize().map_err(Error::io("read", folder))?;
        if entry.is_some() && folder.join(ORIGIN_FOLDER).exists() {
            return Err(Error::failed(format!("{} was installed, so it is somebody else's work", folder.display()))
                .hint("to make it yours, read it, then copy it without its .clawhub folder"));
        }
        let _lock = self.home.lock("own")?;
        let mut own = self.own_folders()?;
        own.folders.remove(&folder);
        let stamp = stamp(&folder)?;
        own.folders.extend(entry.map(|entry| (folder, Mark { stamp, entry })));
        write_json(&self.home.state.join("own.json"), &own, Access::Private)
    }

    /// The configuration entry that a folder was marked with, if the mark still holds.
    pub(crate) fn own_entry(&self, folder: &Path) -> Result<Option<String>> {
        let mark = self.own_folders()?.folders.remove(folder);
        let stamp = stamp(folder)?;
        Ok(mark.filter(|mark| mark.stamp == stamp && !folder.join(ORIGIN_FOLDER).exists()).map(|mark| mark.entry))
    }
}
