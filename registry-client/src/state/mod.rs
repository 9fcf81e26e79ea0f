//! A project and its records: `skills.lock`, the user's approvals, each skill's `origin.json`, and the folders on disk.

pub(crate) mod approvals;
pub(crate) mod dirs;
pub(crate) mod folder_lock;
pub(crate) mod inspect;
pub(crate) mod lockfile;
mod offers;
pub(crate) mod origin;
mod own;
mod recover;
mod revocations;
pub(crate) mod runtime;
pub(crate) mod staging;
pub(crate) mod targets;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use registry_protocol::SkillName;

use self::approvals::Approvals;
use self::folder_lock::{FolderLock, Use};
use self::lockfile::{Entry, Lockfile};
use self::targets::LockedPath;
use crate::client::Client;
use crate::settings::policy::Policies;
use crate::{Error, ErrorKind, Result};

pub(crate) const LOCKFILE: &str = "skills.lock";
const LARGEST_FILE: u64 = 64 << 20;
/// It holds only `skills.policy`, which can't grant anything.
pub(crate) const PROJECT_CONFIG: &str = "skills.config.json5";

/// A folder with a `skills.lock`, and the skills that are installed for it.
///
/// While it exists, other processes wait to open the same project, unless both only read it.
pub struct Project<'a> {
    pub(crate) client: &'a Client,
    pub(crate) root: PathBuf,
    pub(crate) is_global: bool,
    pub(crate) lock_path: PathBuf,
    pub(crate) lock: Lockfile,
    /// The folders that the user named. With none, commands cover every folder in the lockfile.
    pub(crate) named: Vec<LockedPath>,
    /// Those of them that the user gave by their paths, and that may therefore be anywhere.
    chosen: Vec<PathBuf>,
    approvals: Mutex<Approvals>,
    pub(crate) policies: Policies,
    purpose: Use,
    guard: FolderLock,
}

/// What became of one skill. One failure never stops the others.
#[derive(Debug)]
#[non_exhaustive]
pub struct Outcome<T> {
    /// The skill that this is about. For an audit's failure, it can be made from a folder's name instead.
    pub name: SkillName,
    /// What was done or found, or why that failed.
    pub result: Result<T>,
}

/// The folder with a `skills.lock` at or above `folder`, within its repository, or else `folder`.
pub(crate) fn project_root(folder: &Path) -> Result<PathBuf> {
    let folder = folder.canonicalize().map_err(Error::io("open", folder))?;
    let is_last = |above: &&Path| above.join(LOCKFILE).is_file() || above.join(".git").exists();
    Ok(folder.ancestors().find(is_last).filter(|last| last.join(LOCKFILE).is_file()).unwrap_or(&folder).to_owned())
}

pub(crate) fn home_folder() -> Result<PathBuf> {
    let home = etcetera::home_dir().map_err(|error| Error::failed(error).hint("set HOME"))?;
    home.canonicalize().map_err(Error::io("open", &home))
}

/// A repository could link one of its files to a device or a pipe, which would never end.
pub(crate) fn check_is_file(path: &Path) -> Result<()> {
    match path.metadata() {
        Ok(metadata) if !metadata.is_file() || metadata.len() > LARGEST_FILE => {
            Err(Error::failed(format!("{} is not a regular file of at most 64 MiB", path.display())).hint("remove it"))
        }
        _ => Ok(()),
    }
}

impl Client {
    /// The project whose `skills.lock` is in `folder` or above it, or else a new one in `folder`.
    pub fn project(&self, folder: &Path) -> Result<Project<'_>> {
        Project::open(self, project_root(folder)?, false, Use::Change)
    }

    /// The project in this very folder, even if one above it has a `skills.lock`.
    #[doc(hidden)]
    pub fn project_in(&self, folder: &Path, only_to_read: bool) -> Result<Project<'_>> {
        let root = folder.canonicalize().map_err(Error::io("open", folder))?;
        Project::open(self, root, false, if only_to_read { Use::Read } else { Use::Change })
    }

    /// The user's own skills, which have their own lockfile.
    pub fn global_project(&self) -> Result<Project<'_>> {
        Project::open(self, home_folder()?, true, Use::Change)
    }

    /// Like [`project`](Self::project), for listing, verifying and planning. Other readers don't wait for it, and
    /// installing or removing through it fails.
    pub fn project_to_read(&self, folder: &Path) -> Result<Project<'_>> {
        Project::open(self, project_root(folder)?, false, Use::Read)
    }

    /// The same for the user's own skills.
    pub fn global_project_to_read(&self) -> Result<Project<'_>> {
        Project::open(self, home_folder()?, true, Use::Read)
    }
}

