//! Writes a whole registry, as it was at one moment, to a tar: a header, the archives, the rows, and a hash of them all.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufWriter, Read};
use std::path::{Path, PathBuf};

use registry_protocol::{Hash, Integrity, RegistryKey};
use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter, QuerySelect};
use serde::{Deserialize, Serialize};

use super::dump::{self, Rows};
use crate::db::Text;
use crate::db::tables::version;
use crate::error::{Error, StartError};
use crate::identity;
use crate::mode::Mode;
use crate::registry::Registry;
use crate::secret_file::{SecretFile, unwritable};
use crate::storage::Object;
use crate::time::now;

pub(super) const FORMAT: u32 = 1;
pub(super) const HEADER: &str = "backup.json";
pub(super) const END: &str = "end";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Header {
    pub(super) version: u32,
    pub(super) schema: usize,
    pub(super) key: RegistryKey,
    pub(crate) log_size: i64,
    pub(crate) is_mirror: bool,
    pub(super) taken_at: i64,
    pub(crate) signing_key: Option<String>,
}

/// Covers every entry so far, in order.
pub(super) fn chained(before: Hash, name: &str, bytes: &[u8]) -> Hash {
    Hash::of(format!("{before} {} {name}", Hash::of(bytes)))
}

/// Those that storage should have. A mirror never gets a revoked one.
pub(super) async fn archives(db: &impl ConnectionTrait) -> Result<HashSet<Integrity>, Error> {
    let stored = version::Entity::find().filter(version::Column::ForeignDigests.is_not_null());
    let stored = stored.select_only().column(version::Column::Integrity).into_tuple::<Text<Integrity>>();
    Ok(stored.all(db).await?.into_iter().map(|integrity| integrity.0).collect())
}

/// A tar starts with its first entry's name.
fn check_replaceable(path: &Path) -> Result<(), StartError> {
    let mut start = Vec::new();
    match File::open(path).and_then(|file| file.take(HEADER.len() as u64).read_to_end(&mut start)) {
        Ok(1..) if start != HEADER.as_bytes() => {
            Err(StartError::new(format!("{} is not a backup", path.display()), "choose another name"))
        }
        _ => Ok(()),
    }
}

/// Gives its header, and where it is. If storage has lost an archive, the rest is still worth having, but it goes
/// beside `path` and leaves a whole backup there alone.
pub(crate) async fn write(registry: &Registry, path: &Path) -> Result<(Header, PathBuf), StartError> {
    check_replaceable(path)?;
    let mut file = SecretFile::begin(path)?;
    let (mut tar, mut chain) = (tar::Builder::new(BufWriter::new(file.draft())), Hash::of(""));
    let mut add = |name: &str, bytes: &[u8]| {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        header.set_mode(0o600);
        chain = chained(chain, name, bytes);
        tar.append_data(&mut header, name, bytes).map(|()| chain).map_err(unwritable(path))
    };

    let (snapshot, _) = registry.db.snapshot().await?;
    let identity = identity::current(&snapshot).await?;
    // A key that is kept apart from the data is the operator's to back up.
    let signing_key = match &registry.mode {
        Mode::Origin(key_file) if registry.settings.signing_key.is_none() => Some(key_file.pem(&identity.key)?),
        _ => None,
    };
    let header = Header {
        version: FORMAT,
        schema: registry_migrations::version(),
        key: identity.key.0,
        log_size: identity.log_size,
        is_mirror: registry.mode.mirror_of().is_some(),
        taken_at: now(),
        signing_key,
    };
    let mut last = add(HEADER, &serde_json::to_vec(&header).map_err(Error::internal)?)?;

    let mut is_whole = true;
    for integrity in archives(&snapshot).await? {
        match registry.storage.find(Object::Archive(integrity.hash())).await? {
            Some(bytes) if Integrity::of(&bytes) == integrity => {
                last = add(&format!("archives/{}.zip", integrity.hash()), &bytes)?
            }
            _ => is_whole = false,
        }
    }
    for table in dump::tables() {
        let (mut rows, mut part) = (None, 0);
        while let Some(next) = Rows::after(&snapshot, &table, rows.as_ref()).await? {
            last =
                add(&format!("rows/{}-{part}.json", table.name), &serde_json::to_vec(&next).map_err(Error::internal)?)?;
            (rows, part) = (Some(next), part + 1);
        }
    }
    add(END, last.to_string().as_bytes())?;
    tar.into_inner().and_then(|buffer| Ok(buffer.into_inner().map(drop)?)).map_err(unwritable(path))?;
    let written = if is_whole { path.to_owned() } else { path.with_added_extension("partial") };
    file.path = &written;
    file.finish()?;
    Ok((header, written))
}
