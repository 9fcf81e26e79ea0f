//! What a replica keeps in memory for the machines that poll it. All of it can be lost.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use registry_protocol::api::CheckIn;
use registry_protocol::{Handle, Hash, Head, LogView, Revision};
use tokio::sync::oneshot;

use crate::error::Result;

/// A signed head that machines share.
pub(crate) struct RecentHead {
    pub(crate) epoch: u64,
    pub(crate) made_at: Instant,
    /// Without its revocation list.
    pub(crate) view: LogView,
    pub(crate) revocations: Option<String>,
    pub(crate) head: Head,
    pub(crate) revision: Option<Revision>,
    /// The log size up to which this server has every change.
    pub(crate) whole_to: u64,
    /// On an offline mirror, it rises with each import. Elsewhere it is 0.
    pub(crate) imports: i64,
    pub(crate) is_mirror: bool,
    /// By the log size that machines have seen. Most have seen one of a few.
    pub(crate) steps: tokio::sync::Mutex<HashMap<u64, Arc<Step>>>,
}

/// The way from an earlier log size to a recent head.
pub(crate) struct Step {
    pub(crate) consistency: Vec<Hash>,
    /// None if there are many.
    pub(crate) hashes: Option<Vec<Hash>>,
    /// The skills that the leaves between are about. None if there are too many to keep.
    pub(crate) skills: Option<HashSet<String>>,
}

/// A check-in that only says that a machine is still there.
pub(crate) struct Sighting {
    pub(crate) at: i64,
    pub(crate) log_size: i64,
    pub(crate) revision: i64,
}

/// The newest of each machine, and the order in which they are to be saved.
#[derive(Default)]
pub(crate) struct Sightings {
    pub(crate) by_machine: HashMap<i64, Sighting>,
    pub(crate) order: VecDeque<i64>,
}

/// A report that waits to be saved with others.
pub(crate) struct Waiting {
    pub(crate) user: Handle,
    pub(crate) check_in: CheckIn,
    pub(crate) seen_at: i64,
    pub(crate) was_carried: bool,
    pub(crate) saved: oneshot::Sender<Result<()>>,
}

pub(crate) struct Polls {
    pub(crate) recent_head: tokio::sync::Mutex<Option<Arc<RecentHead>>>,
    /// For each machine, a hash of its user and the digest of its stored report.
    pub(crate) reported: moka::sync::Cache<i64, i64>,
    pub(crate) sightings: Mutex<Sightings>,
    pub(crate) reports: Mutex<VecDeque<Waiting>>,
    /// Held by whoever saves the waiting reports.
    pub(crate) saving: tokio::sync::Mutex<()>,
}

impl Default for Polls {
    fn default() -> Self {
        Self {
            recent_head: Default::default(),
            // Another replica may delete a machine, so this is checked again now and then.
            reported: moka::sync::Cache::builder().max_capacity(200_000).time_to_live(Duration::from_secs(600)).build(),
            sightings: Mutex::default(),
            reports: Mutex::default(),
            saving: Default::default(),
        }
    }
}