impl<'a> Project<'a> {
    fn open(client: &'a Client, root: PathBuf, is_global: bool, purpose: Use) -> Result<Self> {
        let (project, faults) = Self::open_despite_faults(client, root, is_global, purpose)?;
        faults.into_iter().next().map_or(Ok(project), Err)
    }

    /// Leaves out a lockfile or a policy that can't be read, and gives those errors. Only an audit may go on after one.
    pub(crate) fn open_despite_faults(
        client: &'a Client,
        root: PathBuf,
        is_global: bool,
        purpose: Use,
    ) -> Result<(Self, Vec<Error>)> {
        let guard = FolderLock::take(&client.home, &root, purpose)?;
        client.logs.reread();
        let folder = if is_global { client.home.state.join("global") } else { root.clone() };
        let mut project = Self {
            client,
            root,
            is_global,
            policies: client.policies.clone(),
            lock: Lockfile::default(),
            lock_path: folder.join(LOCKFILE),
            named: Vec::new(),
            chosen: Vec::new(),
            approvals: Mutex::default(),
            purpose,
            guard,
        };
        let policy = folder.join(PROJECT_CONFIG);
        let faults = [
            check_is_file(&policy).and_then(|()| project.policies.add_only(&policy)),
            project.read_lockfile().and_then(|()| project.finish_interrupted()),
        ];
        for warning in project.policies.warnings() {
            client.logs.warn(warning);
        }
        Ok((project, faults.into_iter().filter_map(Result::err).collect()))
    }

    /// Where its `skills.lock` is, or will be.
    pub fn lockfile(&self) -> &Path {
        &self.lock_path
    }

    pub(crate) fn check_writable(&self) -> Result<()> {
        match self.purpose {
            Use::Change => Ok(()),
            Use::Read => {
                Err(Error::failed("the project was opened only to be read").hint("open it with `Client::project`"))
            }
        }
    }

    /// Even a reader moves files: to finish what a crash has left, or to quarantine a revoked skill.
    fn exclude_readers(&self) -> Result<()> {
        match self.purpose {
            Use::Change => Ok(()),
            Use::Read => self.guard.make_exclusive().map_err(Error::io("lock", &self.root)),
        }
    }

    fn read_lockfile(&mut self) -> Result<()> {
        check_is_file(&self.lock_path)?;
        self.lock = Lockfile::load(&self.lock_path)?;
        // An entry with no folder installs into the usual one, so every other command must look there too.
        let usual = self.default_target();
        for entry in self.lock.skills.values_mut().filter(|entry| entry.targets.is_empty()) {
            entry.targets.insert(usual.clone());
        }
        Ok(())
    }

    fn finish_interrupted(&self) -> Result<()> {
        let mut done = BTreeSet::new();
        for (name, entry) in &self.lock.skills {
            for target in &entry.targets {
                if !done.contains(target)
                    && let Ok(folder) = self.check_target(name, target)
                {
                    recover::finish_interrupted(self, &folder)?;
                    done.insert(target);
                }
            }
        }
        Ok(())
    }

    /// The entries within the named folders. Skills that this user installed in `searched`, and that the lockfile
    /// doesn't list, are among them.
    pub(crate) fn entries(&self, searched: &[LockedPath]) -> BTreeMap<SkillName, Entry> {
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
    pub(crate) fn select(&self, names: &[SkillName], searched: &[LockedPath]) -> Vec<Outcome<Entry>> {
        let entries = self.entries(searched);
        if names.is_empty() {
            return entries.into_iter().map(|(name, entry)| Outcome { name, result: Ok(entry) }).collect();
        }
        let missing = |name| {
            if self.lock.skills.contains_key(name) {
                let is_linked =
                    |target: &&LockedPath| self.named.iter().any(|named| self.peek(named) == self.peek(target));
                let link = self.lock.skills[name]
                    .targets
                    .iter()
                    .find(is_linked)
                    .map(|target| format!(", {target}, which this one is linked to"));
                return Error::new(
                    ErrorKind::NotFound,
                    format!("`{name}` is installed in another folder{}", link.unwrap_or_default()),
                )
                .hint("leave out --agent and --dir; `registry list` then shows where it is");
            }
            Error::new(ErrorKind::NotFound, format!("`{name}` is not in {}", self.lock_path.display()))
                .hint("`registry list` shows what is installed")
        };
        names
            .iter()
            .map(|name| Outcome { name: name.clone(), result: entries.get(name).cloned().ok_or_else(|| missing(name)) })
            .collect()
    }
}
