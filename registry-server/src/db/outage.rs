//! Notices that PostgreSQL is out of reach, so that requests fail at once instead of each waiting to find that out.

use std::time::Duration;

use sea_orm::{ConnectOptions, Database, DbErr};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

const BETWEEN_PINGS: Duration = Duration::from_millis(250);
const SILENCE: Duration = Duration::from_secs(3);

pub(crate) struct Outage {
    is_down: watch::Sender<bool>,
    /// None for SQLite.
    server: Option<ConnectOptions>,
}

impl Outage {
    pub(super) fn new(server: Option<ConnectOptions>) -> Self {
        Self { is_down: watch::Sender::new(false), server }
    }

    pub(crate) fn is_on(&self) -> bool {
        *self.is_down.borrow()
    }

    pub(crate) async fn begins(&self) {
        _ = self.is_down.subscribe().wait_for(|is_down| *is_down).await;
    }

    /// It has a connection of its own, since a busy pool is no outage.
    pub(crate) async fn watch(&self) -> Result<(), DbErr> {
        let Some(mut options) = self.server.clone() else { return Ok(()) };
        options.max_connections(1).connect_lazy(true).acquire_timeout(SILENCE);
        let pool = Database::connect(options).await?;
        loop {
            // One failure may be only a connection that was closed.
            let is_up =
                timeout(SILENCE, async { pool.ping().await.is_ok() || pool.ping().await.is_ok() }).await == Ok(true);
            match (self.is_on(), is_up) {
                (false, false) => tracing::error!("the database is out of reach"),
                (true, true) => tracing::warn!("the database is back"),
                _ => {}
            }
            self.is_down.send_if_modified(|is_down| std::mem::replace(is_down, !is_up) == is_up);
            sleep(BETWEEN_PINGS).await;
        }
    }
}
