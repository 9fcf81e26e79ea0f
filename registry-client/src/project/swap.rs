//! Puts a skill's folder in place, or takes it away, so that a crash leaves the old version or the new one, whole.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use registry_protocol::Hash;

use super::Project;
use super::fetch::Candidate;
use super::origin::ORIGIN_FILE;
use crate::home::{Home, now};
use crate::{Error, Result};

fn short_hash(folder: &Path) -> String {
    Hash::of(folder.as_os_str().as_encoded_bytes()).to_string()[..12].to_owned()
}

/// Waits for other processes that work on `folder`. Unix locks the folder itself, which also holds between users.
pub(super) fn lock_folder(home: &Home, folder: &Path) -> Result<File> {
    let direct = cfg!(unix).then(|| File::open(folder).and_then(|file| file.lock().map(|()| file)));
    // Windows, and some network filesystems, lock only files.
    direct.and_then(io::Result::ok).map_or_else(|| home.lock(&short_hash(folder)), Ok)
}

/// A skills folder that no other process is changing, and a place to work beside it.
pub(super) struct Workbench {
    folder: PathBuf,
    staging: PathBuf,
    _guard: Option<File>,
}

/// Beside the skills folder, where agents don't search. Inside it only if nothing beside it can be renamed into it.
fn staging_places(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let beside = folder.parent().filter(|parent| is_same_filesystem(parent, folder));
    beside.into_iter().chain([folder]).map(|place| place.join(format!(".registry-staging-{}", short_hash(folder))))
}

pub(super) fn recover_if_interrupted(project: &Project, folder: &Path) -> Result<()> {
    if staging_places(folder).any(|staging| staging.exists()) {
        Workbench::open(project, folder).map(drop)
    } else {
        Ok(())
    }
}

/// Moves back each old version that was set aside and never replaced, then drops the rest.
fn recover(folder: &Path, staging: &Path) -> io::Result<()> {
    let is_folder = |path: &Path| fs::symlink_metadata(path).is_ok_and(|metadata| metadata.is_dir());
    // Never through a link, which a repository could have put there.
    if is_folder(staging) && is_folder(&staging.join("old")) {
        for old in fs::read_dir(staging.join("old"))? {
            let old = old?;
            if fs::symlink_metadata(folder.join(old.file_name())).is_err() {
                fs::rename(old.path(), folder.join(old.file_name()))?;
            }
        }
    }
    if fs::symlink_metadata(staging).is_ok() { fs::remove_dir_all(staging) } else { Ok(()) }
}

impl Workbench {
    pub(super) fn open(project: &Project, folder: &Path) -> Result<Self> {
        fs::create_dir_all(folder).map_err(Error::io("create", folder))?;
        let _guard = (folder != project.root).then(|| lock_folder(&project.client.home, folder)).transpose()?;
        let mut failure = io::Error::other("there is no place to stage it");
        for staging in staging_places(folder) {
            recover(folder, &staging).map_err(Error::io("recover", &staging))?;
            match fs::create_dir_all(staging.join("old")) {
                Ok(()) => return Ok(Self { folder: folder.to_owned(), staging, _guard }),
                Err(error) => failure = error,
            }
        }
        Err(Error::io("write to", folder)(failure))
    }

    fn backup_path(&self, name: &str) -> io::Result<PathBuf> {
        let backups = self.staging.with_file_name(".registry-backups");
        fs::create_dir_all(&backups)?;
        Ok(backups.join(format!("{name}-{}-{}", now(), &short_hash(&self.folder)[..4])))
    }

