//! Handles of folders. Every write in a project goes through one, which can't leave its root and follows no link.

use std::io::{self, Write};
use std::path::Path;

use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, OpenOptions};

/// Opens a folder that the user chose, making it if need be.
pub(crate) fn open_root(path: &Path) -> io::Result<Dir> {
    std::fs::create_dir_all(path)?;
    Dir::open_ambient_dir(path, cap_std::ambient_authority())
}

/// Opens the folder at `path` below `root`. A link on the way is an error, even one that stays inside.
pub(crate) fn open_below(root: &Dir, path: &Path) -> io::Result<Dir> {
    path.iter().try_fold(root.try_clone()?, |folder, part| folder.open_dir_nofollow(part))
}

/// The same, making the folders that are missing.
pub(crate) fn create_below(root: &Dir, path: &Path) -> io::Result<Dir> {
    let mut folder = root.try_clone()?;
    for part in path {
        match folder.create_dir(part) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
            _ => folder = folder.open_dir_nofollow(part)?,
        }
    }
    Ok(folder)
}

/// Whether anything has this name, even a link that leads nowhere.
pub(crate) fn has(folder: &Dir, name: impl AsRef<Path>) -> bool {
    folder.symlink_metadata(name).is_ok()
}

/// Gives its owner every right to a folder, and with `is_deep` to all below it. A read-only one can't be moved or emptied.
pub(crate) fn make_writable(parent: &Dir, name: &std::ffi::OsStr, is_deep: bool) {
    let Some(metadata) = parent.symlink_metadata(name).ok().filter(|it| it.is_dir() || (cfg!(windows) && it.is_file()))
    else {
        return;
    };
    let mut rights = metadata.permissions();
    #[cfg(unix)]
    {
        use cap_std::fs::PermissionsExt;
        rights.set_mode(rights.mode() | 0o700);
    }
    #[cfg(not(unix))]
    rights.set_readonly(false);
    if rights != metadata.permissions() {
        drop(parent.set_permissions(name, rights));
    }
    if is_deep && let Ok(folder) = parent.open_dir_nofollow(name) {
        for child in folder.entries().into_iter().flatten().flatten() {
            make_writable(&folder, &child.file_name(), true);
        }
    }
}

/// Removes a folder, a file or a link, but never what a link leads to.
pub(crate) fn remove(folder: &Dir, name: &str) -> io::Result<()> {
    match folder.symlink_metadata(name) {
        Ok(metadata) if metadata.is_dir() => folder.remove_dir_all(name).or_else(|_| {
            make_writable(folder, name.as_ref(), true);
            folder.remove_dir_all(name)
        }),
        Ok(_) => folder.remove_file_or_symlink(name),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error),
    }
}

pub(crate) fn rename(from: &Dir, old: impl AsRef<Path>, to: &Dir, new: impl AsRef<Path>) -> io::Result<()> {
    crate::blocked::patiently(|| from.rename(&old, to, &new))
}

pub(crate) fn write_new(folder: &Dir, path: &str, bytes: &[u8], executable: bool) -> io::Result<()> {
    if let Some((parent, _)) = path.rsplit_once('/') {
        folder.create_dir_all(parent)?;
    }
    let mut options = OpenOptions::new();
    if executable {
        #[cfg(unix)]
        cap_std::fs::OpenOptionsExt::mode(&mut options, 0o777);
    }
    let mut file = folder.open_with(path, options.write(true).create_new(true))?;
    file.write_all(bytes)?;
    file.sync_all()
}

/// Replaces a file whole, or leaves it as it was. The caller holds the folder's lock.
pub(crate) fn replace_file(folder: &Dir, name: &str, bytes: &[u8]) -> io::Result<()> {
    let draft = format!(".registry-{name}");
    remove(folder, &draft)?;
    let replaced = write_new(folder, &draft, bytes, false).and_then(|()| rename(folder, &draft, folder, name));
    replaced.inspect_err(|_| drop(remove(folder, &draft)))
}

#[cfg(any(target_os = "linux", target_os = "macos"))]
pub(crate) fn exchange((a, a_name): (&Dir, &str), (b, b_name): (&Dir, &str)) -> io::Result<()> {
    Ok(rustix::fs::renameat_with(a, a_name, b, b_name, rustix::fs::RenameFlags::EXCHANGE)?)
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
pub(crate) fn exchange(_: (&Dir, &str), _: (&Dir, &str)) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_link_that_appears_after_the_check_is_not_followed() {
        let scratch = tempfile::tempdir().unwrap();
        let root = open_root(&scratch.path().join("project")).unwrap();
        root.create_dir(".git").unwrap();
        for (link, target) in [("inside", ".git"), ("outside", "..")] {
            std::os::unix::fs::symlink(target, scratch.path().join("project").join(link)).unwrap();
            assert!(create_below(&root, &Path::new(link).join("skills")).is_err(), "{link}");
        }
        assert!(!root.exists(".git/skills") && !scratch.path().join("skills").exists());
    }
}
