//! Loads a backup into an empty database, of either kind. Its rows commit together, and only if all of it is intact.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use registry_protocol::{Hash, Signer};
use sea_orm::{
    ColumnTrait, ConnectionTrait, DbBackend, EntityTrait, IntoActiveModel, QueryFilter, QueryOrder, QuerySelect,
};

use super::backup::{END, FORMAT, HEADER, Header, archives, chained};
use super::dump::Rows;
use crate::db::tables::{identity, restoring, skill};
use crate::db::{Only, Write, transact};
use crate::error::{Result, StartError};
use crate::ops::audit;
use crate::ops::catalog::summary;
use crate::registry::open_stores;
use crate::secret_file::SecretFile;
use crate::settings::Settings;
use crate::storage::Object;

const LARGEST_HEADER: u64 = 1 << 20;

fn damaged(path: &Path, cause: impl std::fmt::Display) -> StartError {
    StartError::new(
        format!("{} is not a whole backup: {cause}", path.display()),
        "nothing was restored; use another copy of it",
    )
}

/// Reads all of it and hands each entry on. Only its end tells whether those were intact.
async fn read(
    path: &Path,
    mut take: impl AsyncFnMut(&str, Vec<u8>) -> Result<(), StartError>,
) -> Result<Header, StartError> {
    let file = File::open(path).map_err(StartError::about(format!("can't read {}", path.display())))?;
    let (mut tar, mut chain, mut header) = (tar::Archive::new(BufReader::new(file)), Hash::of(""), None);
    // Raw, since the library would otherwise read a long name or an extension of any size into memory.
    for entry in tar.entries().map_err(|error| damaged(path, error))?.raw(true) {
        let (mut entry, mut bytes) = (entry.map_err(|_| damaged(path, "it is not a valid tar"))?, Vec::new());
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        if header.is_none() && (name != HEADER || entry.size() > LARGEST_HEADER) {
            return Err(damaged(path, "it starts with something else"));
        }
        entry.read_to_end(&mut bytes).map_err(|error| damaged(path, error))?;
        match header {
            None => header = Some(read_header(path, &bytes)?),
            Some(header) if name == END && bytes == chain.to_string().as_bytes() => return Ok(header),
            Some(_) if name == END => return Err(damaged(path, "its hash differs")),
            Some(_) => {}
        }
        chain = chained(chain, &name, &bytes);
        take(&name, bytes).await?;
    }
    Err(damaged(path, "it ends too soon"))
}

fn read_header(path: &Path, bytes: &[u8]) -> Result<Header, StartError> {
    let header: serde_json::Value = serde_json::from_slice(bytes).map_err(|error| damaged(path, error))?;
    if header["version"].as_u64() > Some(FORMAT.into())
        || header["schema"].as_u64() > Some(registry_migrations::version() as u64)
    {
        return Err(StartError::new(
            format!("a newer release wrote {}", path.display()),
            "restore it with that release",
        ));
    }
    serde_json::from_value(header).map_err(|error| damaged(path, error))
}

async fn check_empty(db: &impl ConnectionTrait) -> Result<(), StartError> {
    match identity::Entity::find().only(db).await? {
        Some(_) => {
            Err(StartError::new("there is a registry here already", "restore to an empty --data-dir or database"))
        }
        None => Ok(()),
    }
}

/// Never over another key.
fn place_key(settings: &Settings, header: &Header) -> Result<(), StartError> {
    let Some(pem) = &header.signing_key else { return Ok(()) };
    if settings.signing_key.is_some() {
        return Ok(());
    }
    let path = settings.key_path();
    let is_same = |old: String| Signer::from_pem(header.key.name(), &old).is_ok_and(|old| *old.key() == header.key);
    match std::fs::read_to_string(&path).map(is_same) {
        Ok(true) => Ok(()),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => SecretFile::write(&path, pem.as_bytes()),
        _ => Err(StartError::new(
            format!("{} holds another key", path.display()),
            "move it away, or name it with --signing-key",
        )),
    }
}

/// What each kind of database keeps in its own way: the search index, and the next ids.
async fn rebuild(write: &Write) -> Result<()> {
    let mut last = 0;
    loop {
        let skills = skill::Entity::find().filter(skill::Column::Id.gt(last)).order_by_asc(skill::Column::Id);
        let skills = skills.limit(500).all(write).await?;
        let Some(next) = skills.last().map(|skill| skill.id) else { break };
        for skill in skills {
            summary::refresh(write, skill).await?;
        }
        last = next;
    }
    if write.get_database_backend() == DbBackend::Postgres {
        for table in ["skills", "versions", "audit", "outbox"] {
            let sql = format!("SELECT setval(pg_get_serial_sequence('{table}', 'id'), max(id)) FROM {table}");
            write.execute_unprepared(&sql).await?;
        }
    }
    Ok(())
}

/// Gives its header, and how many archives it lacks.
pub(crate) async fn restore(settings: &Settings, path: &Path) -> Result<(Header, usize), StartError> {
    let header = read(path, async |_, _| Ok(())).await?;
    let (db, storage) = open_stores(settings).await?;
    // Committed before the key or an archive is in place, so that no server takes those for a new registry's.
    transact(&db, async |write| {
        check_empty(write).await?;
        restoring::Entity::delete_many().exec(write).await?;
        restoring::Entity::insert(restoring::Model { id: 1 }.into_active_model()).exec_without_returning(write).await?;
        Ok::<_, StartError>(())
    })
    .await?;
    place_key(settings, &header)?;
    storage.claim(header.key.name()).await?;
    // The archives come first, and are durable before the transaction begins.
    let mut carried = 0;
    read(path, async |name, bytes| {
        if name.starts_with("archives/") {
            carried += 1;
            storage.put(Object::Archive(Hash::of(&bytes)), bytes.into()).await?;
        }
        Ok(())
    })
    .await?;
    let needed = transact(&db, async |write| load_rows(write, path, &header).await).await?;
    Ok((header, needed.saturating_sub(carried)))
}

/// The rows go in at the schema that they were written from, and the later migrations then run over them. Gives the
/// number of archives that they name.
async fn load_rows(write: &Write, path: &Path, header: &Header) -> Result<usize, StartError> {
    check_empty(write).await?;
    registry_migrations::go_back_to(write.transaction(), header.schema).await?;
    let mut has_rows = false;
    read(path, async |name, bytes| {
        if name.starts_with("rows/") {
            has_rows = true;
            serde_json::from_slice::<Rows>(&bytes).map_err(|error| damaged(path, error))?.insert(write).await?;
        } else {
            // PostgreSQL ends a transaction that is silent for a minute, and a large backup takes longer to read.
            write.execute_unprepared("SELECT 1").await?;
        }
        Ok(())
    })
    .await?;
    if !has_rows {
        return Err(damaged(path, "it has no rows"));
    }
    registry_migrations::migrate(write.transaction()).await?;
    restoring::Entity::delete_many().exec(write).await?;
    rebuild(write).await?;
    write.audit(audit::SERVER, "registry.restore", header.key.name(), format!("at log size {}", header.log_size));
    Ok(archives(write).await?.len())
}
