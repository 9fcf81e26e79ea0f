//! A file that appears whole or not at all, and on Unix is for its owner alone.

use std::io::Write;
use std::path::Path;

use tempfile::NamedTempFile;

use crate::error::StartError;

pub(crate) struct SecretFile<'a> {
    pub(crate) path: &'a Path,
    pub(crate) draft: NamedTempFile,
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub(crate) fn unwritable(path: &Path) -> impl FnOnce(std::io::Error) -> StartError {
    StartError::about(format!("can't write {}", path.display()))
}

impl<'a> SecretFile<'a> {
    pub(crate) fn begin(path: &'a Path) -> Result<Self, StartError> {
        Ok(Self { path, draft: NamedTempFile::new_in(folder_of(path)).map_err(unwritable(path))? })
    }

    pub(crate) fn finish(self) -> Result<(), StartError> {
        let Self { path, draft } = self;
        let finish = || {
            draft.as_file().sync_all()?;
            draft.persist(path)?;
            if cfg!(unix) { std::fs::File::open(folder_of(path))?.sync_all() } else { Ok(()) }
        };
        finish().map_err(unwritable(path))
    }

    pub(crate) fn write(path: &'a Path, bytes: &[u8]) -> Result<(), StartError> {
        let mut file = Self::begin(path)?;
        file.draft.write_all(bytes).map_err(unwritable(path))?;
        file.finish()
    }
}
