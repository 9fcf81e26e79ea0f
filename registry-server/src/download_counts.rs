//! Counts downloads in memory, so that a download never waits for the write lock. A job saves them in batches.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use registry_protocol::SkillName;

#[derive(Default)]
pub(crate) struct DownloadCounts(Mutex<HashMap<SkillName, i64>>);

impl DownloadCounts {
    fn counts(&self) -> MutexGuard<'_, HashMap<SkillName, i64>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn add(&self, name: &SkillName, count: i64) {
        let mut counts = self.counts();
        match counts.get_mut(name) {
            Some(known) => *known += count,
            None => _ = counts.insert(name.clone(), count),
        }
    }

    /// Gives the counts so far, and starts again from zero.
    pub(crate) fn take(&self) -> HashMap<SkillName, i64> {
        std::mem::take(&mut self.counts())
    }
}
