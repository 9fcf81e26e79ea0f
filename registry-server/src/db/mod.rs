//! The database, and the one way to write to it.

mod columns;
pub(crate) mod tables;

use std::path::Path;
use std::time::Duration;

pub(crate) use columns::{Json, Text};
use sea_orm::{
    ConnectOptions, ConnectionTrait, Database, DatabaseConnection, DatabaseTransaction, DbBackend, DbErr,
    TransactionOptions, TransactionTrait,
};
use sqlx::sqlite::{SqliteJournalMode, SqliteSynchronous};
use tokio::sync::{Mutex, MutexGuard};

use crate::error::StartError;

pub(crate) const SQLITE_FILE: &str = "registry.db";

/// Any number that no other user of the database picks for an advisory lock.
const WRITE_LOCK: i64 = 0x736b_696c_6c73;

pub(crate) struct Db {
    pool: DatabaseConnection,
    /// Writers queue here, so that waiting for the database's lock doesn't use up the pool.
    turn: Mutex<()>,
}

/// A transaction that holds the registry's one write lock. What it reads stays true until it commits, and the log
/// has no gaps, on any number of replicas.
pub(crate) struct Write<'a> {
    transaction: DatabaseTransaction,
    _turn: MutexGuard<'a, ()>,
}

impl Db {
    pub(crate) async fn open(url: Option<String>, data_dir: &Path) -> Result<Self, StartError> {
        let mut options = ConnectOptions::new(url.as_deref().unwrap_or("sqlite:registry.db"));
        if !["postgres://", "postgresql://", "sqlite:"].iter().any(|scheme| options.get_url().starts_with(scheme)) {
            return Err(StartError::new(
                "the database URL is not one for PostgreSQL",
                "write postgres://USER@HOST/DATABASE",
            ));
        }
        let file = url.is_none().then(|| data_dir.join(SQLITE_FILE));
        options.max_connections(10).acquire_timeout(Duration::from_secs(5)).sqlx_logging(false);
        options.test_before_acquire_if_idle_for(Duration::from_secs(1));
        options.map_sqlx_sqlite_opts(move |sqlite| {
            let sqlite = file.iter().fold(sqlite, |sqlite, file| sqlite.filename(file));
            sqlite.create_if_missing(true).journal_mode(SqliteJournalMode::Wal).synchronous(SqliteSynchronous::Full)
        });
        // A parse error would repeat the URL, password and all.
        let hide_url = |error: DbErr| error.to_string().replace(url.as_deref().unwrap_or("\0"), "…");
        let pool = Database::connect(options).await.map_err(|error| {
            StartError::new(
                format!("can't open the database: {}", hide_url(error)),
                "check --database-url and --data-dir",
            )
        })?;

        let db = Self { pool, turn: Mutex::new(()) };
        let write = db.write().await?;
        registry_migrations::migrate(&write).await?;
        write.commit().await?;
        Ok(db)
    }

    pub(crate) fn read(&self) -> &DatabaseConnection {
        &self.pool
    }

    pub(crate) async fn write(&self) -> Result<Write<'_>, DbErr> {
        let turn = self.turn.lock().await;
        let options = TransactionOptions {
            sqlite_transaction_mode: Some(sea_orm::SqliteTransactionMode::Immediate),
            ..TransactionOptions::default()
        };
        let transaction = self.pool.begin_with_options(options).await?;
        if transaction.get_database_backend() == DbBackend::Postgres {
            transaction.execute_unprepared(&format!("SELECT pg_advisory_xact_lock({WRITE_LOCK})")).await?;
        }
        Ok(Write { transaction, _turn: turn })
    }
}

impl Write<'_> {
    pub(crate) async fn commit(self) -> Result<(), DbErr> {
        self.transaction.commit().await
    }
}

impl std::ops::Deref for Write<'_> {
    type Target = DatabaseTransaction;

    fn deref(&self) -> &DatabaseTransaction {
        &self.transaction
    }
}
