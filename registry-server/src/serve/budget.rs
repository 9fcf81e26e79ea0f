//! What each route may cost: whose turn it waits for, and how long it may then take.
//!
//! Only reads are here. A request with a body could hold its turn by sending slowly, so an upload waits for memory
//! instead, and a resolve takes its turn once its body has arrived.

use std::time::Duration;

use actix_web::dev::ServiceRequest;

use crate::capacity::{Capacity, Turns};
use crate::error::{Error, Result};

const LONGEST_READ: Duration = Duration::from_secs(30);

/// None for what must never queue behind browsing, and for what has turns of its own.
fn turns_of<'a>(capacity: &'a Capacity, path: &str) -> Option<&'a Turns> {
    match path.split('/').skip(1).collect::<Vec<_>>()[..] {
        // Installs, revocation checks and mirrors.
        ["v1", "log" | "registry" | "whoami" | "mirror", ..] | ["v1", "skills", _, _, "archive"] => None,
        ["healthz" | "readyz" | "metrics" | "assets" | "login", ..] => None,
        // These wait for their archives, and would hold a turn meanwhile.
        ["skills" | "review", _, ..]
        | ["api", "plugins", ..]
        | ["api", "v1", "download"]
        | ["api", "v1", "skills", _, "file"] => None,
        [""] | ["campaigns"] | ["v1", "search" | "skills" | "categories" | "traces"] | ["api", "v1", "search"] => {
            Some(&capacity.searches)
        }
        _ => Some(&capacity.browsing),
    }
}

pub(super) struct Budget<'a> {
    turns: Option<&'a Turns>,
    /// Until its reply starts. A download may then take as long as it needs.
    time: Option<Duration>,
}

impl<'a> Budget<'a> {
    pub(super) fn of(capacity: &'a Capacity, request: &ServiceRequest) -> Self {
        let path = request.match_info().as_str();
        if !request.method().is_safe() {
            return Self { turns: None, time: None };
        }
        Self { turns: turns_of(capacity, path), time: Some(LONGEST_READ) }
    }

    pub(super) async fn spend<T>(self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let _turn = match self.turns {
            Some(turns) => Some(turns.take().await?),
            None => None,
        };
        let Some(time) = self.time else { return work.await };
        tokio::time::timeout(time, work).await.map_err(|_| Error::busy())?
    }
}
