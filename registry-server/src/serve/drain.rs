//! Lets requests finish before any worker stops. A stopped worker takes the pooled connections that it opened with it,
//! and another worker's request may be using one.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use actix_web::body::{BodySize, BoxBody, MessageBody};
use actix_web::rt::signal;
use actix_web::web::Bytes;

use crate::error::{Error, Result};

const LONGEST: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Drain {
    has_begun: AtomicBool,
    /// Each request has a share of it.
    open: Arc<()>,
}

pub(super) struct Open(#[allow(dead_code, reason = "it counts by existing")] Arc<()>);

/// A reply that is still being made as it is sent.
struct Streamed(BoxBody, #[allow(dead_code, reason = "it counts by existing")] Open);

impl MessageBody for Streamed {
    type Error = Box<dyn std::error::Error>;

    fn size(&self) -> BodySize {
        self.0.size()
    }

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Bytes, Self::Error>>> {
        Pin::new(&mut self.0).poll_next(context)
    }
}

impl Open {
    pub(super) fn until_sent(self, body: BoxBody) -> BoxBody {
        body.try_into_bytes().map_or_else(|stream| Streamed(stream, self).boxed(), BoxBody::new)
    }
}

async fn told_to_stop() {
    #[cfg(unix)]
    if let Ok(mut terminate) = signal::unix::signal(signal::unix::SignalKind::terminate()) {
        return tokio::select! { _ = terminate.recv() => {}, _ = signal::ctrl_c() => {} };
    }
    _ = signal::ctrl_c().await;
}

impl Drain {
    pub(super) fn enter(&self) -> Result<Open> {
        let open = Open(self.open.clone());
        if self.has_begun.load(Ordering::SeqCst) { Err(Error::later("this server is shutting down")) } else { Ok(open) }
    }

    /// Waits for a signal, and then for the open requests.
    pub(super) async fn finish(&self) {
        told_to_stop().await;
        self.has_begun.store(true, Ordering::SeqCst);
        let start = Instant::now();
        while Arc::strong_count(&self.open) > 1 && start.elapsed() < LONGEST {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }
}
