//! Tells a cache when the data has changed.

use std::sync::{Mutex, MutexGuard, PoisonError};

use governor::{DefaultDirectRateLimiter, RateLimiter};
use sea_orm::{ConnAcquireErr, DatabaseConnection, DbErr};

use super::outage::Outage;
use crate::throttle::quota;

#[derive(Default)]
struct Seen {
    epoch: u64,
    generation: i64,
}

pub(super) struct Epoch {
    seen: Mutex<Seen>,
    /// Every request asks the database until there are over 100 a second. Then they share its answers.
    checks: DefaultDirectRateLimiter,
}

impl Epoch {
    pub(super) fn new() -> Self {
        Self { seen: Mutex::default(), checks: RateLimiter::direct(quota(500, 6000)) }
    }

    fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn advance(&self) {
        self.seen().epoch += 1;
    }

    pub(super) async fn now(&self, db: &DatabaseConnection, outage: &Outage) -> Result<u64, DbErr> {
        if self.checks.check().is_ok() {
            // Boxed, since every request's future would otherwise have room for a query.
            let generation = Box::pin(async {
                tokio::select! {
                    clock = super::clock(db) => clock.map(|clock| clock.generation),
                    () = outage.begins() => Err(DbErr::ConnectionAcquire(ConnAcquireErr::Timeout)),
                }
            })
            .await?;
            let mut seen = self.seen();
            seen.epoch += u64::from(std::mem::replace(&mut seen.generation, generation) != generation);
        }
        Ok(self.seen().epoch)
    }
}
