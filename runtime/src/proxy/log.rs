//! What a run reached, and what it was refused.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::grant::{Host, Refusal};

/// A script chooses how many there are.
const MOST_REFUSALS: usize = 50;

#[derive(Default)]
pub(crate) struct Traffic {
    pub(crate) reached: BTreeSet<String>,
    pub(crate) refused: BTreeSet<Refusal>,
}

#[derive(Default)]
pub(super) struct Log(Mutex<Traffic>);

impl Log {
    fn traffic(&self) -> MutexGuard<'_, Traffic> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn reached(&self, host: &Host) {
        self.traffic().reached.insert(host.briefly().to_string());
    }

    pub(super) fn refused(&self, refusal: Refusal) {
        let refused = &mut self.traffic().refused;
        if refused.len() < MOST_REFUSALS {
            refused.insert(refusal);
        } else if !refused.contains(&refusal) {
            refused.insert(Refusal::new("more requests were refused than are listed", None));
        }
    }

    pub(super) fn take(&self) -> Traffic {
        std::mem::take(&mut self.traffic())
    }
}
