//! What each replica keeps in memory for related search and the front page. `ops::search` fills it from the database.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use registry_search::{Vector, WordIndex};

use crate::embedding_model::EmbeddingModel;

/// Skills go by their ids.
#[derive(Default)]
pub(crate) struct Indexed {
    pub(crate) words: WordIndex,
    pub(crate) vectors: Vec<Option<Vector>>,
    /// Those whose vectors are missing, or may be of an older text.
    pub(crate) unembedded: BTreeSet<i64>,
    /// Of public skills only.
    pub(crate) categories: Tally,
    pub(crate) tags: Tally,
}

/// How many skills have each label.
#[derive(Default)]
pub(crate) struct Tally {
    labels: HashMap<i64, Vec<Arc<str>>>,
    pub(crate) counts: HashMap<Arc<str>, u64>,
}

impl Tally {
    /// Replaces a skill's labels.
    pub(crate) fn set<'a>(&mut self, id: i64, labels: impl IntoIterator<Item = &'a String>) {
        for old in self.labels.remove(&id).unwrap_or_default() {
            match self.counts.get_mut(&old) {
                Some(count) if *count > 1 => *count -= 1,
                _ => _ = self.counts.remove(&old),
            }
        }
        for label in labels {
            let entry = self.counts.entry(label.as_str().into());
            self.labels.entry(id).or_default().push(entry.key().clone());
            *entry.or_default() += 1;
        }
    }
}

/// How far the database has been read.
#[derive(Default)]
pub(crate) struct Position {
    pub(crate) last_id: i64,
    /// None before the first reading.
    pub(crate) generation: Option<i64>,
}

#[derive(Default)]
pub(crate) struct SearchIndex {
    indexed: RwLock<Indexed>,
    pub(crate) position: tokio::sync::Mutex<Position>,
    pub(crate) model: Option<EmbeddingModel>,
}

impl SearchIndex {
    pub(crate) fn new(model: Option<EmbeddingModel>) -> Arc<Self> {
        Arc::new(Self { model, ..Self::default() })
    }

    /// It may wait for a writer, so don't call it on a thread that serves requests.
    pub(crate) fn read(&self) -> RwLockReadGuard<'_, Indexed> {
        self.indexed.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn write(&self) -> RwLockWriteGuard<'_, Indexed> {
        self.indexed.write().unwrap_or_else(PoisonError::into_inner)
    }
}
