//! The one way to change the database: [`transact`] runs a unit of work, and commits it with its audit entries.

use std::fmt::Display;
use std::fs::{File, TryLockError};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use sea_orm::prelude::async_trait;
use sea_orm::{
    ConnAcquireErr, ConnectionTrait, DatabaseTransaction, DbBackend, DbErr, EntityTrait, ExecResult, NotSet,
    QueryResult, Set, SqliteTransactionMode, Statement, TransactionOptions, TransactionTrait,
};
use tokio::sync::MutexGuard;

use super::postgres::Failover;
use super::tables::audit;
use super::{Db, LONGEST_WAIT, WRITE_LOCK};
use crate::text::one_line;
use crate::time::now;

const FLEET_LOCK: i64 = WRITE_LOCK - 1;
const ENTRIES_AT_ONCE: usize = 1000;

/// A transaction that holds the registry's one write lock. What it reads stays true until it commits, and the log
/// has no gaps, on any number of replicas.
pub(crate) struct Write {
    transaction: DatabaseTransaction,
    entries: Mutex<Vec<audit::ActiveModel>>,
    failover: Failover,
}

/// Runs `work` under the write lock. If it succeeds, its changes and its audit entries are committed together, and
/// cached replies end. If it fails, none of them is stored.
///
/// Every other writer waits meanwhile, so do slow work, such as scanning or storing an archive, before this.
pub(crate) async fn transact<T, E: From<DbErr>>(
    db: &Db,
    work: impl AsyncFnOnce(&Write) -> Result<T, E>,
) -> Result<T, E> {
    let (write, _turn) = db.begin(WRITE_LOCK).await?;
    let outcome = work(&write).await?;
    write.execute_unprepared("UPDATE clock SET generation = generation + 1").await?;
    write.commit().await?;
    db.epoch.advance();
    Ok(outcome)
}

/// The same for what no reader needs at once and no publish depends on, such as counts. Cached replies stay.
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

impl Db {
    async fn under_lock<T, E: From<DbErr>>(
        &self,
        lock: i64,
        work: impl AsyncFnOnce(&Write) -> Result<T, E>,
    ) -> Result<T, E> {
        let (write, _turn) = self.begin(lock).await?;
        let outcome = work(&write).await?;
        write.commit().await?;
        Ok(outcome)
    }

    async fn begin(&self, lock: i64) -> Result<(Write, MutexGuard<'_, ()>), DbErr> {
        let queue = async {
            let open = |path| File::options().create(true).truncate(false).write(true).open(path).ok();
            let queue = if lock == FLEET_LOCK && self.is_postgres() { &self.fleet_turn } else { &self.turn };
            let (turn, turnstile) = (queue.lock().await, self.turnstile.as_ref().and_then(open));
            while turnstile.as_ref().is_some_and(|file| matches!(file.try_lock(), Err(TryLockError::WouldBlock))) {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
            (turn, turnstile)
        };
        let waited = tokio::time::timeout(LONGEST_WAIT, queue).await;
        let (turn, _turnstile) = waited.map_err(|_| DbErr::ConnectionAcquire(ConnAcquireErr::Timeout))?;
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
        Ok((Write { transaction, entries: Mutex::default(), failover: self.failover.clone() }, turn))
    }
}

impl Write {
    /// Adds an entry to the audit trail: who did what, to which user, team or skill.
    pub(crate) fn audit(&self, actor: impl Display, action: &str, target: impl Display, detail: impl Display) {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner).push(audit::ActiveModel {
            id: NotSet,
            at: Set(now()),
            actor: Set(actor.to_string()),
            action: Set(action.to_owned()),
            target: Set(target.to_string().to_lowercase()),
            detail: Set(one_line(&detail.to_string(), 2000)),
        });
    }

    /// For migrations, which take nothing else.
    pub(crate) fn transaction(&self) -> &DatabaseTransaction {
        &self.transaction
    }

    async fn commit(self) -> Result<(), DbErr> {
        let entries = self.entries.into_inner().unwrap_or_else(PoisonError::into_inner);
        for entries in entries.chunks(ENTRIES_AT_ONCE) {
            audit::Entity::insert_many(entries.to_vec()).exec_without_returning(&self.transaction).await?;
        }
        self.transaction.commit().await
    }
}

#[async_trait::async_trait]
impl ConnectionTrait for Write {
    fn get_database_backend(&self) -> DbBackend {
        self.transaction.get_database_backend()
    }

    async fn execute_raw(&self, statement: Statement) -> Result<ExecResult, DbErr> {
        self.transaction.execute_raw(statement).await.inspect_err(|error| self.failover.notice(error))
    }

    async fn execute_unprepared(&self, sql: &str) -> Result<ExecResult, DbErr> {
        self.transaction.execute_unprepared(sql).await.inspect_err(|error| self.failover.notice(error))
    }

    async fn query_one_raw(&self, statement: Statement) -> Result<Option<QueryResult>, DbErr> {
        self.transaction.query_one_raw(statement).await.inspect_err(|error| self.failover.notice(error))
    }

    async fn query_all_raw(&self, statement: Statement) -> Result<Vec<QueryResult>, DbErr> {
        self.transaction.query_all_raw(statement).await.inspect_err(|error| self.failover.notice(error))
    }
}
