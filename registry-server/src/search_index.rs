//! What each replica keeps in memory for related search. `ops::search` fills it from the database.

use std::collections::BTreeSet;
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
