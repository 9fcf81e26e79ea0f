//! Bounds the memory and the processors that requests can take. Uploads and reads have their own shares, so that neither
//! holds the other up.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::error::{Error, Result};
use crate::settings::Load;

const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// So that even tiny requests are bounded in number.
const SMALLEST_KIB: u32 = 64;
const READ_MEMORY: u64 = 64 << 20;

pub(crate) struct Capacity {
    pub(crate) uploads: Memory,
    /// For archives that are opened to be shown.
    pub(crate) reads: Memory,
    pub(crate) scans: Threads,
    pub(crate) cores: Threads,
}

pub(crate) struct Memory {
    free: Arc<Semaphore>,
    kibibytes: u32,
}

pub(crate) struct Threads(Arc<Semaphore>);

async fn take(semaphore: &Arc<Semaphore>, count: u32) -> Result<OwnedSemaphorePermit> {
    let permit = tokio::time::timeout(LONGEST_WAIT, semaphore.clone().acquire_many_owned(count)).await;
    permit.map_err(|_| Error::later("the registry is busy"))?.map_err(Error::internal)
}

impl Capacity {
    pub(crate) fn new(load: &Load) -> Self {
        let threads = |count| Threads(Arc::new(Semaphore::new(count)));
        Self {
            uploads: Memory::new(load.upload_memory.as_u64()),
            reads: Memory::new(READ_MEMORY),
            scans: threads(load.scans.get().min(1024)),
            cores: threads(std::thread::available_parallelism().map_or(1, usize::from)),
        }
    }
}

impl Memory {
    fn new(bytes: u64) -> Self {
        let kibibytes = (bytes >> 10).clamp(SMALLEST_KIB.into(), 1 << 28) as u32;
        Self { free: Arc::new(Semaphore::new(kibibytes as usize)), kibibytes }
    }

    /// What is larger than the whole share waits to have it alone.
    pub(crate) async fn reserve(&self, bytes: u64) -> Result<OwnedSemaphorePermit> {
        take(&self.free, (bytes >> 10).clamp(SMALLEST_KIB.into(), self.kibibytes.into()) as u32).await
    }

    pub(crate) fn in_use(&self) -> i64 {
        (i64::from(self.kibibytes) - self.free.available_permits() as i64) << 10
    }
}

impl Threads {
    /// Runs heavy work off the threads that serve requests. It counts until it ends, even if its client has left.
    pub(crate) async fn run<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
        let thread = take(&self.0, 1).await?;
        actix_web::web::block(move || (work(), thread).0).await.map_err(Error::internal)
    }
}
