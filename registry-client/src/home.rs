//! Where the user's state lives, and how its files are read and replaced.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The format version of every JSON file that this crate writes.
const FORMAT: u32 = 1;

#[derive(Debug, Clone)]
pub(crate) struct Home {
    pub(crate) config: PathBuf,
    pub(crate) state: PathBuf,
    pub(crate) cache: PathBuf,
}

/// The folders that go with a state folder, where they are not the same.
#[derive(Serialize, Deserialize)]
struct Folders {
    config: PathBuf,
    cache: PathBuf,
}

impl Home {
    /// In the state folder. With it, that one path names all three, whatever the XDG variables say.
    pub(crate) const FOLDERS: &str = "folders.json";

    pub(crate) fn description(&self) -> Result<String> {
        let bytes = to_json(&Folders { config: self.config.clone(), cache: self.cache.clone() })?;
        String::from_utf8(bytes).map_err(Error::failed)
    }

    pub(crate) fn locate(home: Option<&Path>) -> Result<Self> {
        if let Some(home) = home {
            let in_one = || Folders { config: home.to_owned(), cache: home.join("cache") };
            let path = home.join(Self::FOLDERS);
            let Folders { config, cache } = if path.exists() { read_json(&path)? } else { None }.unwrap_or_else(in_one);
            return Ok(Self { config, state: home.to_owned(), cache });
        }
        let base = etcetera::choose_base_strategy().map_err(|error| Error::failed(error).hint("set REGISTRY_HOME"))?;
        let [config, state, cache] =
            [base.config_dir(), base.data_dir(), base.cache_dir()].map(|dir| dir.join("skill-registry"));
        Ok(Self { config, state, cache })
    }

    /// Waits until no other process holds the lock of this name. It lasts until the file is dropped.
    pub(crate) fn lock(&self, name: &str) -> Result<File> {
        let file = self.lock_file(name)?;
        file.lock().map_err(Error::io("lock", &self.state.join("locks").join(name)))?;
        Ok(file)
    }

    /// The file that stands for the lock of this name, not yet locked.
    pub(crate) fn lock_file(&self, name: &str) -> Result<File> {
        let (folder, mut options) = (self.state.join("locks"), File::options());
        // Over NFS, a shared lock needs a file that is open for reading, and an exclusive one for writing.
        options.read(true).write(true).create(true).truncate(false);
        let path = folder.join(name);
        create_private_folder(&folder).and_then(|()| options.open(&path)).map_err(Error::io("lock", &path))
    }
}

/// Epoch milliseconds.
pub(crate) fn now() -> i64 {
    std::time::SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_millis() as i64)
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    /// For the user alone.
    Private,
    /// The same, and not synced to disk, for what is verified when it is read and can be fetched again.
    Cache,
}

fn create_private_folder(path: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// Replaces a file whole, or leaves it as it was.
pub(crate) fn write_file(path: &Path, bytes: &[u8], access: Access) -> Result<()> {
    write_with(path, access, |file| file.write_all(bytes).map_err(Error::io("write", path)))
}

pub(crate) fn write_with<T>(path: &Path, access: Access, fill: impl FnOnce(&mut File) -> Result<T>) -> Result<T> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let file =
        create_private_folder(folder).and_then(|()| tempfile::Builder::new().prefix(".registry-").tempfile_in(folder));
    let mut file = file.map_err(Error::io("write", path))?;
    let outcome = fill(file.as_file_mut())?;
    let synced = if access == Access::Cache { Ok(()) } else { file.as_file().sync_all() };
    synced.and_then(|()| crate::blocked::persist(file, path)).map_err(Error::io("write", path))?;
    Ok(outcome)
}

/// A text file without its byte order mark, or `None` if there is no such file.
pub(crate) fn read_text(path: &Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Ok(text) => Ok(Some(text.trim_start_matches('\u{feff}').to_owned())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) if error.kind() == io::ErrorKind::InvalidData => {
            Err(Error::io("read", path)(error).hint("save it as UTF-8"))
        }
        Err(error) => Err(Error::io("read", path)(error)),
    }
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    body: T,
}

pub(crate) fn to_json<T: Serialize>(body: &T) -> Result<Vec<u8>> {
    let mut bytes = serde_json::to_vec_pretty(&Versioned { version: FORMAT, body }).map_err(Error::failed)?;
    bytes.push(b'\n');
    Ok(bytes)
}

pub(crate) fn write_json<T: Serialize>(path: &Path, body: &T, access: Access) -> Result<()> {
    write_file(path, &to_json(body)?, access)
}

#[derive(Deserialize)]
struct Header {
    version: u32,
}

fn other_format(path: &Path, version: u32) -> Error {
    let cause = format!("{} has format version {version}, and this release reads version {FORMAT}", path.display());
    Error::failed(cause).hint("upgrade `registry`")
}

/// For a file that may be another program's, with no version or another kind of one.
pub(crate) fn check_not_newer(path: &Path, text: &str) -> Result<()> {
    match json5::from_str(text) {
        Ok(Header { version }) if version > FORMAT => Err(other_format(path, version)),
        _ => Ok(()),
    }
}

pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let Some(text) = read_text(path)? else { return Ok(None) };
    let damaged = |error: serde_json::Error| {
        let is_conflict = text.lines().any(|line| line.starts_with("<<<<<<<"));
        Error::failed(format!("{} is damaged: {error}", path.display())).hint(if is_conflict {
            "resolve its merge conflict"
        } else {
            "correct it, or restore it from a copy"
        })
    };
    let Header { version } = serde_json::from_str(&text).map_err(damaged)?;
    if version != FORMAT {
        return Err(other_format(path, version));
    }
    serde_json::from_str(&text).map(Some).map_err(damaged)
}
