//! Tells, without reading them, whether any of the files that a pass went by has changed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::client::Client;
use crate::client::served::SETUP_FILE;
use crate::client::trust::{PINS, TOKENS};
use crate::settings::policy::{machine_file, machine_folder};

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Stamps(BTreeMap<String, u64>);

/// 0 for a file that is not there.
fn stamp(path: &Path) -> u64 {
    let Ok(metadata) = path.metadata() else { return 0 };
    let modified = metadata.modified().ok().and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
    #[cfg(unix)]
    let number = std::os::unix::fs::MetadataExt::ino(&metadata);
    #[cfg(not(unix))]
    let number = 0_u64;
    modified.unwrap_or_default().as_nanos() as u64 ^ metadata.len().rotate_left(40) ^ number.rotate_left(20)
}

impl Stamps {
    /// Take these before the settings are read, so that a change in between is noticed.
    pub(super) fn of_settings(client: &Client) -> Self {
        let (mut stamps, home) = (Self::default(), &client.home);
        stamps.add([PINS, TOKENS, SETUP_FILE, "own.json", "grants"].map(|name| home.state.join(name)));
        stamps.add(["config.json5", "policy.toml"].map(|name| home.config.join(name)));
        stamps.add([machine_file(), machine_folder().join(SETUP_FILE), client.config.path.clone()]);
        stamps.add(client.options.policy_file.clone());
        stamps
    }

    /// A path that has a stamp keeps it.
    pub(super) fn add(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        for path in paths {
            if let Some(text) = path.to_str() {
                self.0.entry(text.to_owned()).or_insert_with(|| stamp(&path));
            }
        }
    }

    /// For a file that the pass has changed itself.
    pub(super) fn renew(&mut self, path: &Path) {
        self.0.remove(path.to_str().unwrap_or_default());
        self.add([path.to_owned()]);
    }

    pub(super) fn hold(&self) -> bool {
        self.0.iter().all(|(path, old)| stamp(path.as_ref()) == *old)
    }
}
