//! A folder with a `skills.lock`, and the skills installed for it.

mod adopt;
mod agents;
mod audit;
mod batch;
mod copies;
mod examine;
mod fetch;
mod gate;
mod inspect;
mod install;
mod job;
mod origin;
mod own;
mod place;
mod records;
mod remove;
mod status;
mod swap;
mod targets;
mod unsigned;
mod verify;

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

pub use agents::Agent;
pub use audit::{Audited, Standing};
pub use examine::{Condition, Examined};
pub use gate::Question;
pub use inspect::{Difference, DifferenceKind};
pub use install::InstallOptions;
use registry_protocol::{Escalation, SkillName, Version};
use serde::Serialize;
pub use status::{Listed, Outdated};
pub use unsigned::Unsigned;
pub use verify::Verified;

use self::records::{Entry, Lockfile};
use crate::restrictions::Restrictions;
use crate::{Client, Error, ErrorKind, Result};

const LOCKFILE: &str = "skills.lock";
/// It holds only `skills.policy`, which can't grant anything.
const PROJECT_CONFIG: &str = "skills.config.json5";

/// While it exists, other processes wait to open the same project.
pub struct Project<'a> {
    client: &'a Client,
    root: PathBuf,
    is_global: bool,
    lock_path: PathBuf,
    lock: Lockfile,
    /// What this command has put on disk, and has yet to lock.
    placed: Mutex<BTreeMap<SkillName, Entry>>,
    /// The folders that the user named. With none, commands cover every folder in the lockfile.
    named: Vec<String>,
    restrictions: Restrictions,
    _guard: File,
}

/// What became of one skill. One failure never stops the others.
#[derive(Debug)]
#[non_exhaustive]
pub struct Outcome<T> {
    pub name: SkillName,
    pub result: Result<T>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Action {
    Installed,
    Updated,
    Unchanged,
    Removed,
    /// Taken over from another client.
    Adopted,
}

/// What an install, update, adoption or removal did to one skill.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Change {
    pub action: Action,
    pub version: Version,
    pub previous: Option<Version>,
    pub paths: Vec<PathBuf>,
    /// False for a skill from git or a folder.
    pub signed: bool,
    /// What was approved in this step.
    pub granted: Vec<Escalation>,
    /// Where overwritten files were kept.
    pub backups: Vec<PathBuf>,
    /// What the user should know, such as that the version is yanked.
    pub warnings: Vec<String>,
}

impl Change {
    fn none(entry: &Entry, paths: Vec<PathBuf>) -> Self {
        Self {
            action: Action::Unchanged,
            signed: entry.source.log_name().is_some(),
            version: entry.version.clone(),
            previous: None,
            paths,
            granted: Vec::new(),
            backups: Vec::new(),
            warnings: Vec::new(),
        }
    }
}

/// Gives each of a few items a thread, and the results in order.
fn side_by_side<I: Send, T: Send>(items: impl IntoIterator<Item = I>, work: impl Fn(I) -> T + Sync) -> Vec<T> {
    std::thread::scope(|scope| {
        let threads: Vec<_> = items.into_iter().map(|item| scope.spawn(|| work(item))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap_or_else(|it| std::panic::resume_unwind(it))).collect()
    })
}

impl Client {
    /// The project whose `skills.lock` is in `folder` or above it, or else a new one in `folder`.
    pub fn project(&self, folder: &Path) -> Result<Project<'_>> {
        let folder = folder.canonicalize().map_err(Error::io("open", folder))?;
        let root = folder.ancestors().find(|above| above.join(LOCKFILE).is_file()).unwrap_or(&folder);
        Project::open(self, root.to_owned(), root.join(LOCKFILE), false)
    }

    /// The user's own skills, which have their own lockfile.
    pub fn global_project(&self) -> Result<Project<'_>> {
        let home = etcetera::home_dir().map_err(|error| Error::failed(error).hint("set HOME"))?;
        let home = home.canonicalize().map_err(Error::io("open", &home))?;
        Project::open(self, home, self.home.state.join("global").join(LOCKFILE), true)
    }
}

impl<'a> Project<'a> {
    fn open(client: &'a Client, root: PathBuf, lock_path: PathBuf, is_global: bool) -> Result<Self> {
        let _guard = swap::lock_folder(&client.home, &root)?;
        client.logs.reread();
        let restrictions = client.restrictions.clone().and_only(&lock_path.with_file_name(PROJECT_CONFIG))?;
        let project = Self {
            client,
            root,
            restrictions,
            is_global,
            lock: Lockfile::load(&lock_path)?,
            lock_path,
            placed: Mutex::default(),
            named: Vec::new(),
            _guard,
        };
        let targets: std::collections::BTreeSet<_> =
            project.lock.skills.values().flat_map(|entry| &entry.targets).collect();
        for target in targets {
            swap::recover_if_interrupted(&project, &project.folder(target))?;
        }
        Ok(project)
    }

    /// The entries within the named folders. Skills that this user installed in `searched`, and that the lockfile
    /// doesn't list, are among them.
    fn entries(&self, searched: &[String]) -> BTreeMap<SkillName, Entry> {
        let in_scope =
            |entry: &Entry| self.named.is_empty() || entry.targets.iter().any(|target| self.named.contains(target));
        let mut entries = self.unlocked_entries(searched);
        entries.extend(
            self.lock
                .skills
                .iter()
                .filter(|(_, entry)| in_scope(entry))
                .map(|(name, entry)| (name.clone(), entry.clone())),
        );
        entries
    }

    /// Those for `names`, or all of them.
    fn select(&self, names: &[SkillName], searched: &[String]) -> Vec<Outcome<Entry>> {
        let entries = self.entries(searched);
        if names.is_empty() {
            return entries.into_iter().map(|(name, entry)| Outcome { name, result: Ok(entry) }).collect();
        }
        let missing = |name| {
            Error::new(ErrorKind::NotFound, format!("`{name}` is not in {}", self.lock_path.display()))
                .hint("`registry list` shows what is installed")
        };
        names
            .iter()
            .map(|name| Outcome { name: name.clone(), result: entries.get(name).cloned().ok_or_else(|| missing(name)) })
            .collect()
    }
}
