//! Brings a restored origin's log up to a bundle's, so that clients who have seen the longer log go on trusting it.

use std::collections::{BTreeSet, HashMap};
use std::io::Read;
use std::path::Path;

use bytes::Bytes;
use futures_util::TryStreamExt;
use registry_protocol::api::Role;
use registry_protocol::bundle::Item;
use registry_protocol::{Event, Handle, Head, Leaf, LogState, RegistryKey, Replay, SkillName};
use sea_orm::sea_query::Expr;
use sea_orm::{
    ActiveModelTrait, ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, PaginatorTrait, QueryFilter,
    QuerySelect, Set,
};

use super::import::{apply, store_then_transact};
use super::rows::Rows;
use super::spool::Spool;
use crate::db::tables::{account, identity, leaf, revocation, rotation, skill};
use crate::db::{Text, Write};
use crate::error::{Error, Result};
use crate::ops::accounts::users;
use crate::ops::{audit, log};
use crate::registry::Registry;

#[derive(Default)]
pub(crate) struct Replayed {
    pub(crate) size: u64,
    pub(crate) releases: u64,
    /// The new leaves that are known only by their hashes.
    pub(crate) hidden: u64,
    /// Public skills that the bundle doesn't list as such, and that may have turned private since the backup.
    pub(crate) closed: Vec<SkillName>,
    /// Owners who had no account in the backup.
    pub(crate) strangers: Vec<Handle>,
    pub(crate) has_new_key: bool,
}

pub(crate) async fn replay(registry: &Registry, bundle: &Path) -> Result<Replayed> {
    registry
        .mode
        .require_origin()
        .map_err(|error| error.hint("a mirror catches up by itself, or by `registry mirror import`"))?;
    let unreadable = |error| Error::invalid(format!("can't read {}: {error}", bundle.display()));
    let (mut file, own) =
        (std::fs::File::open(bundle).map_err(unreadable)?, crate::identity::current(registry.db.read()).await?);
    let (key, size) = (own.key.0, own.log_size as u64);
    let pieces = std::iter::from_fn(|| {
        let mut piece = Vec::new();
        let length = file.by_ref().take(1 << 16).read_to_end(&mut piece).map_err(unreadable);
        length.map(|length| (length > 0).then(|| Bytes::from(piece))).transpose()
    });
    let spool = Spool::receive(
        futures_util::stream::iter(pieces),
        &registry.settings.data_dir,
        key.clone(),
        LogState::default(),
    )
    .await?;
    if !spool.header.has_catalog || spool.header.span.is_none_or(|(from, _)| from > size) {
        return Err(Error::invalid("the bundle has only some skills, or only recent changes")
            .hint("export all of the mirror, as its administrator: `registry mirror export FILE`"));
    }
    check_same_log(registry, &spool, size.min(spool.head.size)).await?;
    if spool.head.size <= size {
        return Ok(Replayed { size, ..Replayed::default() });
    }

    store_then_transact(registry, &spool, async |write| catch_up(registry, write, &spool, &key, size).await).await
}

/// Adds what the bundle has beyond this registry's `size` leaves, whose newest key is `key`.
async fn catch_up(registry: &Registry, write: &Write, spool: &Spool, key: &RegistryKey, size: u64) -> Result<Replayed> {
    if crate::identity::current(write).await?.log_size as u64 != size {
        return Err(Error::conflict("something was published meanwhile").hint("restore again, with no server running"));
    }
    let rows = Rows::new(registry, write, spool, size, false);
    let (loaded, catalog) = apply(registry, write, spool, rows, &Default::default(), size).await?;
    let newest = spool.after.keys().last().unwrap_or(key).clone();
    let has_new_key = newest != *key;
    identity::ActiveModel { id: Set(1), key: Set(Text(newest)), log_size: Set(spool.head.size as i64) }
        .update(write)
        .await?;
    add_rotations_and_revocations(write, spool, size as i64).await?;

    let public = skill::Entity::find().filter(skill::Column::Private.eq(false)).filter(skill::Column::Listed.eq(true));
    let public: Vec<Text<SkillName>> = public.select_only().column(skill::Column::Name).into_tuple().all(write).await?;
    let closed: Vec<_> = public.into_iter().map(|name| name.0).filter(|name| !catalog.has_public(name)).collect();
    for name in &closed {
        let update = skill::Entity::update_many().col_expr(skill::Column::Private, Expr::value(true));
        update.filter(skill::Column::Name.eq(name.as_str())).exec(write).await?;
        // A mirror goes by the last such leaf that it can read.
        log::append(write, Event::Visibility { name: name.clone(), private: true }).await?;
    }
    let strangers = add_owners(write).await?;
    let hidden =
        leaf::Entity::find().filter(leaf::Column::Position.gte(size as i64)).filter(leaf::Column::Body.is_null());
    let hidden = hidden.count(write).await?;
    write.audit(audit::SERVER, "registry.replay", key.name(), format!("from {} to {}", size, loaded.size));
    Ok(Replayed { size: loaded.size, releases: loaded.releases, hidden, closed, strangers, has_new_key })
}

