//! A file that appears whole or not at all, and on Unix is for its owner alone.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use tempfile::NamedTempFile;

use crate::error::StartError;

pub(crate) struct SecretFile<'a> {
    pub(crate) path: &'a Path,
    draft: Draft,
}

enum Draft {
    /// It is in no folder, so a killed process leaves nothing behind.
    #[cfg(target_os = "linux")]
    Unnamed(File),
    Named(NamedTempFile),
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub(crate) fn unwritable(path: &Path) -> impl FnOnce(io::Error) -> StartError {
    StartError::about(format!("can't write {}", path.display()))
}

/// A hidden name that says whose draft it is.
fn draft_name() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(".registry-unfinished-");
    builder
}

impl Draft {
    fn new(folder: &Path) -> io::Result<Self> {
        #[cfg(target_os = "linux")]
        if Path::new("/proc/self/fd").is_dir() {
            use rustix::fs::{Mode, OFlags};
            let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
            // Some filesystems, such as NFS, have no unnamed files.
            if let Ok(file) = rustix::fs::open(folder, flags, Mode::RUSR | Mode::WUSR) {
                return Ok(Self::Unnamed(file.into()));
            }
        }
        draft_name().tempfile_in(folder).map(Self::Named)
    }

    fn persist(self, path: &Path) -> io::Result<()> {
        match self {
            #[cfg(target_os = "linux")]
            Self::Unnamed(file) => {
                use rustix::fs::{AtFlags, CWD};
                let source = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&file));
                // A link can't replace a file, so it gets another name for an instant.
                let link = |name: &Path| Ok(rustix::fs::linkat(CWD, &source, CWD, name, AtFlags::SYMLINK_FOLLOW)?);
                draft_name().make_in(folder_of(path), link)?.persist(path)?;
            }
            Self::Named(file) => _ = file.persist(path)?,
        }
        Ok(())
    }
}

impl<'a> SecretFile<'a> {
    pub(crate) fn begin(path: &'a Path) -> Result<Self, StartError> {
        Ok(Self { path, draft: Draft::new(folder_of(path)).map_err(unwritable(path))? })
    }

    pub(crate) fn draft(&self) -> &File {
        match &self.draft {
            #[cfg(target_os = "linux")]
            Draft::Unnamed(file) => file,
            Draft::Named(file) => file.as_file(),
        }
    }

    pub(crate) fn finish(self) -> Result<(), StartError> {
        let path = self.path;
        let finish = || {
            self.draft().sync_all()?;
            self.draft.persist(path)?;
            if cfg!(unix) { File::open(folder_of(path))?.sync_all() } else { Ok(()) }
        };
        finish().map_err(unwritable(path))
    }

    pub(crate) fn write(path: &'a Path, bytes: &[u8]) -> Result<(), StartError> {
        let file = Self::begin(path)?;
        file.draft().write_all(bytes).map_err(unwritable(path))?;
        file.finish()
    }
}
