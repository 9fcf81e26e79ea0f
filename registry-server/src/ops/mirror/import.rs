//! Loads a bundle into a mirror: it is verified whole, its archives are made durable, and then one transaction commits.

use std::pin::pin;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt};
use registry_protocol::api::{ImportReply, Scope};
use registry_protocol::bundle::{BundleError, Item};
use registry_protocol::{LogState, Revocations, SkillName, VerifyError};
use sea_orm::{ActiveModelTrait, EntityTrait, QueryOrder, QuerySelect, Set};

use super::catalog::Catalog;
use super::rows::{self, Rows};
use super::spool::Spool;
use crate::db::tables::{clock, identity, lacking, mirror};
use crate::db::{self, Json, Text, Write, transact};
use crate::error::{Error, Result};
use crate::mode::mirror_state;
use crate::ops::access::{Actor, Viewer};
use crate::ops::{log, statements};
use crate::registry::Registry;
use crate::storage::Object;

const STORED_AT_ONCE: usize = 4;
const MOST_NAMED: u64 = 50;

#[derive(Default)]
pub(super) struct Loaded {
    pub(super) releases: u64,
    pub(super) bytes: u64,
    pub(super) revoked: u64,
    pub(super) withdrawn: Vec<SkillName>,
    pub(super) is_older: bool,
    /// Of the bundle's head.
    pub(super) size: u64,
    /// The size up to which its source had every change.
    pub(super) whole_to: u64,
}

/// A bundle that an administrator uploads.
pub(crate) async fn import(
    registry: &Registry,
    viewer: &Viewer,
    mut source: impl Stream<Item = Result<Bytes>> + Unpin,
) -> Result<ImportReply> {
    let actor = viewer.actor()?;
    actor.require(Scope::Admin)?;
    let loaded = match registry.mode.mirror() {
        Ok(mirror) if mirror.settings.offline => load(registry, Some(actor), &mut source).await,
        Ok(mirror) => Err(Error::conflict(format!("this mirror follows {} by itself", mirror.origin))
            .hint("only one that runs with --offline takes bundles")),
        Err(error) => Err(error),
    };
    // A client that is still sending would see a broken connection, and not the refusal.
    while let Some(Ok(_)) = source.next().await {}
    let Loaded { releases, bytes, revoked, withdrawn, is_older, .. } = loaded?;
    let lacking = lacking::Entity::find().order_by_asc(lacking::Column::Name).limit(MOST_NAMED);
    let lacking = lacking.all(registry.db.read()).await?.into_iter().map(|row| row.name.0).collect();
    let status = super::status(registry, viewer).await?;
    Ok(ImportReply { releases, bytes, revoked, withdrawn, lacking, is_older, status })
}

pub(super) async fn load(
    registry: &Registry,
    actor: Option<&Actor>,
    source: impl Stream<Item = Result<Bytes>> + Unpin,
) -> Result<Loaded> {
    let mode = registry.mode.mirror()?;
    let _turn = mode.turn.lock().await;
    let (state, mut known) = (mirror_state(registry.db.read()).await?, LogState::default());
    if let Some(Json((view, _))) = &state.log {
        known.advance(&registry.key().await?, view, false).map_err(Error::internal)?;
    }
    let spool = Spool::receive(source, &registry.settings.data_dir, mode.pinned.clone(), known.clone()).await?;
    check_fits(registry, &state, &spool)?;
    store_then_transact(registry, &spool, async |write| {
        if mirror_state(write).await?.log != state.log {
            return Err(Error::conflict("another import has just finished").hint("import this one again"));
        }
        let rows = Rows::new(registry, write, &spool, state.size(), state.knows_better_than(&spool));
        let (mut loaded, catalog) = apply(registry, write, &spool, rows, known.revoked(), state.size()).await?;
        if state.takes_catalog_of(&spool) {
            loaded.withdrawn = catalog.compare(write, mode.settings.offline, spool.head.size).await?;
        }
        record_head(write, state.clone(), &spool).await?;
        if let Some(disclosure) = &spool.header.statements
            && let Some(Json((view, _))) = mirror_state(write).await?.log
        {
            statements::take(write, disclosure, &view.checkpoint).await?;
        }
        if let Some(actor) = actor {
            let detail = format!("{} new, {} revoked, at size {}", loaded.releases, loaded.revoked, loaded.size);
            write.audit(&actor.handle, "mirror.import", mode.pinned.name(), detail);
        }
        Ok(loaded)
    })
    .await
}

