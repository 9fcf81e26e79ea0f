//! The database: its tables, and how to read it. `write` has the one way to change it.

mod columns;
mod epoch;
mod outage;
mod postgres;
pub(crate) mod reserve;
pub(crate) mod tables;
mod write;

use std::path::{Path, PathBuf};
use std::time::Duration;

pub(crate) use columns::{Json, Text};
use sea_orm::{
    AccessMode, ConnectOptions, ConnectionTrait, Database, DatabaseConnection, DatabaseTransaction, DbBackend, DbErr,
    EntityTrait, IsolationLevel, Select, Statement, TransactionTrait,
};
use sqlx::sqlite::{SqliteJournalMode, SqliteSynchronous};
pub(crate) use write::{Write, transact, transact_fleet, transact_quietly, transact_together};

use self::epoch::Epoch;
use self::outage::Outage;
use self::postgres::Failover;
use self::tables::clock;
use crate::error::StartError;
use crate::settings::Settings;

pub(crate) const SQLITE_FILE: &str = "registry.db";
/// Any number that no other user of the database picks for an advisory lock. The jobs take those after it.
const WRITE_LOCK: i64 = 0x736b_696c_6c73;
const LONGEST_WAIT: Duration = Duration::from_secs(15);

pub(crate) struct Db {
    pool: DatabaseConnection,
    /// On SQLite, one connection of its own: a connection drops all its cached pages whenever another has written.
    writer: DatabaseConnection,
    /// Writers queue here, so that waiting for the database's lock doesn't use up the pool.
    turn: write::Queue,
    fleet_turn: write::Queue,
    /// SQLite lets a busy writer keep other processes out for good. Whoever waits for its lock holds this file's, so
    /// that nobody can get in ahead.
    turnstile: Option<PathBuf>,
    epoch: Epoch,
    failover: Failover,
    pub(crate) outage: Outage,
}

/// Work that only one replica does at a time.
#[derive(Clone, Copy)]
pub(crate) enum Job {
    Rescan = 1,
    Follow,
    Tickets,
    Webhooks,
    SecondReview,
    Fleet,
    Upstreams,
    Releases,
    Vectors,
}

fn options(url: Option<&str>, data_dir: &Path) -> ConnectOptions {
    let mut options = ConnectOptions::new(url.unwrap_or("sqlite:registry.db"));
    options.acquire_timeout(Duration::from_secs(5)).sqlx_logging(false);
    options.test_before_acquire_if_idle_for(Duration::from_millis(500));
    options.map_sqlx_postgres_opts(postgres::without_float_digits);
    let file = url.is_none().then(|| data_dir.join(SQLITE_FILE));
    options.map_sqlx_sqlite_opts(move |mut sqlite| {
        if let Some(file) = &file {
            sqlite = sqlite.filename(file);
        }
        let sqlite = sqlite.busy_timeout(LONGEST_WAIT);
        // In pages. Each publish changes the same few dozen, which a checkpoint copies only once.
        let sqlite = sqlite.pragma("wal_autocheckpoint", "4000");
        sqlite.create_if_missing(true).journal_mode(SqliteJournalMode::Wal).synchronous(SqliteSynchronous::Full)
    });
    options
}

pub(crate) trait Only<E: EntityTrait> {
    /// The row of a query by a unique key. `one` would bind a limit, and SQLite compiles such a query anew each time.
    async fn only(self, db: &impl ConnectionTrait) -> Result<Option<E::Model>, DbErr>;
}

impl<E: EntityTrait> Only<E> for Select<E> {
    async fn only(self, db: &impl ConnectionTrait) -> Result<Option<E::Model>, DbErr> {
        Ok(self.all(db).await?.pop())
    }
}

pub(crate) async fn clock(db: &impl ConnectionTrait) -> Result<clock::Model, DbErr> {
    clock::Entity::find().only(db).await?.ok_or_else(|| DbErr::RecordNotFound("the clock".to_owned()))
}

impl clock::Model {
    /// Whether `gc` may have deleted an object that was stored since `before`, and has no row yet.
    pub(crate) fn may_have_swept_since(&self, before: &Self) -> bool {
        self.sweeps != before.sweeps || self.sweeps % 2 == 1
    }
}

