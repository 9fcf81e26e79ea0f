//! Puts a skill's folder in place, or takes it away, so that a crash leaves the old version or the new one, whole.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use cap_fs_ext::DirExt;
use cap_std::fs::Dir;
use registry_protocol::SkillName;
use registry_scanner::SkillTree;

use super::folder_lock::{FolderLock, Use, short_hash};
use super::origin::ORIGIN_FILE;
use super::targets::SkillsFolder;
use super::{Project, dirs, recover};
use crate::home::now;
use crate::{Error, Result};

const BACKUPS: &str = ".registry-backups";
/// In the staging folder, where a skill waits between two renames.
pub(crate) const SET_ASIDE: &str = "old";

/// An open folder, and its path for messages.
pub(crate) struct Opened {
    pub(crate) dir: Dir,
    pub(crate) path: PathBuf,
}

/// A skills folder that no other process is changing, and a place to work beside it.
pub(crate) struct Staging {
    folder: Opened,
    /// What holds the staging folder and the backups.
    side: Opened,
    /// None once it is being removed, which Windows refuses while it is open.
    staging: Option<Dir>,
    _guard: Option<FolderLock>,
}

/// A folder that was moved out of a skills folder, and kept.
pub(crate) struct Backup {
    parent: Dir,
    name: String,
    pub(crate) path: PathBuf,
}

pub(crate) fn staging_name(folder: &Path) -> String {
    format!(".registry-staging-{}", short_hash(folder))
}

pub(crate) fn staged_name(skill: &str) -> String {
    format!("new-{skill}")
}

/// Where to stage: beside the skills folder, where agents don't search. Inside it only if nothing beside it can be
/// renamed into it, or may be written.
pub(crate) fn sides(folder: &SkillsFolder) -> impl Iterator<Item = &Path> {
    let beside = folder.path().parent().filter(|parent| parent.starts_with(folder.root()));
    beside.filter(|parent| is_same_filesystem(parent, folder.path())).into_iter().chain([folder.path()])
}

impl Staging {
    /// It first finishes what a crash has left.
    pub(crate) fn open(project: &Project, checked: &SkillsFolder) -> Result<Self> {
        project.exclude_readers()?;
        let root = dirs::open_root(checked.root()).map_err(Error::io("create", checked.root()))?;
        let open = |path: &Path| {
            let below = path.strip_prefix(checked.root()).map_err(io::Error::other);
            let dir = below.and_then(|below| dirs::create_below(&root, below)).map_err(Error::io("create", path))?;
            Ok::<_, Error>(Opened { dir, path: path.to_owned() })
        };
        let folder = open(checked.path())?;
        let staging_name = staging_name(checked.path());
        let _guard = if folder.path == project.root {
            None
        } else {
            Some(FolderLock::take(&project.client.home, &folder.path, Use::Change)?)
        };

        let sides = sides(checked).map(open).collect::<Result<Vec<_>>>()?;
        for side in &sides {
            recover::put_back(project, &folder, side)?;
            // It may hold another user's files, as a container leaves them.
            if let Err(error) = dirs::remove(&side.dir, &staging_name) {
                let name = format!("{staging_name}-{}", now());
                dirs::rename(&side.dir, &staging_name, &side.dir, &name)
                    .map_err(Error::io("remove", &side.path.join(&staging_name)))?;
                project
                    .client
                    .logs
                    .warn(format!("can't remove an old version: {error}; delete {}", side.path.join(name).display()));
            }
        }
        let mut failure = io::Error::other("there is no place to stage it");
        for side in sides {
            match dirs::create_below(&side.dir, staging_name.as_ref()) {
                Ok(staging) => return Ok(Self { folder, side, staging: Some(staging), _guard }),
                Err(error) => failure = error,
            }
        }
        Err(Error::io("write to", &folder.path)(failure))
    }

    fn staging(&self) -> &Dir {
        self.staging.as_ref().expect("it is open until it is dropped")
    }

    /// A free name for a backup of `skill`.
    fn backup(&self, skill: &str) -> io::Result<Backup> {
        // A repository may have put a link or a file under the usual name. That must not stop a quarantine.
        let names = [BACKUPS.to_owned()].into_iter().chain((2..).map(|number| format!("{BACKUPS}-{number}")));
        let is_usable = |name: &String| self.side.dir.symlink_metadata(name).ok().is_none_or(|it| it.is_dir());
        let backups = names.into_iter().find(is_usable).unwrap_or_default();
        let parent = dirs::create_below(&self.side.dir, backups.as_ref())?;

        // Nobody means to commit a backup, least of all a revoked skill's.
        drop(dirs::write_new(&parent, ".gitignore", b"*\n", false));

        let skill = &skill[..skill.floor_char_boundary(100)];
        // Two copies of one name may be moved within a millisecond.
        let mut names = (now()..).map(|time| format!("{skill}-{time}-{}", &short_hash(&self.folder.path)[..4]));
        let name = names.find(|name| !dirs::has(&parent, name)).unwrap_or_default();
        Ok(Backup { path: self.side.path.join(backups).join(&name), parent, name })
    }

    /// With `keep_old`, gives the replaced folder.
    pub(crate) fn install(
        &self,
        name: &SkillName,
        files: &SkillTree,
        origin: &[u8],
        keep_old: bool,
    ) -> Result<Option<Backup>> {
        let name = name.as_str();
        self.swap_in(name, files, origin, keep_old).map_err(Error::io("install", &self.folder.path.join(name)))
    }

