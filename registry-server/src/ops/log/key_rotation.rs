//! Retires the signing key for a new one.

use std::path::{Path, PathBuf};

use registry_protocol::{Event, Leaf, RegistryKey};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryTrait};

use crate::db::tables::{leaf, rotation};
use crate::db::{Write, transact};
use crate::error::StartError;
use crate::identity::{self, KeyFile, read_key};
use crate::ops::{audit, log};
use crate::registry::Registry;

/// Gives the new key. With no `file`, it makes one in the old key's place, and also says where the old one now is.
pub(crate) async fn rotate(
    registry: &Registry,
    file: Option<&Path>,
) -> Result<(RegistryKey, Option<PathBuf>), StartError> {
    let key_file = registry.mode.key_file()?;
    let key = transact(&registry.db, async |write| log_new_key(write, key_file, file).await).await?;
    let retired = key_file.promote_next(&key)?;
    Ok((key, retired))
}

async fn log_new_key(write: &Write, key_file: &KeyFile, file: Option<&Path>) -> Result<RegistryKey, StartError> {
    let state = identity::current(write).await?;
    let old = key_file.signer(&state.key)?;
    let new = match file {
        Some(file) => read_key(file, state.key.name())
            .map_err(|cause| StartError::new(cause, "make a key with `openssl genpkey -algorithm ed25519`"))?,
        None => key_file.create_next(&state.key)?,
    };

    let earlier =
        leaf::Entity::find().filter(leaf::Column::Position.in_subquery(rotation::Entity::find().into_query()));
    let retires_it = |row: &leaf::Model| {
        let event = row.body.as_deref().and_then(|body| Leaf::parse(body).ok()).map(|leaf| leaf.event);
        matches!(event, Some(Event::Rotate { from, .. }) if *from == *new.key())
    };
    if new.key() == old.key() || earlier.all(write).await?.iter().any(retires_it) {
        return Err(StartError::new("this registry has had that key already", "make a new one"));
    }

    log::append(write, Event::rotation(&old, new.key(), state.log_size as u64)).await?;
    write.audit(audit::SERVER, "key.rotate", state.key.name(), new.key());
    Ok(new.key().clone())
}
