//! Files that arrive one at a time, each under a ticket, and wait in storage until they are published together.

use bytes::Bytes;
use registry_protocol::Hash;
use registry_protocol::api::{PublishQuery, Published, Scope};
use sea_orm::{ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter, QuerySelect};

use super::Arrival;
use crate::db::tables::ticket;
use crate::db::{Json, Text, transact_quietly};
use crate::error::{Error, ErrorKind, Result};
use crate::identity::random;
use crate::ops::access::Actor;
use crate::ops::publish;
use crate::registry::Registry;
use crate::storage::Object;
use crate::time::now;

/// How many skills of the largest size one user's open tickets may add up to.
const OPEN_SKILLS: u64 = 2;

fn require_uploader(registry: &Registry, actor: &Actor) -> Result<()> {
    registry.mode.require_origin()?;
    actor.require(Scope::Publish)
}

pub(crate) async fn issue(registry: &Registry, actor: &Actor, path: &str, size: u64, sha256: Hash) -> Result<Hash> {
    require_uploader(registry, actor)?;
    let limits = registry.policy.limits();
    if path.len() as u64 > limits.path_bytes {
        return Err(Error::invalid(format!("a path is longer than {} bytes", limits.path_bytes)));
    }
    if size > limits.file_bytes {
        return Err(
            Error::too_large(limits.file_bytes as usize).hint(format!("leave `{path}` out, or make it smaller"))
        );
    }
    transact_quietly(&registry.db, async |write| {
        let open = ticket::Entity::find().select_only().column(ticket::Column::Size);
        let open = open.filter(ticket::Column::Account.eq(actor.handle.as_str()));
        let sizes: Vec<i64> = open.filter(ticket::Column::ExpiresAt.gt(now())).into_tuple().all(write).await?;
        let bytes = sizes.iter().sum::<i64>() as u64 + size;
        if sizes.len() as u64 >= limits.files * OPEN_SKILLS || bytes > limits.total_bytes * OPEN_SKILLS {
            let wait = humantime::format_duration(registry.settings.load.ticket_lifetime);
            return Err(Error::new(ErrorKind::TooLarge, "you have uploaded too much that is not published").hint(
                format!(
                    "a skill may have {} files and {} bytes; uploads expire after {wait}",
                    limits.files, limits.total_bytes
                ),
            ));
        }
        let id = Hash::of(random::<32>());
        let row = ticket::Model {
            id: Text(id),
            account: Text(actor.handle.clone()),
            path: Json(path.to_owned()),
            size: size as i64,
            sha256: Text(sha256),
            expires_at: now().saturating_add(registry.settings.load.ticket_lifetime.as_millis() as i64),
        };
        ticket::Entity::insert(row.into_active_model()).exec_without_returning(write).await?;
        Ok(id)
    })
    .await
}

/// The actor's own tickets among `ids`, all of which must be open.
pub(crate) async fn find(registry: &Registry, actor: &Actor, ids: &[Hash]) -> Result<Vec<ticket::Model>> {
    require_uploader(registry, actor)?;
    let limits = registry.policy.limits();
    if ids.len() as u64 > limits.files {
        return Err(Error::invalid(format!("a skill may have at most {} files", limits.files)));
    }
    let open = ticket::Entity::find().filter(ticket::Column::Id.is_in(ids.iter().copied().map(Text)));
    let open = open.filter(ticket::Column::Account.eq(actor.handle.as_str()));
    let rows = open.filter(ticket::Column::ExpiresAt.gt(now())).all(registry.db.read()).await?;
    if rows.len() != ids.len() {
        return Err(Error::not_found("an upload ticket has expired, was used, or is not yours").hint("publish again"));
    }
    Ok(rows)
}

pub(crate) async fn fill(registry: &Registry, ticket: &ticket::Model, bytes: Bytes) -> Result<()> {
    if (bytes.len() as i64, Hash::of(&bytes)) != (ticket.size, *ticket.sha256) {
        return Err(
            Error::invalid(format!("`{}` is not the file that its ticket is for", *ticket.path)).hint("publish again")
        );
    }
    registry.storage.put(Object::Upload(*ticket.id), bytes).await
}

/// Uses the tickets up, unless the registry failed and the client will try again.
pub(crate) async fn publish(
    registry: &Registry,
    actor: &Actor,
    query: &PublishQuery,
    tickets: Vec<ticket::Model>,
) -> Result<Published> {
    let attempt = async {
        let (mut files, most) = (Vec::new(), registry.policy.limits().total_bytes);
        let bytes = tickets.iter().map(|ticket| ticket.size as u64).sum();
        if bytes > most {
            return Err(Error::too_large(most as usize));
        }
        let _room = registry.capacity.uploads.reserve(bytes).await?;
        for ticket in &tickets {
            let bytes = registry.storage.find(Object::Upload(*ticket.id)).await?;
            let bytes = bytes.filter(|bytes| Hash::of(bytes) == *ticket.sha256);
            let missing = || Error::invalid(format!("`{}` was not uploaded", *ticket.path)).hint("publish again");
            files.push((ticket.path.0.clone(), bytes.ok_or_else(missing)?.into()));
        }
        publish::publish(registry, actor, query, Arrival::Files(files)).await
    };
    let outcome = attempt.await;
    if !outcome.as_ref().is_err_and(|error| error.kind.is_server_fault()) {
        // What this leaves behind goes when it expires.
        drop(discard(registry, tickets).await);
    }
    outcome
}

async fn discard(registry: &Registry, tickets: Vec<ticket::Model>) -> Result<()> {
    for ticket in &tickets {
        registry.storage.delete(Object::Upload(*ticket.id)).await?;
    }
    let ids = tickets.into_iter().map(|ticket| ticket.id);
    transact_quietly(&registry.db, async |write| {
        ticket::Entity::delete_many().filter(ticket::Column::Id.is_in(ids)).exec(write).await?;
        Ok(())
    })
    .await
}

pub(crate) async fn discard_expired(registry: &Registry) -> Result<()> {
    let expired = ticket::Entity::find().filter(ticket::Column::ExpiresAt.lte(now())).limit(1000);
    let expired = expired.all(registry.db.read()).await?;
    if expired.is_empty() { Ok(()) } else { discard(registry, expired).await }
}
