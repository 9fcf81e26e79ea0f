//! What this user has seen of each registry's log.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use registry_protocol::api::{HeadQuery, LeavesQuery, LogEntry};
use registry_protocol::{ContentDigest, Event, Hash, Head, Leaf, LogState, LogView, RegistryKey, Replay, VerifyError};
use reqwest::Method;
use serde::Serialize;

use super::remote::Remote;
use crate::home::{Access, Home, read_json, write_json};
use crate::{Error, Result};

#[derive(Clone)]
pub(crate) struct Logs {
    home: Home,
    /// By log name.
    loaded: Arc<Mutex<BTreeMap<String, Arc<LogState>>>>,
    warnings: Arc<Mutex<BTreeSet<String>>>,
    /// Whether to go on when the state can't be saved. Only an audit may, since it installs nothing.
    pub(crate) may_go_unsaved: bool,
    /// What is known, and could not be saved.
    unsaved: Arc<Mutex<BTreeMap<String, Arc<LogState>>>>,
}

/// A head that has just been verified, and all that is known with it.
#[derive(Clone)]
pub(crate) struct Seen {
    pub(crate) state: Arc<LogState>,
    pub(crate) head: Head,
    pub(crate) checkpoint: String,
}

/// A log name as a file name.
pub(crate) fn short_name(log_name: &str) -> String {
    Hash::of(log_name).to_string()[..16].to_owned()
}

impl Logs {
    pub(crate) fn new(home: Home) -> Self {
        Self { home, loaded: Arc::default(), warnings: Arc::default(), may_go_unsaved: false, unsaved: Arc::default() }
    }

    pub(crate) fn warn(&self, warning: String) {
        self.warnings.lock().unwrap_or_else(PoisonError::into_inner).insert(warning);
    }

    pub(crate) fn take_warnings(&self) -> Vec<String> {
        Vec::from_iter(std::mem::take(&mut *self.warnings.lock().unwrap_or_else(PoisonError::into_inner)))
    }

    fn loaded(&self) -> MutexGuard<'_, BTreeMap<String, Arc<LogState>>> {
        self.loaded.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn path(&self, log_name: &str) -> PathBuf {
        self.home.state.join("logs").join(format!("{}.json", short_name(log_name)))
    }

    /// Makes the next look see what other processes have learnt.
    pub(crate) fn reread(&self) {
        self.loaded().clear();
    }

    pub(crate) fn get(&self, log_name: &str) -> Result<Arc<LogState>> {
        if let Some(state) = self.unsaved.lock().unwrap_or_else(PoisonError::into_inner).get(log_name) {
            return Ok(state.clone());
        }
        if let Some(state) = self.loaded().get(log_name) {
            return Ok(state.clone());
        }
        let state = Arc::new(read_json::<LogState>(&self.path(log_name))?.unwrap_or_default());
        self.loaded().insert(log_name.to_owned(), state.clone());
        Ok(state)
    }

    /// Whether the revocations known so far cover a release.
    pub(crate) fn revokes(&self, log_name: &str, statement: Hash, content: ContentDigest) -> Result<bool> {
        Ok(self.get(log_name)?.revoked().covers(statement, content))
    }

    /// Gives None, with a warning, for a failure to write that may be passed over.
    pub(crate) fn if_writable<T>(&self, written: Result<T>) -> Result<Option<T>> {
        match written {
            Err(error) if self.may_go_unsaved => {
                self.warn(format!("{error}; so what was learned of revocations is not remembered"));
                Ok(None)
            }
            written => written.map(Some),
        }
    }

    /// Nothing is saved if `change` fails. Other processes wait for it.
    pub(crate) fn edit<T>(&self, log_name: &str, change: impl FnOnce(&mut LogState) -> Result<T>) -> Result<T> {
        let lock = self.if_writable(self.home.lock(&format!("log-{}", short_name(log_name))))?;
        self.loaded().remove(log_name);
        let old = self.get(log_name)?;
        let mut state = (*old).clone();
        let outcome = change(&mut state)?;
        if state != *old {
            let is_saved = lock.is_some()
                && self.if_writable(write_json(&self.path(log_name), &state, Access::Private))?.is_some();
            let mut unsaved = self.unsaved.lock().unwrap_or_else(PoisonError::into_inner);
            if is_saved {
                unsaved.remove(log_name);
                self.loaded().insert(log_name.to_owned(), Arc::new(state));
            } else {
                unsaved.insert(log_name.to_owned(), Arc::new(state));
            }
        }
        Ok(outcome)
    }

    /// What to tell a server of the log, so that it sends only what is new.
    fn query(&self, log_name: &str, state: &LogState) -> HeadQuery {
        let mut known = HeadQuery::default();
        if let Some(head) = state.head() {
            known.since = head.size;
            known.revocations = Some(head.revocations);
        }
        known.hashes_from = Some(self.hash_count(log_name));
        known
    }
}

/// A process that others keep overtaking then asks with the lock held, so that it does finish.
const MOST_UNLOCKED_TRIES: u32 = 5;

/// A log that was replayed from its first leaf.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Replayed {
    /// The head as the registry signed it, to compare with what others were shown.
    pub checkpoint: String,
    /// The verified head that the leaves add up to.
    #[serde(flatten)]
    pub head: Head,
    /// The leaves whose text this user may read. The others are known by their hashes.
    pub readable: u64,
    /// The registry's keys, oldest first.
    pub keys: Vec<RegistryKey>,
}