    /// With `keep_old`, gives the place where the replaced folder now is.
    pub(super) fn install(&self, candidate: &Candidate, origin: &[u8], keep_old: bool) -> Result<Option<PathBuf>> {
        let name = candidate.name.as_str();
        let destination = self.folder.join(name);
        let install = || {
            // What is exchanged ends up where the new files were staged, so a backup needs no second step to lose.
            let staged = if keep_old { self.backup_path(name)? } else { self.staging.join(format!("new-{name}")) };
            fs::create_dir(&staged)?;
            let files =
                candidate.skill().tree().iter().map(|(path, file)| (path.as_str(), &*file.bytes, file.executable));
            for (path, bytes, executable) in files.chain([(ORIGIN_FILE, origin, false)]) {
                write_new(&staged.join(path), bytes, executable)?;
            }
            if fs::symlink_metadata(&destination).is_err() {
                return fs::rename(&staged, &destination).map(|()| None);
            }
            if exchange(&staged, &destination).is_ok() {
                return Ok(keep_old.then_some(staged));
            }
            let aside = if keep_old { staged.with_extension("old") } else { self.staging.join("old").join(name) };
            fs::rename(&destination, &aside)?;
            fs::rename(&staged, &destination).inspect_err(|_| drop(fs::rename(&aside, &destination)))?;
            Ok(keep_old.then_some(aside))
        };
        install().map_err(Error::io("install", &destination))
    }

    /// Takes away a skill that is anywhere below the folder.
    pub(super) fn remove(&self, path: &Path, keep: bool) -> Result<Option<PathBuf>> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let aside = if keep { self.backup_path(&name) } else { Ok(self.staging.join("removed")) };
        aside
            .and_then(|aside| fs::rename(path, &aside).map(|()| keep.then_some(aside)))
            .map_err(Error::io("remove", path))
    }
}

/// Renames every `SKILL.md` below `folder`, so that even an agent that searches everywhere finds no skill there.
pub(super) fn disarm(folder: &Path) -> io::Result<()> {
    if !fs::symlink_metadata(folder)?.is_dir() {
        // A link's target is somebody else's, and the link itself holds nothing to keep.
        return fs::remove_file(folder);
    }
    for child in fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()? {
        if child.file_type()?.is_dir() {
            disarm(&child.path())?;
        } else if child.file_name().eq_ignore_ascii_case("SKILL.md") {
            fs::rename(child.path(), child.path().with_added_extension("revoked"))?;
        }
    }
    Ok(())
}

impl Drop for Workbench {
    fn drop(&mut self) {
        // If this fails, the next command does it.
        drop(recover(&self.folder, &self.staging));
    }
}

fn write_new(path: &Path, bytes: &[u8], executable: bool) -> io::Result<()> {
    path.parent().map(fs::create_dir_all).transpose()?;
    let mut options = File::options();
    if executable {
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o777);
    }
    let mut file = options.write(true).create_new(true).open(path)?;
    file.write_all(bytes)?;
    file.sync_all()
}

#[cfg(any(target_os = "linux", target_os = "macos"))]
fn exchange(a: &Path, b: &Path) -> io::Result<()> {
    use rustix::fs::{CWD, RenameFlags, renameat_with};
    Ok(renameat_with(CWD, a, CWD, b, RenameFlags::EXCHANGE)?)
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
fn exchange(_: &Path, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

#[cfg(unix)]
fn is_same_filesystem(a: &Path, b: &Path) -> bool {
    let device = |path: &Path| fs::metadata(path).map(|metadata| std::os::unix::fs::MetadataExt::dev(&metadata)).ok();
    device(a) == device(b)
}

#[cfg(not(unix))]
fn is_same_filesystem(_: &Path, _: &Path) -> bool {
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crash_between_two_renames_is_undone_and_a_finished_swap_is_kept() {
        let root = tempfile::tempdir().unwrap();
        let (folder, staging) = (root.path().join("skills"), root.path().join("staging"));
        for (path, text) in [
            ("staging/old/cut/f", "old"),
            ("staging/new-cut/f", "half"),
            ("staging/old/done/f", "old"),
            ("skills/done/f", "new"),
        ] {
            write_new(&root.path().join(path), text.as_bytes(), false).unwrap();
        }
        recover(&folder, &staging).unwrap();
        assert_eq!(["cut/f", "done/f"].map(|path| fs::read_to_string(folder.join(path)).unwrap()), ["old", "new"]);
        assert!(!staging.exists());
    }
}
