//! What the user has approved. It is kept in their state, where no repository can write.
//!
//! The gate goes by the project's record, which has one approval for each skill, whichever folders that is in. Each
//! installed folder has a record too, which says that its files passed the gate, and that the user let them go there.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::PoisonError;

use registry_protocol::{Hash, SkillName};
use serde::{Deserialize, Serialize};

use super::Project;
use super::lockfile::Entry;
use super::targets::LockedPath;
use crate::client::Client;
use crate::home::{Access, read_json, write_json};
use crate::{Error, Result};

const FOLDERS: &str = "approvals";
const PROJECTS: &str = "projects";

/// The version that passed the gate for one folder.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Approval {
    pub(crate) path: PathBuf,
    /// The project that it was given in.
    pub(crate) project: PathBuf,
    pub(crate) entry: Entry,
}

/// The last approved version of each skill in one project.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ProjectRecord {
    project: PathBuf,
    skills: BTreeMap<SkillName, Entry>,
}

fn record_path(client: &Client, kind: &str, subject: &Path) -> PathBuf {
    client.home.state.join(kind).join(format!("{}.json", Hash::of(subject.as_os_str().as_encoded_bytes())))
}

impl Approval {
    pub(crate) fn load(client: &Client, path: &Path) -> Result<Option<Self>> {
        read_json(&record_path(client, FOLDERS, path))
    }

    /// Every folder's, in every project. One that can't be read doesn't hide the others.
    pub(crate) fn all(client: &Client) -> Vec<Result<Self>> {
        let folder = client.home.state.join(FOLDERS);
        let files = match std::fs::read_dir(&folder) {
            Ok(files) => files.flatten().map(|file| file.path()),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Vec::new(),
            Err(error) => return vec![Err(Error::io("read", &folder)(error))],
        };
        let files = files.filter(|path| path.extension().is_some_and(|extension| extension == "json"));
        files.filter_map(|path| read_json(&path).transpose()).collect()
    }

    pub(crate) fn save(&self, client: &Client) -> Result<()> {
        write_json(&record_path(client, FOLDERS, &self.path), self, Access::Private)
    }

    pub(crate) fn forget(client: &Client, path: &Path) -> Result<()> {
        let file = record_path(client, FOLDERS, path);
        if file.exists() { std::fs::remove_file(&file).map_err(Error::io("remove", &file)) } else { Ok(()) }
    }

    pub(crate) fn is_for(&self, name: &SkillName) -> bool {
        self.path.ends_with(name.as_str())
    }
}

/// A project's approvals, read when they are first needed.
#[derive(Default)]
pub(crate) struct Approvals {
    record: Option<ProjectRecord>,
    is_changed: bool,
    folders: Option<Vec<Approval>>,
}

impl Project<'_> {
    fn with_record<T>(&self, use_it: impl FnOnce(&mut ProjectRecord, &mut bool) -> T) -> Result<T> {
        let Approvals { record, is_changed, .. } = &mut *self.approvals.lock().unwrap_or_else(PoisonError::into_inner);
        let record = match record {
            Some(record) => record,
            None => record.insert(read_json(&record_path(self.client, PROJECTS, &self.root))?.unwrap_or_default()),
        };
        Ok(use_it(record, is_changed))
    }

    /// The folders' records that `is_wanted` picks, as they were before this command.
    fn folder_records(&self, is_wanted: impl Fn(&Approval) -> bool) -> Result<Vec<Approval>> {
        let folders = &mut self.approvals.lock().unwrap_or_else(PoisonError::into_inner).folders;
        if folders.is_none() {
            *folders = Some(Approval::all(self.client).into_iter().collect::<Result<_>>()?);
        }
        Ok(folders.iter().flatten().filter(|given| is_wanted(given)).cloned().collect())
    }

    /// The records of the folders that this user installed into from this project.
    pub(crate) fn approved_folders(&self) -> Result<Vec<Approval>> {
        self.folder_records(|given| given.project == self.root)
    }

    /// A skill's records in the projects around this one, and inside it. By moving or adding a lockfile, a repository
    /// chooses which of them a command works in.
    pub(crate) fn approved_in_nested_projects(&self, name: &SkillName) -> Result<Vec<Approval>> {
        let home = super::home_folder().ok();
        if home.as_ref() == Some(&self.root) {
            return Ok(Vec::new());
        }
        self.folder_records(|given| {
            let is_nested = given.project.starts_with(&self.root) || self.root.starts_with(&given.project);
            is_nested && given.is_for(name) && home.as_ref() != Some(&given.project) && given.project != self.root
        })
    }

    /// What this user has approved for a skill in this project. `in_place` are the records of the folders that it is to
    /// go to.
    pub(crate) fn approved(&self, name: &SkillName, in_place: &[Approval]) -> Result<Vec<Entry>> {
        if let Some(entry) = self.with_record(|record, _| record.skills.get(name).cloned())? {
            return Ok(vec![entry]);
        }
        // Release 0.1.0 kept only the folders' records.
        let mut given: Vec<_> = in_place.iter().filter(|given| given.project == self.root).cloned().collect();
        if given.is_empty() {
            given = self.approved_folders()?;
            given.retain(|given| given.is_for(name));
        }
        Ok(given.into_iter().map(|given| given.entry).collect())
    }

    /// It lasts once [`save_approvals`](Self::save_approvals) has run.
    pub(crate) fn approve(&self, name: &SkillName, entry: &Entry) -> Result<()> {
        self.with_record(|record, is_changed| {
            *is_changed |= record.skills.insert(name.clone(), entry.clone()).as_ref() != Some(entry);
        })
    }

    /// Ends a skill's approval, unless this user still has a copy of it from this project.
    pub(crate) fn end_approval(&self, name: &SkillName) -> Result<()> {
        self.save_approvals()?;
        let mut has_copy = false;
        for given in self.approved_folders()?.iter().filter(|given| given.is_for(name)) {
            if given.path.symlink_metadata().is_ok() {
                has_copy = true;
            } else {
                Approval::forget(self.client, &given.path)?;
            }
        }
        if !has_copy {
            self.with_record(|record, is_changed| *is_changed |= record.skills.remove(name).is_some())?;
        }
        self.save_approvals()
    }

    pub(crate) fn save_approvals(&self) -> Result<()> {
        let approvals = std::mem::take(&mut *self.approvals.lock().unwrap_or_else(PoisonError::into_inner));
        match approvals.record {
            Some(record) if approvals.is_changed => {
                let record = ProjectRecord { project: self.root.clone(), ..record };
                write_json(&record_path(self.client, PROJECTS, &self.root), &record, Access::Private)
            }
            _ => Ok(()),
        }
    }

    /// Skills that this user installed in `targets`, and that the lockfile doesn't list: a teammate removed them from it,
    /// or they were installed from another project.
    pub(crate) fn unlocked_entries(&self, targets: &[LockedPath]) -> BTreeMap<SkillName, Entry> {
        let mut entries = BTreeMap::new();
        for target in targets {
            for child in std::fs::read_dir(self.peek(target)).into_iter().flatten().flatten() {
                let Ok(name) = child.file_name().to_string_lossy().parse() else { continue };
                if !self.lock.skills.contains_key(&name)
                    && let Ok(Some(approval)) = Approval::load(self.client, &child.path())
                    && (approval.project == self.root || self.named.contains(target))
                {
                    let entry = entries.entry(name).or_insert(Entry { targets: BTreeSet::new(), ..approval.entry });
                    entry.targets.insert(target.clone());
                }
            }
        }
        entries
    }
}