impl Remote {
    /// Sends what is known of the log with `ask`, and checks the view that comes back.
    ///
    /// It asks with no lock held, so that a registry that hangs keeps no other process waiting.
    pub(crate) fn observe<T>(&self, ask: impl Fn(HeadQuery) -> Result<(LogView, T)>) -> Result<(Seen, T)> {
        let key = self.key()?;
        let mut tries = 0;
        loop {
            tries += 1;
            self.logs.loaded().remove(key.name());
            let sent = self.logs.query(key.name(), &*self.logs.get(key.name())?);
            let mut answer = ask(sent.clone())?;
            let checked = self.logs.edit(key.name(), |state| {
                // A proof is for the size that was sent. If another process has learned more since, this asks again.
                let known = self.logs.query(key.name(), state);
                if known != sent {
                    if tries < MOST_UNLOCKED_TRIES {
                        return Ok(None);
                    }
                    answer = ask(known)?;
                }
                let view = &mut answer.0;
                let head =
                    state.advance(key, view, self.stand_in().is_some()).map_err(|error| self.distrusted(error))?;
                self.logs.check_prefix(key.name(), state, &head).map_err(|error| self.distrusted(error))?;
                if state.head().is_some_and(|known| known.size == head.size) {
                    self.logs.if_writable(self.complete_hashes(key.name(), &head, view.hashes.take()))?;
                }
                self.warn_of_lag(&head, state);
                Ok(Some((head, answer)))
            })?;
            if let Some((head, (view, reply))) = checked {
                return Ok((Seen { state: self.logs.get(key.name())?, head, checkpoint: view.checkpoint }, reply));
            }
        }
    }

    pub(crate) fn warn_of_lag(&self, shown: &Head, state: &LogState) {
        if let Some(source) = self.stand_in()
            && let Some(known) = state.head()
            && known.size > shown.size
        {
            let sizes = format!("it has {} of the {} log entries that you have seen", shown.size, known.size);
            self.logs.warn(format!("{source} is behind: {sizes}; the revocations that you know of still count"));
        }
    }

    pub(crate) fn distrusted(&self, error: VerifyError) -> Error {
        if let Some(mirror) = self.stand_in() {
            let is_unproven = matches!(error, VerifyError::Unproven { .. });
            let error = Error { message: format!("{mirror}: {error}"), ..error.into() };
            if is_unproven {
                return error;
            }
            return error.hint(format!(
                "tell its operator: it is out of date, or doesn't mirror {}, or was tampered with",
                self.url()
            ));
        }
        let needs_reset = matches!(
            error,
            VerifyError::Fork | VerifyError::Rollback { .. } | VerifyError::Checkpoint | VerifyError::RetiredKey
        );
        let error = Error { message: format!("{}: {error}", self.url()), ..error.into() };
        if !needs_reset {
            return error;
        }
        error.hint(format!(
            "tell its operator; only if they confirm a restore or a new key, run `registry trust reset {} --key KEY`",
            self.url()
        ))
    }

    pub(crate) fn view(&self, known: &HeadQuery) -> Result<LogView> {
        self.http.json(self.http.request(Method::GET, "/v1/log/head").query(known))
    }

    /// Up to 1,000 entries from the index `start` on. Nothing about them has been verified.
    pub(crate) fn leaves(&self, start: u64) -> Result<Vec<LogEntry>> {
        let mut query = LeavesQuery::default();
        (query.start, query.later_kinds) = (start, true);
        self.http.json(self.http.request(Method::GET, "/v1/log/leaves").query(&query))
    }

    pub(crate) fn refresh_log(&self) -> Result<Seen> {
        Ok(self.observe(|known| Ok((self.view(&known)?, ())))?.0)
    }

    /// Whether the registry shows a head that `key`, or one that it signed in, has signed. Nothing is remembered.
    pub(crate) fn answers_to(&self, key: &RegistryKey) -> Result<bool> {
        // A new mirror has no head to show.
        let info = self.info()?;
        if info.mirror_of.is_some() && info.key == *key {
            return Ok(true);
        }
        Ok(LogState::default().advance(key, &self.view(&HeadQuery::default())?, false).is_ok())
    }

    /// Rebuilds the whole tree, and checks that the head hides no rotation or revocation that a readable leaf has.
    /// `progress` is told the leaves done and their total.
    pub fn verify_log(&self, progress: &mut dyn FnMut(u64, u64)) -> Result<Replayed> {
        let Seen { state, head, checkpoint } = self.refresh_log()?;
        let mut replay = Replay::default();
        let mut readable = 0;
        while replay.size() < head.size {
            let page = self.leaves(replay.size())?;
            if page.is_empty() {
                break;
            }
            for LogEntry { hash, leaf } in page.into_iter().take((head.size - replay.size()) as usize) {
                if let Some(text) = leaf {
                    check_leaf(&state, hash, &text).map_err(|error| self.distrusted(error))?;
                    readable += 1;
                }
                replay.push(hash);
            }
            progress(replay.size(), head.size);
        }
        if !replay.matches(&head) {
            return Err(self.distrusted(VerifyError::Leaves));
        }
        Ok(Replayed { checkpoint, head, readable, keys: state.keys().cloned().collect() })
    }
}

fn check_leaf(state: &LogState, hash: Hash, text: &str) -> Result<(), VerifyError> {
    if Leaf::hash(text.as_bytes()) != hash {
        return Err(VerifyError::Leaves);
    }
    match Leaf::parse(text)?.event {
        Event::Rotate { to, .. } if state.keys().all(|key| *key != *to) => Err(VerifyError::RetiredKey),
        event if event.revocation().is_some_and(|line| !state.revoked().has(&line)) => Err(VerifyError::Revocations),
        _ => Ok(()),
    }
}
