//! The client's packages that the operator offers, in the folder of `--client-folder`.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use registry_protocol::Version;
use tokio::fs::{self, File};

use crate::error::{Error, Result};
use crate::registry::Registry;

const CHECKSUMS: &str = "SHA256SUMS";
/// The starts and ends of the names that `packaging/build.py` gives.
const NAMES: [(&str, &str); 4] = [
    ("registry-", ".tar.gz"),
    ("registry-", ".zip"),
    ("skill_registry_client-", ".whl"),
    ("skill-registry-client-", ".tgz"),
];

/// No other file is offered, in case the folder has more. Such a name is also safe in a URL and in a shell.
fn is_package(name: &str) -> bool {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
    let fits = |(start, end): &(&str, &str)| {
        name.strip_prefix(start)
            .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()) && rest.ends_with(end))
    };
    name == CHECKSUMS || is_plain && NAMES.iter().any(fits)
}

async fn list(folder: &Path) -> io::Result<Vec<String>> {
    let (mut entries, mut names) = (fs::read_dir(folder).await?, Vec::new());
    while let Some(entry) = entries.next_entry().await? {
        if let Some(name) = entry.file_name().to_str().filter(|name| is_package(name))
            && fs::metadata(entry.path()).await.is_ok_and(|metadata| metadata.is_file())
        {
            names.push(name.to_owned());
        }
    }
    names.sort();
    Ok(names)
}

/// The files' names. The folder is read each time, so that a new release needs no restart.
pub(crate) async fn names(registry: &Registry) -> Result<Vec<String>> {
    let Some(folder) = &registry.settings.client_folder else { return Ok(Vec::new()) };
    list(folder).await.map_err(|error| Error::unavailable("folder of clients", error))
}

/// For each target, such as `aarch64-apple-darwin`, the name of its newest archive.
pub(crate) fn newest_archives(names: &[String]) -> BTreeMap<&str, &str> {
    fn read(name: &str) -> Option<(Version, &str, &str)> {
        let stem = name.strip_suffix(".tar.gz").or(name.strip_suffix(".zip"))?.strip_prefix("registry-")?;
        let (version, target) = stem.split_once('-')?;
        Some((version.parse().ok()?, target, name))
    }
    let mut archives = Vec::from_iter(names.iter().filter_map(|name| read(name)));
    archives.sort();
    archives.into_iter().map(|(_, target, name)| (target, name)).collect()
}

/// A file with its size. Anybody may have it, since nobody can sign in from a terminal without the client.
pub(crate) async fn open(registry: &Registry, name: &str) -> Result<(File, u64)> {
    let is_offered = names(registry).await?.iter().any(|offered| offered == name);
    let Some(folder) = registry.settings.client_folder.as_ref().filter(|_| is_offered) else {
        return Err(Error::not_found("there is no such package").hint("/start lists those that this registry has"));
    };
    let unreadable = |error| Error::unavailable("folder of clients", error);
    let file = File::open(folder.join(name)).await.map_err(unreadable)?;
    let size = file.metadata().await.map_err(unreadable)?.len();
    Ok((file, size))
}
