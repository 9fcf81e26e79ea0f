//! Keeps processes from changing a folder that another is working on.

use std::fs::File;
use std::io;
use std::path::Path;

use registry_protocol::Hash;

use crate::home::Home;
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Use {
    /// Shared with other readers.
    Read,
    Change,
}

/// It lasts until it is dropped.
pub(super) struct FolderLock(File);

/// Waits a moment for a project to be free. A person may leave a question open there for hours.
pub(crate) fn wait_until_free(home: &Home, folder: &Path) -> Result<()> {
    let file = if cfg!(unix) { File::open(folder).ok() } else { home.lock_file(&short_hash(folder)).ok() };
    for _ in 0..40 {
        if !file.as_ref().is_some_and(|file| matches!(file.try_lock(), Err(std::fs::TryLockError::WouldBlock))) {
            return Ok(());
        }
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    Err(Error::failed(format!("another command is at work in {}", folder.display())).hint("let it finish"))
}

pub(super) fn short_hash(folder: &Path) -> String {
    Hash::of(folder.as_os_str().as_encoded_bytes()).to_string()[..12].to_owned()
}

impl FolderLock {
    /// Waits for its turn. Unix locks the folder itself, which also holds between users.
    pub(super) fn take(home: &Home, folder: &Path, purpose: Use) -> Result<Self> {
        let lock = |file: File| -> io::Result<Self> {
            match purpose {
                Use::Read => file.lock_shared()?,
                Use::Change => file.lock()?,
            }
            Ok(Self(file))
        };
        if cfg!(unix)
            && let Ok(locked) = File::open(folder).and_then(lock)
        {
            return Ok(locked);
        }
        // Windows, and some network filesystems, lock only files.
        lock(home.lock_file(&short_hash(folder))?).map_err(Error::io("lock", folder))
    }

    /// Trades a reader's lock for a writer's. Another process may have its turn in between.
    pub(super) fn make_exclusive(&self) -> io::Result<()> {
        self.0.unlock()?;
        self.0.lock()
    }
}