impl Db {
    pub(crate) async fn open(settings: &Settings) -> Result<Self, StartError> {
        match Self::try_to_open(settings).await {
            Err(_) if settings.database_url()?.is_none() && reserve::release(&settings.data_dir) => {
                Self::try_to_open(settings).await
            }
            outcome => outcome,
        }
    }

    async fn try_to_open(settings: &Settings) -> Result<Self, StartError> {
        let url = settings.database_url()?;
        let mut options = options(url.as_deref(), &settings.data_dir);
        if !["postgres://", "postgresql://", "sqlite:"].iter().any(|scheme| options.get_url().starts_with(scheme)) {
            return Err(StartError::new(
                "the database URL is not one for PostgreSQL",
                "write postgres://USER@HOST/DATABASE",
            ));
        }
        let failover = Failover::default();
        if let Some(url) = url.as_deref().filter(|url| url.starts_with("postgres")) {
            postgres::warn_of_key_password(url);
            postgres::check_sessions(url).await?;
            failover.watch(&mut options);
        }
        // A parse error would repeat the URL, password and all.
        let hide_url = |error: DbErr| error.to_string().replace(url.as_deref().unwrap_or("\0"), "…");
        let mut connect = async |most| {
            Database::connect(options.max_connections(most).clone()).await.map_err(|error| {
                let cause = format!("can't open the database: {}", hide_url(error));
                StartError::new(cause, "check --database-url and --data-dir")
            })
        };
        let pool = connect(settings.load.database_connections).await?;
        let writer = if url.is_none() { connect(1).await? } else { pool.clone() };
        let outage = Outage::new((pool.get_database_backend() == DbBackend::Postgres).then_some(options));
        let db = Self {
            pool,
            writer,
            turn: Default::default(),
            fleet_turn: Default::default(),
            turnstile: url.is_none().then(|| settings.data_dir.join("registry.db-turn")),
            epoch: Epoch::new(),
            failover,
            outage,
        };
        if db.is_postgres() {
            postgres::check_encoding(&db.pool).await?;
        }
        transact_quietly(&db, async |write| {
            if registry_migrations::migrate(write.transaction()).await? {
                return Ok(());
            }
            Err(StartError::new(
                "a newer release has migrated this database",
                "run that release, or restore a backup from before it",
            ))
        })
        .await?;
        Ok(db)
    }

    pub(crate) fn read(&self) -> &DatabaseConnection {
        &self.pool
    }

    fn is_postgres(&self) -> bool {
        self.pool.get_database_backend() == DbBackend::Postgres
    }

    /// Everything as it was at one moment, for as long as this lasts. Writers don't wait for it.
    pub(crate) async fn snapshot(&self) -> Result<(DatabaseTransaction, clock::Model), DbErr> {
        let (level, mode) =
            self.is_postgres().then_some((IsolationLevel::RepeatableRead, AccessMode::ReadOnly)).unzip();
        let snapshot = self.pool.begin_with_config(level, mode).await?;
        clock(&snapshot).await.map(|clock| (snapshot, clock))
    }

    /// Gives None, without starting `work`, while another replica does this job.
    pub(crate) async fn alone<T>(&self, job: Job, work: impl Future<Output = T>) -> Result<Option<T>, DbErr> {
        if !self.is_postgres() {
            return Ok(Some(work.await));
        }
        let (holder, lock) =
            (self.pool.begin().await?, format!("SELECT pg_try_advisory_xact_lock({})", WRITE_LOCK + job as i64));
        let row = holder.query_one_raw(Statement::from_string(DbBackend::Postgres, lock)).await?;
        let is_ours = row.map_or(Ok(false), |row| row.try_get_by_index(0))?;
        let outcome = if is_ours { Some(work.await) } else { None };
        holder.rollback().await.map(|()| outcome)
    }

    /// A number that changes when the data does. It is exact for this process's writes, and under a light load for
    /// those of others too.
    pub(crate) async fn epoch(&self) -> Result<u64, DbErr> {
        self.epoch.now(&self.pool, &self.outage).await
    }
}
