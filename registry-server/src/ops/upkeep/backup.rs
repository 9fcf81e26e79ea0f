//! Writes a whole registry, as it was at one moment, to a tar: a header, the archives, the rows, and a hash of them all.

use std::collections::BTreeSet;
use std::io::BufWriter;
use std::path::Path;

use registry_protocol::{Hash, Integrity, RegistryKey};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QuerySelect};
use serde::{Deserialize, Serialize};

use super::dump::{self, Rows};
use crate::db::Text;
use crate::db::tables::version;
use crate::error::{Error, StartError};
use crate::identity;
use crate::registry::{Registry, now};
use crate::secret_file::{SecretFile, unwritable};
use crate::storage::Object;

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
    pub(super) taken_at: i64,
    pub(crate) signing_key: Option<String>,
}

/// Covers every entry so far, in order.
pub(super) fn chained(before: Hash, name: &str, bytes: &[u8]) -> Hash {
    Hash::of(format!("{before} {} {name}", Hash::of(bytes)))
}

/// Gives its header, and the archives that storage has lost or damaged. The rest is still worth having.
pub(crate) async fn write(registry: &Registry, path: &Path) -> Result<(Header, Vec<Integrity>), StartError> {
    let mut file = SecretFile::begin(path)?;
    let (mut tar, mut chain) = (tar::Builder::new(BufWriter::new(&mut file.draft)), Hash::of(""));
    let mut add = |name: &str, bytes: &[u8]| {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        header.set_mode(0o600);
        chain = chained(chain, name, bytes);
        tar.append_data(&mut header, name, bytes).map(|()| chain).map_err(unwritable(path))
    };

    let snapshot = registry.db.snapshot().await?;
    let identity = identity::current(&snapshot).await?;
    // A key that is kept apart from the data is the operator's to back up.
    let is_with_data = registry.settings.signing_key.is_none() && registry.duty.mirror_of().is_none();
    let signing_key = is_with_data.then(|| std::fs::read_to_string(registry.settings.key_path())).transpose();
    let header = Header {
        version: FORMAT,
        schema: registry_migrations::version(),
        key: identity.key.0,
        log_size: identity.log_size,
        taken_at: now(),
        signing_key: signing_key.map_err(StartError::about("can't read the signing key"))?,
    };
    let mut last = add(HEADER, &serde_json::to_vec(&header).map_err(Error::internal)?)?;

    let stored = version::Entity::find().filter(version::Column::ForeignDigests.is_not_null());
    let stored: Vec<Text<Integrity>> =
        stored.select_only().column(version::Column::Integrity).into_tuple().all(&snapshot).await?;
    let (mut seen, mut lost) = (BTreeSet::new(), Vec::new());
    for Text(integrity) in stored.into_iter().filter(|integrity| seen.insert(integrity.hash())) {
        match registry.storage.find(Object::Archive(integrity.hash())).await? {
            Some(bytes) if Integrity::of(&bytes) == integrity => {
                last = add(&format!("archives/{}.zip", integrity.hash()), &bytes)?
            }
            _ => lost.push(integrity),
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
    file.finish().map(|()| (header, lost))
}
