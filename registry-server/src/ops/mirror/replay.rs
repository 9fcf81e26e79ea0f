//! Brings a restored origin's log up to a bundle's, so that clients who have seen the longer log go on trusting it.

use std::collections::{BTreeSet, HashMap};
use std::io::Read;
use std::path::Path;

use actix_web::web::Bytes;
use registry_protocol::api::Role;
use registry_protocol::{Handle, Leaf, LogState, SkillName};
use sea_orm::sea_query::Expr;
use sea_orm::{
    ActiveModelTrait, ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, PaginatorTrait, QueryFilter,
    QuerySelect, Set,
};

use super::import::{apply, store_archives};
use super::rows::Rows;
use super::spool::Spool;
use crate::db::tables::{account, identity, leaf, revocation, rotation, skill};
use crate::db::{Text, Write};
use crate::error::{Error, Result};
use crate::ops::{audit, proofs, users};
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
        .duty
        .require_origin()
        .map_err(|error| error.hint("a mirror catches up by itself, or by `registry mirror import`"))?;
    let unreadable = |error| Error::invalid(format!("can't read {}: {error}", bundle.display()));
    let (mut file, key, mut known) =
        (std::fs::File::open(bundle).map_err(unreadable)?, registry.key().await?, LogState::default());
    let pieces = std::iter::from_fn(|| {
        let mut piece = Vec::new();
        let length = file.by_ref().take(1 << 16).read_to_end(&mut piece).map_err(unreadable);
        length.map(|length| (length > 0).then(|| Bytes::from(piece))).transpose()
    });
    let own = known
        .advance(&key, &proofs::view(registry, &Default::default(), &[]).await?.view, false)
        .map_err(Error::internal)?;
    let spool = Spool::receive(
        futures_util::stream::iter(pieces),
        &registry.settings.data_dir,
        key.clone(),
        LogState::default(),
    )
    .await?;
    if !spool.header.has_catalog || spool.header.span.is_none_or(|(from, _)| from > own.size) {
        return Err(Error::invalid("the bundle has only some skills, or only recent changes")
            .hint("export all of the mirror, as its administrator: `registry mirror export FILE`"));
    }
    if spool.head.size <= own.size {
        return Ok(Replayed { size: own.size, ..Replayed::default() });
    }

    let write = store_archives(registry, &spool).await?;
    if crate::identity::current(&*write).await?.log_size as u64 != own.size {
        return Err(Error::conflict("something was published meanwhile").hint("restore again, with no server running"));
    }
    let rows = Rows::new(registry, &write, &spool, own.size, false);
    let (loaded, catalog) = apply(registry, &write, &spool, rows, known.revoked(), own.size).await?;
    let newest = spool.after.keys().last().unwrap_or(&key).clone();
    let has_new_key = newest != key;
    identity::ActiveModel { id: Set(1), key: Set(Text(newest)), log_size: Set(spool.head.size as i64) }
        .update(&*write)
        .await?;
    add_rotations_and_revocations(&write, &spool, &known, own.size as i64).await?;

    let public = skill::Entity::find().filter(skill::Column::Private.eq(false)).filter(skill::Column::Listed.eq(true));
    let public: Vec<Text<SkillName>> =
        public.select_only().column(skill::Column::Name).into_tuple().all(&*write).await?;
    let closed: Vec<_> = public.into_iter().map(|name| name.0).filter(|name| !catalog.has_public(name)).collect();
    for name in &closed {
        let update = skill::Entity::update_many().col_expr(skill::Column::Private, Expr::value(true));
        update.filter(skill::Column::Name.eq(name.as_str())).exec(&*write).await?;
    }
    let strangers = add_owners(&write).await?;
    let hidden =
        leaf::Entity::find().filter(leaf::Column::Position.gte(own.size as i64)).filter(leaf::Column::Body.is_null());
    let hidden = hidden.count(&*write).await?;
    audit::record(
        &write,
        audit::SERVER,
        "registry.replay",
        key.name(),
        format!("from {} to {}", own.size, loaded.size),
    )
    .await?;
    write.commit().await?;
    Ok(Replayed { size: loaded.size, releases: loaded.releases, hidden, closed, strangers, has_new_key })
}

async fn add_rotations_and_revocations(write: &Write<'_>, spool: &Spool, known: &LogState, first: i64) -> Result<()> {
    let db = &**write;
    for proof in spool.header.log.rotations.iter().filter(|proof| proof.index as i64 >= first) {
        let position = proof.index as i64;
        rotation::Entity::insert(rotation::Model { position }.into_active_model()).exec_without_returning(db).await?;
        leaf::ActiveModel { position: Set(position), body: Set(Some(proof.leaf.clone())), ..Default::default() }
            .update(db)
            .await?;
    }
    let bodies =
        leaf::Entity::find().select_only().column(leaf::Column::Body).filter(leaf::Column::Position.gte(first));
    let bodies: Vec<String> = bodies.filter(leaf::Column::Body.is_not_null()).into_tuple().all(db).await?;
    let reason_in = |body: &String| match Leaf::parse(body).ok()?.event {
        ref event @ registry_protocol::Event::Revoke { ref reason, .. } => {
            Some((event.revocation()?.to_string(), reason.clone()))
        }
        _ => None,
    };
    let reasons: HashMap<_, _> = bodies.iter().filter_map(reason_in).collect();
    // A hidden leaf's index is not known. The list needs only its order, and each line has a new leaf of its own.
    let lines = spool.header.log.revocations.as_deref().unwrap_or_default().lines();
    for (position, line) in
        (first..).zip(lines.filter(|line| !line.parse().is_ok_and(|line| known.revoked().has(&line))))
    {
        let reason = reasons.get(line).cloned().unwrap_or_else(|| "the reason was lost in a restore".to_owned());
        let row = revocation::Model { position, line: line.to_owned(), reason };
        revocation::Entity::insert(row.into_active_model()).exec_without_returning(db).await?;
    }
    Ok(())
}

/// Disabled, so that nobody can take such a name and so own its skills. It also counts each owner's bytes again.
async fn add_owners(write: &Write<'_>) -> Result<Vec<Handle>> {
    let owners =
        skill::Entity::find().select_only().column(skill::Column::Owner).distinct().into_tuple::<Text<Handle>>();
    let accounts = account::Entity::find().select_only().column(account::Column::Handle).into_tuple::<Text<Handle>>();
    let accounts: BTreeSet<_> = accounts.all(&**write).await?.into_iter().map(|handle| handle.0).collect();
    let strangers: Vec<_> =
        owners.all(&**write).await?.into_iter().map(|it| it.0).filter(|it| !accounts.contains(it)).collect();
    for handle in &strangers {
        let row = users::insert(write, handle, Role::Member, false).await?;
        account::ActiveModel { disabled: Set(true), ..row.into() }.update(&**write).await?;
    }
    let count = "UPDATE accounts SET stored_bytes = (SELECT coalesce(sum(size), 0) FROM versions \
                 JOIN skills ON skills.name = versions.skill WHERE skills.owner = accounts.handle)";
    write.execute_unprepared(count).await?;
    Ok(strangers)
}
