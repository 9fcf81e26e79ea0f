//! An open transaction, with the audit entries that are to be committed with it.

use std::fmt::Display;
use std::sync::{Mutex, MutexGuard, PoisonError};

use sea_orm::prelude::async_trait;
use sea_orm::{
    ConnectionTrait, DatabaseTransaction, DbBackend, DbErr, EntityTrait, ExecResult, NotSet, QueryResult, Set,
    Statement,
};

use crate::db::postgres::Failover;
use crate::db::tables::audit;
use crate::text::one_line;
use crate::time::now;

const ENTRIES_AT_ONCE: usize = 1000;

/// A transaction that holds the registry's one write lock. What it reads stays true until it commits, and the log
/// has no gaps, on any number of replicas.
pub(crate) struct Write {
    transaction: DatabaseTransaction,
    entries: Mutex<Vec<audit::ActiveModel>>,
    failover: Failover,
}

impl Write {
    pub(super) fn new(transaction: DatabaseTransaction, failover: Failover) -> Self {
        Self { transaction, entries: Mutex::default(), failover }
    }

    /// Runs `work`, and then tells every replica's caches that the data has changed.
    pub(super) async fn change<T, E: From<DbErr>>(
        &self,
        work: impl AsyncFnOnce(&Self) -> Result<T, E>,
    ) -> Result<T, E> {
        let outcome = work(self).await?;
        let next_generation = "UPDATE clock SET generation = generation + 1";
        self.execute_raw(Statement::from_string(self.get_database_backend(), next_generation)).await?;
        Ok(outcome)
    }

    /// Adds an entry to the audit trail: who did what, to which user, team or skill.
    pub(crate) fn audit(&self, actor: impl Display, action: &str, target: impl Display, detail: impl Display) {
        self.entries().push(audit::ActiveModel {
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

    fn entries(&self) -> MutexGuard<'_, Vec<audit::ActiveModel>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn entry_count(&self) -> usize {
        self.entries().len()
    }

    pub(super) fn keep_entries(&self, count: usize) {
        self.entries().truncate(count);
    }

    pub(super) async fn commit(self) -> Result<(), DbErr> {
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