/// Checks that the bundle's log and this one have the same first `size` leaves.
async fn check_same_log(registry: &Registry, spool: &Spool, size: u64) -> Result<()> {
    let mut replay = Replay::default();
    let mut items = std::pin::pin!(spool.items()?);
    while let Some(item) = items.try_next().await? {
        if let Item::Hashes(first, hashes) = item {
            for hash in hashes.into_iter().take(size.saturating_sub(first) as usize) {
                replay.push(hash);
            }
        }
    }
    let root = log::ask_tree(registry.db.read(), |tree| tree.root(size)).await?;
    if replay.matches(&Head { size, root, ..spool.head }) {
        return Ok(());
    }
    Err(Error::conflict(
        "this registry has been written to since it was restored, so its log is no longer the bundle's",
    )
    .hint("restore the backup into empty data, with --bundle, and publish again what came since"))
}

async fn add_rotations_and_revocations(write: &Write, spool: &Spool, first: i64) -> Result<()> {
    for proof in spool.header.log.rotations.iter().filter(|proof| proof.index as i64 >= first) {
        let position = proof.index as i64;
        rotation::Entity::insert(rotation::Model { position }.into_active_model())
            .exec_without_returning(write)
            .await?;
        leaf::ActiveModel { position: Set(position), body: Set(Some(proof.leaf.clone())), ..Default::default() }
            .update(write)
            .await?;
    }
    let bodies =
        leaf::Entity::find().select_only().column(leaf::Column::Body).filter(leaf::Column::Position.gte(first));
    let bodies: Vec<String> = bodies.filter(leaf::Column::Body.is_not_null()).into_tuple().all(write).await?;
    let reason_in = |body: &String| match Leaf::parse(body).ok()?.event {
        ref event @ Event::Revoke { ref reason, .. } => Some((event.revocation()?.to_string(), reason.clone())),
        _ => None,
    };
    let reasons: HashMap<_, _> = bodies.iter().filter_map(reason_in).collect();
    let known = revocation::Entity::find().select_only().column(revocation::Column::Line).into_tuple::<String>();
    let known: BTreeSet<_> = known.all(write).await?.into_iter().collect();
    // A hidden leaf's index is not known. The list needs only its order, and each line has a new leaf of its own.
    let lines = spool.header.log.revocations.as_deref().unwrap_or_default().lines();
    for (position, line) in (first..).zip(lines.filter(|line| !known.contains(*line))) {
        let reason = reasons.get(line).cloned().unwrap_or_else(|| "the reason was lost in a restore".to_owned());
        let row = revocation::Model { position, line: line.to_owned(), reason };
        revocation::Entity::insert(row.into_active_model()).exec_without_returning(write).await?;
    }
    Ok(())
}

/// Disabled, so that nobody can take such a name and so own its skills. It also counts each owner's bytes again.
async fn add_owners(write: &Write) -> Result<Vec<Handle>> {
    let owners =
        skill::Entity::find().select_only().column(skill::Column::Owner).distinct().into_tuple::<Text<Handle>>();
    let accounts = account::Entity::find().select_only().column(account::Column::Handle).into_tuple::<Text<Handle>>();
    let accounts: BTreeSet<_> = accounts.all(write).await?.into_iter().map(|handle| handle.0).collect();
    let strangers: Vec<_> =
        owners.all(write).await?.into_iter().map(|it| it.0).filter(|it| !accounts.contains(it)).collect();
    for handle in &strangers {
        let row = users::insert(write, handle, Role::Member, false).await?;
        account::ActiveModel { disabled: Set(true), ..row.into() }.update(write).await?;
    }
    let count = "UPDATE accounts SET stored_bytes = (SELECT coalesce(sum(size), 0) FROM versions \
                 JOIN skills ON skills.name = versions.skill WHERE skills.owner = accounts.handle)";
    write.execute_unprepared(count).await?;
    Ok(strangers)
}