fn check_fits(registry: &Registry, state: &mirror::Model, spool: &Spool) -> Result<()> {
    if spool.header.requires_sign_in && !registry.settings.require_sign_in {
        return Err(Error::conflict(
            "these skills are only for those who are signed in, and this mirror is open to all",
        )
        .hint("start the mirror with --require-sign-in"));
    }
    match (spool.header.span, state.since()) {
        (Some((from, _)), since) if from > since => {
            let flag = if since == 0 { String::new() } else { format!(" --since {since}") };
            Err(Error::conflict(format!(
                "there is a gap: the bundle starts at log size {from}, and the mirror is at {since}"
            ))
            .hint(format!("export what is missing with `registry mirror export FILE{flag}`")))
        }
        _ => Ok(()),
    }
}

/// Makes the new archives durable, and then runs `work` in a transaction. If `gc` ran in between, it starts again.
pub(super) async fn store_then_transact<T>(
    registry: &Registry,
    spool: &Spool,
    work: impl AsyncFn(&Write) -> Result<T>,
) -> Result<T> {
    let store = |item| async move {
        if let Item::Release(carried) = item
            && let Some((archive, _)) = &carried.archive
            && !rows::has_release(registry.db.read(), carried.index).await?
        {
            registry
                .storage
                .put(Object::Archive(carried.release.integrity.hash()), archive.bytes().to_vec().into())
                .await?;
        }
        Ok(())
    };
    loop {
        let before = db::clock(registry.db.read()).await?;
        spool.items()?.map_ok(store).try_buffer_unordered(STORED_AT_ONCE).try_collect::<()>().await?;
        let attempt = transact(&registry.db, async |write| {
            let clock = db::clock(write).await?;
            if !clock.may_have_swept_since(&before) {
                return work(write).await.map(Some);
            }
            // A `gc` that finds its count changed stops, so this also gets past one that died.
            clock::ActiveModel { sweeps: Set((clock.sweeps | 1) + 1), ..clock.into() }.update(write).await?;
            Ok(None)
        });
        if let Some(outcome) = attempt.await? {
            return Ok(outcome);
        }
    }
}

/// Writes a bundle's rows over a log of `size` leaves, whose revocations are `known`.
pub(super) async fn apply(
    registry: &Registry,
    write: &Write,
    spool: &Spool,
    mut rows: Rows<'_>,
    known: &Revocations,
    size: u64,
) -> Result<(Loaded, Catalog)> {
    let (mut catalog, mut items) = (Catalog::default(), pin!(spool.items()?));
    rows.revoke(known).await?;
    while let Some(item) = items.try_next().await? {
        match item {
            Item::Hashes(first, hashes) => {
                let had = size.saturating_sub(first).min(hashes.len() as u64);
                log::extend(write, first + had, &hashes[had as usize..]).await?;
            }
            Item::Catalog(listings) => catalog.add(listings, &registry.settings.mirror),
            Item::Leaves { name, private, leaves } => rows.add_leaves(name, private, leaves).await?,
            Item::Release(carried) => rows.add_release(*carried).await?,
            _ => {}
        }
    }
    let loaded = rows.finish().await?;
    // This also finds an older bundle from a log that has forked.
    if log::ask_tree(write, |tree| tree.root(spool.head.size)).await? != spool.head.root {
        return Err(BundleError::Unverified { what: "its log".to_owned(), cause: VerifyError::Fork }.into());
    }
    Ok((loaded, catalog))
}

async fn record_head(write: &Write, state: mirror::Model, spool: &Spool) -> Result<()> {
    let whole_to = state.whole_to.max(spool.header.span.map(|(_, to)| to.min(spool.head.size) as i64));
    let catalog_size = Set(if state.takes_catalog_of(spool) { spool.head.size as i64 } else { state.catalog_size });
    let mut row = mirror::ActiveModel { whole_to: Set(whole_to), catalog_size, ..state.into() };
    if let Some(key) = spool.after.keys().last()
        && spool.after.head() == Some(&spool.head)
    {
        let mut view = spool.header.log.clone();
        // Nothing has verified these, and the mirror serves its own.
        view.hashes = None;
        row.log = Set(Some(Json((view, spool.head))));
        let identity =
            identity::ActiveModel { id: Set(1), key: Set(Text(key.clone())), log_size: Set(spool.head.size as i64) };
        identity.update(write).await?;
    }
    Ok(row.update(write).await.map(drop)?)
}
