//! The one way to change the database: [`transact`] runs a unit of work, and commits it with its audit entries.

mod group;
#[cfg(test)]
mod tests;
mod transaction;

use std::fs::{File, TryLockError};
use std::sync::{Arc, Weak};
use std::time::Duration;

use sea_orm::{ConnAcquireErr, ConnectionTrait, DbErr, SqliteTransactionMode, TransactionOptions, TransactionTrait};
use tokio::sync::{Mutex, MutexGuard};
use tokio::time::Instant;

use self::group::Group;
pub(crate) use self::transaction::Write;
use super::{Db, LONGEST_WAIT, WRITE_LOCK};

const FLEET_LOCK: i64 = WRITE_LOCK - 1;

/// Where writers wait. It holds the group whose transaction may still be open.
pub(super) type Queue = Mutex<Weak<Group>>;

struct Turn<'a> {
    group: MutexGuard<'a, Weak<Group>>,
    /// One limit covers the wait for this and for the turnstile.
    deadline: Instant,
}

/// Runs `work` under the write lock. If it succeeds, its changes and its audit entries are committed together, and
/// cached replies end. If it fails, none of them is stored.
///
/// Every other writer waits meanwhile, so do slow work, such as scanning or storing an archive, before this.
pub(crate) async fn transact<T, E: From<DbErr>>(
    db: &Db,
    work: impl AsyncFnOnce(&Write) -> Result<T, E>,
) -> Result<T, E> {
    let outcome = db.under_lock(WRITE_LOCK, async |write| write.change(work).await).await?;
    db.epoch.advance();
    Ok(outcome)
}

/// The same for short work that often comes in crowds. It returns once the shared commit is
/// durable. Work that fails is taken back alone. `work` runs at most once.
pub(crate) async fn transact_together<T, E: From<DbErr>>(
    db: &Db,
    mut work: impl AsyncFnMut(&Write) -> Result<T, E>,
) -> Result<T, E> {
    let mut turn = db.take_turn(WRITE_LOCK).await?;
    let joined = match turn.group.upgrade() {
        Some(group) => group.join(&mut work).await?.map(|outcome| (group, outcome)),
        None => None,
    };
    let (group, outcome) = match joined {
        Some(joined) => joined,
        None => {
            let write = db.begin(WRITE_LOCK, &turn).await?;
            let outcome = write.change(work).await?;
            let group = Group::new(write);
            *turn.group = Arc::downgrade(&group);
            (group, outcome)
        }
    };
    drop(turn);

    let _turn = tokio::select! {
        biased;
        () = group.has_ended() => None,
        turn = db.turn.lock() => Some(turn),
    };
    group.commit().await?;
    db.epoch.advance();
    Ok(outcome)
}

/// Like [`transact`], for what no reader needs at once and no publish depends on, such as counts. Cached replies stay.
pub(crate) async fn transact_quietly<T, E: From<DbErr>>(
    db: &Db,
    work: impl AsyncFnOnce(&Write) -> Result<T, E>,
) -> Result<T, E> {
    db.under_lock(WRITE_LOCK, work).await
}

/// The same for the fleet's tables, which have a lock of their own. SQLite has one writer all the same, so keep it short.
pub(crate) async fn transact_fleet<T, E: From<DbErr>>(
    db: &Db,
    work: impl AsyncFnOnce(&Write) -> Result<T, E>,
) -> Result<T, E> {
    db.under_lock(FLEET_LOCK, work).await
}

async fn in_time<T>(deadline: Instant, wait: impl Future<Output = T>) -> Result<T, DbErr> {
    tokio::time::timeout_at(deadline, wait).await.map_err(|_| DbErr::ConnectionAcquire(ConnAcquireErr::Timeout))
}

impl Db {
    async fn under_lock<T, E: From<DbErr>>(
        &self,
        lock: i64,
        work: impl AsyncFnOnce(&Write) -> Result<T, E>,
    ) -> Result<T, E> {
        let turn = self.take_turn(lock).await?;
        let write = self.begin(lock, &turn).await?;
        let outcome = work(&write).await?;
        write.commit().await?;
        Ok(outcome)
    }

    async fn take_turn(&self, lock: i64) -> Result<Turn<'_>, DbErr> {
        let queue = if lock == FLEET_LOCK && self.is_postgres() { &self.fleet_turn } else { &self.turn };
        let deadline = Instant::now() + LONGEST_WAIT;
        Ok(Turn { group: in_time(deadline, queue.lock()).await?, deadline })
    }

    async fn begin(&self, lock: i64, turn: &Turn<'_>) -> Result<Write, DbErr> {
        if let Some(group) = turn.group.upgrade() {
            // Its members get the outcome.
            _ = group.commit().await;
        }
        let open = |path| File::options().create(true).truncate(false).write(true).open(path).ok();
        let turnstile = self.turnstile.as_ref().and_then(open);
        in_time(turn.deadline, async {
            while turnstile.as_ref().is_some_and(|file| matches!(file.try_lock(), Err(TryLockError::WouldBlock))) {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
        })
        .await?;
        let options = TransactionOptions {
            sqlite_transaction_mode: Some(SqliteTransactionMode::Immediate),
            ..TransactionOptions::default()
        };
        let transaction = self.writer.begin_with_options(options).await?;
        if self.is_postgres() {
            // A replica that freezes with the lock loses it, and so can't stop the others for good.
            let lock = format!(
                "SET LOCAL lock_timeout = {}; SET LOCAL idle_in_transaction_session_timeout = '60s'; \
                 SELECT pg_advisory_xact_lock({lock})",
                LONGEST_WAIT.as_millis()
            );
            transaction.execute_unprepared(&lock).await?;
        }
        Ok(Write::new(transaction, self.failover.clone()))
    }
}
