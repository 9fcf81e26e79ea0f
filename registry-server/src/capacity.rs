//! Bounds the memory and the processors that requests can take. Uploads and reads have their own shares, so that neither
//! holds the other up.

use std::sync::Arc;
use std::time::Duration;

use rayon_core::{ThreadPool, ThreadPoolBuilder};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use crate::error::{Error, Result, StartError};
use crate::settings::Load;

const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// An export can take minutes, so there is little point in waiting for one to end.
const LONGEST_EXPORT_WAIT: Duration = Duration::from_secs(1);
/// So that even tiny requests are bounded in number.
const SMALLEST_KIB: u32 = 64;
const READ_MEMORY: u64 = 64 << 20;

pub(crate) struct Capacity {
    pub(crate) uploads: Memory,
    /// For archives that are opened to be shown.
    pub(crate) reads: Memory,
    pub(crate) small_reads: Memory,
    /// For git packs that are being made.
    pub(crate) repositories: Memory,
    /// For large replies that are being sent. Each kind has its own, so that slow readers of one stop no other.
    pub(crate) file_replies: Memory,
    pub(crate) page_replies: Memory,
    pub(crate) resolve_replies: Memory,
    pub(crate) exports: Exports,
    pub(crate) scans: Threads,
    pub(crate) cores: Threads,
    pub(crate) comparisons: Threads,
    /// One thread, so that making a catalog's vectors leaves the others to requests.
    pub(crate) embedding: Threads,
    /// One at a time, since each holds two versions' files.
    pub(crate) comparing: Turns,
    /// Each kind of request has its own turns, so that a flood of one kind keeps no other waiting. `serve::budget` says
    /// which routes take which.
    pub(crate) resolves: Turns,
    pub(crate) searches: Turns,
    pub(crate) browsing: Turns,
}

/// How many may do something at once. The others wait, in order.
pub(crate) struct Turns(Arc<Semaphore>);

impl Turns {
    fn new(count: u32) -> Self {
        Self(Arc::new(Semaphore::new(count.max(1) as usize)))
    }

    pub(crate) async fn take(&self) -> Result<OwnedSemaphorePermit> {
        take(&self.0, 1).await
    }
}

pub(crate) struct Memory {
    free: Arc<Semaphore>,
    kibibytes: u32,
}

/// Those who are not signed in have turns of their own, so that they can't use up a mirror's.
pub(crate) struct Exports {
    signed_in: Arc<Semaphore>,
    anonymous: Arc<Semaphore>,
}

impl Exports {
    pub(crate) async fn turn(&self, is_signed_in: bool) -> Result<OwnedSemaphorePermit> {
        let turns = if is_signed_in { &self.signed_in } else { &self.anonymous };
        let turn = tokio::time::timeout(LONGEST_EXPORT_WAIT, turns.clone().acquire_owned()).await;
        let hint = if is_signed_in { "try again shortly" } else { "try again shortly, or sign in" };
        turn.map_err(|_| Error::later("the registry is sending as many bundles as it may").hint(hint))?
            .map_err(Error::internal)
    }
}

/// Always the same few, since the allocator keeps what each thread has freed for that thread.
pub(crate) struct Threads {
    pool: ThreadPool,
    free: Arc<Semaphore>,
}

async fn take(semaphore: &Arc<Semaphore>, count: u32) -> Result<OwnedSemaphorePermit> {
    let permit = tokio::time::timeout(LONGEST_WAIT, semaphore.clone().acquire_many_owned(count)).await;
    permit.map_err(|_| Error::busy())?.map_err(Error::internal)
}

impl Capacity {
    pub(crate) fn new(load: &Load) -> Result<Self, StartError> {
        let threads = |count| {
            // A panic is reported as it happens, and fails only its own request.
            let pool = ThreadPoolBuilder::new().num_threads(count).panic_handler(drop).build();
            pool.map(|pool| Threads { pool, free: Arc::new(Semaphore::new(count)) })
                .map_err(StartError::about("can't start a thread"))
        };
        let turns = || Arc::new(Semaphore::new(load.exports.get().into()));
        Ok(Self {
            uploads: Memory::new(load.upload_memory.as_u64()),
            reads: Memory::new(READ_MEMORY),
            small_reads: Memory::new(READ_MEMORY / 4),
            repositories: Memory::new(READ_MEMORY),
            file_replies: Memory::new(READ_MEMORY),
            page_replies: Memory::new(READ_MEMORY / 2),
            resolve_replies: Memory::new(READ_MEMORY),
            comparisons: threads(1)?,
            embedding: threads(1)?,
            comparing: Turns::new(1),
            resolves: Turns::new(load.database_connections),
            // Together they leave database connections for installs.
            searches: Turns::new(load.database_connections / 4),
            browsing: Turns::new(load.database_connections / 2),
            exports: Exports { signed_in: turns(), anonymous: turns() },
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
        take(&self.free, self.share_of(bytes)).await
    }

    /// For bytes that are in memory already, and so must not wait.
    pub(crate) fn reserve_now(&self, bytes: u64) -> Result<OwnedSemaphorePermit> {
        self.free.clone().try_acquire_many_owned(self.share_of(bytes)).map_err(|_| Error::busy())
    }

    fn share_of(&self, bytes: u64) -> u32 {
        (bytes >> 10).clamp(SMALLEST_KIB.into(), self.kibibytes.into()) as u32
    }

    pub(crate) fn in_use(&self) -> i64 {
        (i64::from(self.kibibytes) - self.free.available_permits() as i64) << 10
    }
}

impl Threads {
    /// Runs heavy work off the threads that serve requests. Once begun, it counts until it ends, even if its client has left.
    pub(crate) async fn run<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
        let (thread, (sender, outcome)) = (take(&self.free, 1).await?, oneshot::channel());
        self.pool.spawn(move || _ = (sender.send(work()), thread));
        outcome.await.map_err(Error::internal)
    }
}
