//! Bounds the memory and the processors that requests can take. Uploads and reads have their own shares, so that neither
//! holds the other up.

use std::sync::Arc;
use std::time::Duration;

use rayon_core::{ThreadPool, ThreadPoolBuilder};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use crate::error::{Error, Result, StartError};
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

/// Always the same few, since the allocator keeps what each thread has freed for that thread.
pub(crate) struct Threads {
    pool: ThreadPool,
    free: Arc<Semaphore>,
}

async fn take(semaphore: &Arc<Semaphore>, count: u32) -> Result<OwnedSemaphorePermit> {
    let permit = tokio::time::timeout(LONGEST_WAIT, semaphore.clone().acquire_many_owned(count)).await;
    permit.map_err(|_| Error::later("the registry is busy"))?.map_err(Error::internal)
}

impl Capacity {
    pub(crate) fn new(load: &Load) -> Result<Self, StartError> {
        let threads = |count| {
            // A panic is reported as it happens, and fails only its own request.
            let pool = ThreadPoolBuilder::new().num_threads(count).panic_handler(drop).build();
            pool.map(|pool| Threads { pool, free: Arc::new(Semaphore::new(count)) })
                .map_err(StartError::about("can't start a thread"))
        };
        Ok(Self {
            uploads: Memory::new(load.upload_memory.as_u64()),
            reads: Memory::new(READ_MEMORY),
            scans: threads(load.scans.get().min(1024))?,
            cores: threads(std::thread::available_parallelism().map_or(1, usize::from))?,
        })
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
        let (thread, (sender, outcome)) = (take(&self.free, 1).await?, oneshot::channel());
        self.pool.spawn(move || _ = (sender.send(work()), thread));
        outcome.await.map_err(Error::internal)
    }
}
