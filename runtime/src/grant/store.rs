//! Grants in the user's state, each with the skill that it was made for.

use std::path::{Path, PathBuf};

use registry_client::Client;
use registry_protocol::Hash;
use serde::{Deserialize, Serialize};

use super::Grant;
use crate::{Error, Result};

const MOST_FILES: usize = 20_000;
const MOST_BYTES: u64 = 512 << 20;

/// What tells a skill from another of the same name.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub(crate) enum Holder {
    /// Every version that has these three.
    Release { registry: String, owner: String, signer: Option<String> },
    /// A skill that nobody signed, for as long as its files stay the same.
    Content { digest: Hash, path: PathBuf },
    /// The user's own work.
    Own { path: PathBuf },
}

impl Holder {
    /// Covers every name, byte and link in the folder, but for git's files and the record of an install.
    pub(crate) fn of_content(folder: &Path) -> Result<Self> {
        let unreadable = |cause: String| Error::failed(format!("can't read {}: {cause}", folder.display()));
        let (mut listing, mut size) = (String::new(), 0);
        let is_content = |entry: &walkdir::DirEntry| {
            entry.path() != folder.join(".git") && entry.path() != folder.join(".clawhub/origin.json")
        };
        let entries = walkdir::WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter();
        for (count, entry) in entries.filter_entry(is_content).enumerate() {
            let entry = entry.map_err(|error| unreadable(error.to_string()))?;
            size += entry.metadata().map_or(0, |metadata| metadata.len());
            if count == MOST_FILES || size > MOST_BYTES {
                return Err(unreadable(format!("it has more than {MOST_FILES} files or {} MiB", MOST_BYTES >> 20)));
            }
            let content = if entry.file_type().is_file() {
                std::fs::read(entry.path()).map(|bytes| Hash::of(bytes).to_string())
            } else if entry.path_is_symlink() {
                entry.path().read_link().map(|target| format!("{target:?}"))
            } else {
                Ok(String::new())
            };
            let name = entry.path().strip_prefix(folder).unwrap_or(entry.path());
            listing += &format!("{name:?} {}\n", content.map_err(|error| unreadable(error.to_string()))?);
        }
        Ok(Self::Content { digest: Hash::of(listing), path: folder.to_owned() })
    }

    pub(crate) fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Content { digest, .. }, Self::Content { digest: other, .. }) => digest == other,
            _ => self == other,
        }
    }

    /// Whether `other` is what became of this skill, and not just one with its name.
    pub(crate) fn is_replaced_by(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Release { registry, .. }, Self::Release { registry: other, .. }) => registry == other,
            (
                Self::Content { path, .. } | Self::Own { path },
                Self::Content { path: other, .. } | Self::Own { path: other },
            ) => path == other,
            _ => false,
        }
    }

    /// Why a grant that was made for this doesn't hold for `now`.
    pub(crate) fn change_to(&self, now: &Self) -> String {
        match (self, now) {
            (Self::Release { owner, .. }, Self::Release { owner: new, .. }) if self.is_replaced_by(now) => {
                if owner == new {
                    "its signer has changed".to_owned()
                } else {
                    format!("its owner was {owner}, and is now {new}")
                }
            }
            _ if self.is_replaced_by(now) => "nobody signed it, and its files have changed".to_owned(),
            _ => "the grant is for a skill of this name from another source".to_owned(),
        }
    }
}

/// A grant, with where its secrets are looked up. That is fixed when it is made, so that an update can't redirect it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Given {
    pub(crate) holder: Holder,
    pub(crate) powers: Grant,
    /// The key under `skills.entries`.
    pub(crate) entry: Option<String>,
    /// The variable that the entry's `apiKey` fills.
    pub(crate) primary_env: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
struct File {
    name: String,
    grants: Vec<Given>,
}

fn file_of(name: &str) -> String {
    format!("grants/{}.json", Hash::of(name))
}

/// The grants of the skills with this name, the latest last.
pub(crate) fn read(client: &Client, name: &str) -> Result<Vec<Given>> {
    Ok(client.read_state::<File>(&file_of(name))?.unwrap_or_default().grants)
}

pub(crate) fn change<T>(client: &Client, name: &str, change: impl FnOnce(&mut Vec<Given>) -> Result<T>) -> Result<T> {
    let _lock = client.lock_state("grants")?;
    let mut grants = read(client, name)?;
    let outcome = change(&mut grants)?;
    grants.retain(|given| !given.powers.is_empty());
    client.write_state(&file_of(name), &File { name: name.to_owned(), grants })?;
    Ok(outcome)
}
