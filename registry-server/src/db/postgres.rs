//! What only PostgreSQL needs: checks at the start, and new connections after a failover.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use sea_orm::{ConnectOptions, ConnectionTrait, DatabaseConnection, DbBackend, DbErr, RuntimeErr, Statement};
use sqlx::postgres::{PgConnectOptions, PgConnection};
use sqlx::{Connection, Executor};

use crate::error::StartError;

/// When a connection was last found to be read-only. The pool closes every one that is older, since the database's
/// address may lead to a new primary by now.
#[derive(Clone, Default)]
pub(super) struct Failover(Arc<Mutex<Option<Instant>>>);

impl Failover {
    pub(super) fn watch(&self, options: &mut ConnectOptions) {
        let failover = self.clone();
        options.map_sqlx_postgres_before_acquire(move |_, connection| {
            let is_newer = failover.time_since().is_none_or(|since| connection.age < since);
            Box::pin(std::future::ready(Ok(is_newer)))
        });
    }

    fn time_since(&self) -> Option<Duration> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).map(|found_at| found_at.elapsed())
    }

    pub(super) fn notice(&self, error: &DbErr) {
        if let DbErr::Exec(RuntimeErr::SqlxError(cause)) | DbErr::Query(RuntimeErr::SqlxError(cause)) = error
            && has_code(cause, &["25006"])
        {
            *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(Instant::now());
        }
    }
}

fn has_code(error: &sqlx::Error, codes: &[&str]) -> bool {
    error.as_database_error().and_then(|error| error.code()).is_some_and(|code| codes.contains(&&*code))
}

/// PgBouncer refuses this setting, and nothing that is stored is a float.
pub(super) fn without_float_digits(options: PgConnectOptions) -> PgConnectOptions {
    options.extra_float_digits(None)
}

/// The driver's own warning of a parameter that it ignores is turned off, because it has the value.
pub(super) fn warn_of_key_password(url: &str) {
    if url::Url::parse(url).is_ok_and(|url| url.query_pairs().any(|(name, _)| name == "sslpassword")) {
        tracing::warn!("the database URL's `sslpassword` is ignored; give `sslkey` a key that is not encrypted");
    }
}

/// Two connections each prepare a statement. If a pooler gives both the same session, the second finds its name taken.
pub(super) async fn check_sessions(url: &str) -> Result<(), StartError> {
    let probe = async {
        let options = without_float_digits(url.parse()?);
        let mut open = Vec::new();
        for _ in 0..2 {
            let mut connection = PgConnection::connect_with(&options).await?;
            connection.execute(sqlx::query("SELECT $1::bigint").bind(1_i64)).await?;
            open.push(connection);
        }
        for connection in open {
            connection.close().await?;
        }
        Ok(())
    };
    match tokio::time::timeout(Duration::from_secs(5), probe).await {
        Ok(Err(error)) if has_code(&error, &["42P05", "26000"]) => Err(StartError::new(
            "the database's connections share their sessions, as behind PgBouncer in transaction mode, so prepared statements fail",
            "connect to PostgreSQL itself, or set PgBouncer's pool_mode to session",
        )),
        // Opening the pool reports any other fault.
        _ => Ok(()),
    }
}

/// In another, the first skill with a character that it lacks would fail to publish.
pub(super) async fn check_encoding(db: &DatabaseConnection) -> Result<(), StartError> {
    let row = db.query_one_raw(Statement::from_string(DbBackend::Postgres, "SHOW server_encoding")).await?;
    match row.map(|row| row.try_get_by_index::<String>(0)).transpose()?.unwrap_or_default().as_str() {
        "UTF8" | "SQL_ASCII" => Ok(()),
        other => Err(StartError::new(
            format!("the database's encoding is {other}"),
            "create it with `createdb --encoding UTF8 --template template0`",
        )),
    }
}
