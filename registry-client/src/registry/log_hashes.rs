//! Keeps every leaf hash of each log, so that a mirror or a bundle that is behind can be checked with nobody to ask.

use std::path::PathBuf;

use registry_protocol::api::HeadQuery;
use registry_protocol::{Hash, Head, LeafHashes, LogState, VerifyError};

use super::log::Logs;
use super::remote::Remote;
use crate::Result;
use crate::home::{Access, write_file};

impl Logs {
    fn hashes_path(&self, log_name: &str) -> PathBuf {
        self.path(log_name).with_extension("hashes")
    }

    /// A damaged file is a missing one, since its hashes are checked whenever they are used.
    fn hashes(&self, log_name: &str) -> LeafHashes {
        LeafHashes::from_bytes(&std::fs::read(self.hashes_path(log_name)).unwrap_or_default())
    }

    pub(crate) fn hash_count(&self, log_name: &str) -> u64 {
        self.hashes_path(log_name).metadata().map_or(0, |file| LeafHashes::count_in(file.len()))
    }

    pub(crate) fn forget_hashes(&self, log_name: &str) {
        // If it stays, it leads to no head, and so proves nothing.
        drop(std::fs::remove_file(self.hashes_path(log_name)));
    }

    /// Saves `hashes` if they are those of the known head, and says whether they are.
    pub(crate) fn keep_hashes(&self, log_name: &str, hashes: &LeafHashes, known: &Head) -> Result<bool> {
        let are_right = hashes.lead_to(known);
        if are_right {
            // The head says nothing of any that come after it.
            let mut proven = hashes.clone();
            proven.put(known.size, &[]);
            write_file(&self.hashes_path(log_name), &proven.to_bytes(), Access::Private)?;
        }
        Ok(are_right)
    }

    /// Checks that a head which is smaller than the known one is an earlier state of the same log.
    pub(crate) fn check_prefix(&self, log_name: &str, state: &LogState, shown: &Head) -> Result<(), VerifyError> {
        if state.head().is_none_or(|known| known.size <= shown.size) {
            return Ok(());
        }
        let outcome = state.check_prefix(shown, &self.hashes(log_name));
        if matches!(outcome, Err(VerifyError::Unproven { .. })) {
            self.forget_hashes(log_name);
        }
        outcome
    }
}

impl Remote {
    /// Brings the saved hashes up to `known`, which this server has just shown. `sent` are those that came with that.
    ///
    /// A server that withholds them only makes a later, older head unprovable, so that is no error.
    pub(crate) fn complete_hashes(&self, log_name: &str, known: &Head, sent: Option<Vec<Hash>>) -> Result<()> {
        if self.logs.hash_count(log_name) >= known.size {
            return Ok(());
        }
        let mut hashes = self.logs.hashes(log_name);
        let (had_some, sends_hashes) = (hashes.count() > 0, sent.is_some());
        hashes.put(hashes.count(), &sent.unwrap_or_default());
        if self.fetch_hashes(&mut hashes, known.size, sends_hashes).is_err() {
            return Ok(());
        }
        if self.logs.keep_hashes(log_name, &hashes, known)? || !had_some {
            return Ok(());
        }
        // The saved ones may be what is wrong.
        let mut hashes = LeafHashes::default();
        if self.fetch_hashes(&mut hashes, known.size, sends_hashes).is_ok() {
            self.logs.keep_hashes(log_name, &hashes, known)?;
        }
        Ok(())
    }

    fn fetch_hashes(&self, hashes: &mut LeafHashes, size: u64, sends_hashes: bool) -> Result<()> {
        while hashes.count() < size {
            let more = if sends_hashes {
                let mut query = HeadQuery::default();
                query.hashes_from = Some(hashes.count());
                self.view(&query)?.hashes.unwrap_or_default()
            } else {
                // Release 0.1.0 sends them only with the leaves.
                self.leaves(hashes.count())?.into_iter().map(|entry| entry.hash).collect()
            };
            if more.is_empty() {
                break;
            }
            hashes.put(hashes.count(), &more);
        }
        Ok(())
    }
}
