//! The client's packages that the operator offers, in the folder of `--client-folder`.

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

fn unreadable(error: io::Error) -> Error {
    Error::unavailable("folder of clients", error)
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
    list(folder).await.map_err(unreadable)
}

/// The name of the newest archive for a target that starts so, as with `aarch64-apple-darwin`.
pub(crate) fn newest_archive<'a>(names: &'a [String], target: &str) -> Option<&'a str> {
    let with_version = |name: &'a String| {
        let (version, _) = name.strip_prefix("registry-")?.split_once(&format!("-{target}"))?;
        Some((version.parse::<Version>().ok()?, name.as_str()))
    };
    names.iter().filter_map(with_version).max().map(|(_, name)| name)
}

/// A file with its size. Anybody may have it, since nobody can sign in from a terminal without the client.
pub(crate) async fn open(registry: &Registry, name: &str) -> Result<(File, u64)> {
    let is_offered = names(registry).await?.iter().any(|offered| offered == name);
    let Some(folder) = registry.settings.client_folder.as_ref().filter(|_| is_offered) else {
        return Err(Error::not_found("there is no such package").hint("/start lists those that this registry has"));
    };
    let file = File::open(folder.join(name)).await.map_err(unreadable)?;
    let size = file.metadata().await.map_err(unreadable)?.len();
    Ok((file, size))
}