    fn swap_in(&self, name: &str, files: &SkillTree, origin: &[u8], keep_old: bool) -> io::Result<Option<Backup>> {
        // What is exchanged ends up where the new files were staged, so a backup needs no second step to lose.
        let backup = if keep_old { Some(self.backup(name)?) } else { None };
        let (folder, staged) =
            (&self.folder.dir, backup.as_ref().map_or_else(|| staged_name(name), |it| it.name.clone()));
        let parent = backup.as_ref().map_or(self.staging(), |backup| &backup.parent);
        parent.create_dir(&staged)?;
        write_files(&parent.open_dir_nofollow(&staged)?, files, origin)?;

        if !dirs::has(folder, name) {
            return dirs::rename(parent, &staged, folder, name).map(|()| None);
        }
        dirs::make_writable(folder, name.as_ref(), false);
        if dirs::exchange((parent, &staged), (folder, name)).is_ok() {
            return Ok(backup);
        }
        let aside = if keep_old {
            format!("{staged}.old")
        } else {
            parent.create_dir_all(SET_ASIDE)?;
            format!("{SET_ASIDE}/{name}")
        };
        dirs::rename(folder, name, parent, &aside)?;
        dirs::rename(parent, &staged, folder, name)
            .inspect_err(|_| drop(dirs::rename(parent, &aside, folder, name)))?;
        Ok(backup.map(|backup| Backup { path: backup.path.with_file_name(&aside), name: aside, ..backup }))
    }

    /// Takes away a skill that is anywhere below the folder.
    pub(crate) fn remove(&self, path: &Path, keep: bool) -> Result<Option<Backup>> {
        let remove = || {
            let below = path.strip_prefix(&self.folder.path).map_err(io::Error::other)?;
            let parent = dirs::open_below(&self.folder.dir, below.parent().unwrap_or(Path::new("")))?;
            let name = below.file_name().ok_or_else(|| io::Error::other("it is the skills folder itself"))?;
            dirs::make_writable(&parent, name, false);
            if !keep {
                return dirs::rename(&parent, name, self.staging(), "removed").map(|()| None);
            }
            let backup = self.backup(&name.to_string_lossy())?;
            dirs::rename(&parent, name, &backup.parent, &backup.name).map(|()| Some(backup))
        };
        remove().map_err(Error::io("remove", path))
    }

    /// Undoes a quarantine, where nothing has taken the skill's place.
    pub(crate) fn put_back(&self, backup: &Path, path: &Path) -> Result<()> {
        let put_back = || {
            let kept = backup.strip_prefix(&self.side.path).map_err(io::Error::other)?;
            let below = path.strip_prefix(&self.folder.path).map_err(io::Error::other)?;
            let from = dirs::open_below(&self.side.dir, kept.parent().unwrap_or(Path::new("")))?;
            let to = dirs::create_below(&self.folder.dir, below.parent().unwrap_or(Path::new("")))?;
            let (old, new) = kept.file_name().zip(below.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
            restore_manifests(&from, old)?;
            dirs::rename(&from, old, &to, new)
        };
        put_back().map_err(Error::io("put back", path))
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        self.staging = None;
        // If this fails, the next command does it.
        drop(dirs::remove(&self.side.dir, &staging_name(&self.folder.path)));
    }
}

fn write_files(staged: &Dir, files: &SkillTree, origin: &[u8]) -> io::Result<()> {
    for (path, file) in files.iter() {
        dirs::write_new(staged, path.as_str(), &file.bytes, file.executable)?;
    }
    dirs::write_new(staged, ORIGIN_FILE, origin, false)
}

impl Backup {
    /// Renames every `SKILL.md` in it, so that even an agent that searches everywhere finds no skill there. It gives
    /// nothing for a link, which is only deleted: what that leads to is somebody else's.
    pub(crate) fn disarm(self) -> Result<Option<PathBuf>> {
        let failed = Error::io("quarantine", &self.path);
        if !self.parent.symlink_metadata(&self.name).map_err(&failed)?.is_dir() {
            return self.parent.remove_file_or_symlink(&self.name).map(|()| None).map_err(failed);
        }
        dirs::make_writable(&self.parent, self.name.as_ref(), true);
        rename_manifests(&self.parent, self.name.as_ref()).map_err(failed)?;
        Ok(Some(self.path))
    }
}

fn rename_manifests(parent: &Dir, name: &OsStr) -> io::Result<()> {
    let folder = parent.open_dir_nofollow(name)?;
    for child in folder.entries()?.collect::<io::Result<Vec<_>>>()? {
        let name = child.file_name();
        if child.file_type()?.is_dir() {
            rename_manifests(&folder, &name)?;
        } else if name.eq_ignore_ascii_case("SKILL.md") {
            let endings = ["revoked".to_owned()].into_iter().chain((2..).map(|number| format!("revoked-{number}")));
            let mut names = endings.map(|ending| Path::new(&name).with_added_extension(ending));
            dirs::rename(&folder, &name, &folder, names.find(|free| !dirs::has(&folder, free)).unwrap_or_default())?;
        }
    }
    Ok(())
}

fn restore_manifests(parent: &Dir, name: &OsStr) -> io::Result<()> {
    let folder = parent.open_dir_nofollow(name)?;
    for child in folder.entries()?.collect::<io::Result<Vec<_>>>()? {
        let name = child.file_name();
        if child.file_type()?.is_dir() {
            restore_manifests(&folder, &name)?;
        } else if name.eq_ignore_ascii_case("SKILL.md.revoked") {
            dirs::rename(&folder, &name, &folder, Path::new(&name).with_extension(""))?;
        }
    }
    Ok(())
}

#[cfg(unix)]
fn is_same_filesystem(a: &Path, b: &Path) -> bool {
    let device = |path: &Path| path.metadata().map(|metadata| std::os::unix::fs::MetadataExt::dev(&metadata)).ok();
    device(a) == device(b) || !b.exists()
}

#[cfg(not(unix))]
fn is_same_filesystem(_: &Path, _: &Path) -> bool {
    true
}
