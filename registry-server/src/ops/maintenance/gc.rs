//! Deletes objects that no row names, as a crash between storing and committing leaves.
//!
//! A publish stores its archive before it takes the write lock. So the clock says when objects may have been deleted,
//! and a publish that sees that stores its archive again, under the lock.

use std::collections::HashSet;
use std::time::Duration;

use futures_util::TryStreamExt;
use registry_protocol::{Hash, Integrity};
use sea_orm::{ActiveModelTrait, ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter, QuerySelect, Set};

use crate::db::tables::{clock, ticket, version};
use crate::db::{self, Text, Write, reserve, transact_quietly};
use crate::error::{Error, Result};
use crate::registry::Registry;
use crate::storage::{Listed, Object};
use crate::time::now;

/// Other writers wait while these are deleted.
const DELETED_AT_ONCE: usize = 50;

/// A file that was written to more recently than this may be part of a publish that is going on.
const LONGEST_WRITE: Duration = Duration::from_secs(60);

#[derive(Default)]
struct InUse {
    hashes: HashSet<Hash>,
    last_version: i64,
}

impl InUse {
    /// Versions are never deleted, and their ids rise in the order of their commits.
    async fn update(&mut self, db: &impl ConnectionTrait) -> Result<()> {
        let new = version::Entity::find().select_only().columns([version::Column::Id, version::Column::Integrity]);
        for (id, integrity) in
            new.filter(version::Column::Id.gt(self.last_version)).into_tuple::<(i64, Text<Integrity>)>().all(db).await?
        {
            self.last_version = self.last_version.max(id);
            self.hashes.insert(integrity.hash());
        }
        let tickets = ticket::Entity::find().select_only().column(ticket::Column::Id).into_tuple::<Text<Hash>>();
        self.hashes.extend(tickets.all(db).await?.into_iter().map(|id| id.0));
        Ok(())
    }

    fn has(&self, found: &Listed) -> bool {
        match found.object {
            Object::Archive(hash) | Object::Upload(hash) => self.hashes.contains(&hash),
            Object::Tenant(_) => true,
        }
    }
}

pub(crate) async fn claim(registry: &Registry) -> Result<()> {
    registry.storage.claim(registry.key().await?.name()).await
}

/// Gives the sizes of what it deleted, or with `dry_run` would delete.
pub(crate) async fn collect(registry: &Registry, min_age: Duration, dry_run: bool) -> Result<Vec<u64>> {
    let (mut in_use, mut sizes, newest) =
        (InUse::default(), Vec::new(), i128::from(now()) - min_age.as_millis() as i128);
    in_use.update(registry.db.read()).await?;
    let own = Object::Tenant(Hash::of(registry.key().await?.name()));
    let mut listing = registry.storage.list();
    let mut garbage = Vec::new();
    while let Some(found) = listing.try_next().await? {
        if matches!(found.object, Object::Tenant(_)) && found.object != own {
            return Err(Error::conflict("another registry stores its archives in the same place")
                .hint("check --storage-url; if that registry is gone, delete its file under registries/ there"));
        }
        if !in_use.has(&found) && i128::from(found.stored_at) <= newest {
            garbage.push(found);
        }
    }
    for (path, size) in registry.storage.unfinished_files(min_age.max(LONGEST_WRITE))? {
        if !dry_run {
            std::fs::remove_file(&path).map_err(|error| Error::unwritable("storage", &error))?;
        }
        sizes.push(size);
    }
    if dry_run {
        sizes.extend(garbage.iter().map(|found| found.size));
        return Ok(sizes);
    }
    for batch in garbage.chunks(DELETED_AT_ONCE) {
        // Committed first, so that it still warns publishes if this process dies.
        let sweeps = match transact_quietly(&registry.db, begin_sweep).await {
            Err(_) if reserve::release(&registry.settings.data_dir) => {
                transact_quietly(&registry.db, begin_sweep).await?
            }
            outcome => outcome?,
        };
        transact_quietly(&registry.db, async |write| {
            let clock = db::clock(write).await?;
            if clock.sweeps != sweeps {
                return Err(Error::conflict("another `gc` is running").hint("let it finish"));
            }
            in_use.update(write).await?;
            for found in batch.iter().filter(|found| !in_use.has(found)) {
                registry.storage.delete(found.object).await?;
                sizes.push(found.size);
            }
            clock::ActiveModel { sweeps: Set(sweeps + 1), ..clock.into() }.update(write).await?;
            Ok(())
        })
        .await?;
    }
    Ok(sizes)
}

/// Makes the clock's count of sweeps odd, which says that one is under way, and gives that count.
async fn begin_sweep(write: &Write) -> Result<i64> {
    let clock = db::clock(write).await?;
    let sweeps = (clock.sweeps + 1) | 1;
    clock::ActiveModel { sweeps: Set(sweeps), ..clock.into() }.update(write).await?;
    Ok(sweeps)
}
