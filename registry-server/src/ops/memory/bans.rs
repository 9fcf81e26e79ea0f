//! The hosts that no upload may name.

use std::collections::BTreeSet;

use registry_protocol::api::{HostBan, Scope};
use sea_orm::{ConnectionTrait, EntityTrait, IntoActiveModel, QueryOrder};

use super::traces::canonical;
use crate::db::tables::{banned_host, trace};
use crate::db::{Only, Text, Write, transact};
use crate::error::{Error, Result};
use crate::ops::access::Actor;
use crate::registry::Registry;
use crate::time::now;

/// A host as an operator writes or pastes it: alone, after `*.`, in a URL, or defanged as in `example[.]net`.
pub(in crate::ops) fn parse(text: &str) -> Result<String> {
    let text = text.trim().replace("[.]", ".");
    let address = text.split_once("://").map_or(text.as_str(), |(_, rest)| rest).trim_start_matches("*.");
    let url = url::Url::parse(&format!("https://{address}")).ok();
    let host = url.as_ref().and_then(|url| canonical(url.host_str()?));
    let is_plain = |host: &String| {
        host.len() <= 253 && host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_:[]".contains(&byte))
    };
    host.filter(|host| is_plain(host) && host.contains(['.', ':']) && !host.starts_with('.')).ok_or_else(|| {
        Error::invalid(format!("`{:.100}` is not a host", text.as_str())).hint("write it as example.net")
    })
}

/// The same for a ban, which would hit everybody else at the host of a URL.
pub(in crate::ops) fn parse_whole(text: &str) -> Result<String> {
    let (host, address) = (parse(text)?, text.split_once("://").map_or(text, |(_, rest)| rest));
    if address.trim().trim_end_matches('/').contains(['/', '?', '@']) {
        return Err(Error::invalid(format!("a ban covers all of {host}, and can't be for one address there"))
            .hint(format!("if that is what you want, ban {host}")));
    }
    Ok(host)
}

/// The ban that covers one of these hosts.
pub(in crate::ops) async fn covering(
    db: &impl ConnectionTrait,
    hosts: &BTreeSet<String>,
) -> Result<Option<banned_host::Model>> {
    if hosts.is_empty() {
        return Ok(None);
    }
    let parents =
        hosts.iter().flat_map(|host| std::iter::successors(Some(host.as_str()), |host| Some(host.split_once('.')?.1)));
    let covered: BTreeSet<_> = parents.collect();
    Ok(banned_host::Entity::find().all(db).await?.into_iter().find(|ban| covered.contains(ban.host.as_str())))
}

pub(in crate::ops) async fn check(db: &impl ConnectionTrait, hosts: &BTreeSet<String>) -> Result<()> {
    covering(db, hosts).await?.map_or(Ok(()), |ban| {
        Err(Error::conflict(format!("it names {}, which an operator has banned: {}", ban.host, ban.reason))
            .hint("take that host out of every file, or ask the operator"))
    })
}

/// The same for a version that is stored.
pub(in crate::ops) async fn check_stored(db: &impl ConnectionTrait, id: i64) -> Result<()> {
    let hosts = trace::Entity::find_by_id(id).only(db).await?.map(|row| row.hosts).unwrap_or_default();
    check(db, &hosts.split_whitespace().map(str::to_owned).collect()).await
}

/// Banning a host again changes nothing.
pub(in crate::ops) async fn add(write: &Write, actor: &Actor, host: &str, reason: &str) -> Result<()> {
    if banned_host::Entity::find_by_id(host).only(write).await?.is_none() {
        write.audit(&actor.handle, "host.ban", host, reason);
        let (host, reason, banned_by) = (host.to_owned(), reason.to_owned(), Text(actor.handle.clone()));
        let row = banned_host::Model { host, reason, banned_by, banned_at: now() };
        banned_host::Entity::insert(row.into_active_model()).exec_without_returning(write).await?;
    }
    Ok(())
}

/// What was revoked stays revoked.
pub(crate) async fn lift(registry: &Registry, actor: &Actor, host: &str) -> Result<()> {
    registry.mode.require_origin()?;
    actor.require(Scope::Admin)?;
    let host = parse(host)?;
    transact(&registry.db, async |write| {
        if banned_host::Entity::delete_by_id(&host).exec(write).await?.rows_affected == 0 {
            return Err(Error::not_found(format!("{host} is not banned")));
        }
        write.audit(&actor.handle, "host.unban", &host, "");
        Ok(())
    })
    .await
}

pub(crate) async fn list(registry: &Registry, actor: &Actor) -> Result<Vec<HostBan>> {
    registry.mode.require_origin()?;
    actor.require(Scope::Review)?;
    let rows = banned_host::Entity::find().order_by_desc(banned_host::Column::BannedAt).all(registry.db.read()).await?;
    let ban = |row: banned_host::Model| HostBan {
        host: row.host,
        reason: row.reason,
        banned_by: row.banned_by.0,
        banned_at: row.banned_at,
    };
    Ok(rows.into_iter().map(ban).collect())
}
