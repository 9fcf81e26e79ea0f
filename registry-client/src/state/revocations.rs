//! Whether an installed skill is revoked, by what is known already. Nothing is contacted.

use std::sync::Arc;

use registry_protocol::{ContentDigest, LogState, RegistryKey, Revocation};

use super::lockfile::Entry;
use crate::Result;
use crate::client::Client;

impl Client {
    /// Whether the revocations known so far cover an entry's release, or ban its content.
    pub(crate) fn is_revoked(&self, entry: &Entry) -> Result<bool> {
        match entry.source.log_name().zip(entry.statement) {
            Some((name, statement)) => self.logs.revokes(name, statement, entry.content_digest),
            None => self.revokes_content(entry.content_digest),
        }
    }

    /// Whether files that carry no signature are banned, or are those of cached releases that are all revoked.
    pub(crate) fn revokes_content(&self, content: ContentDigest) -> Result<bool> {
        let mut verdicts = Vec::new();
        for (key, log) in self.pinned_logs()? {
            let same = self.cache().with_content(&key, &log, content).into_iter();
            verdicts.extend(same.map(|release| log.revoked().covers(release.envelope().statement_hash(), content)));
        }
        Ok(self.is_banned(content) || (!verdicts.is_empty() && !verdicts.contains(&false)))
    }

    pub(crate) fn is_banned(&self, content: ContentDigest) -> bool {
        let keys = self.trusted().into_iter().filter_map(|trusted| trusted.key);
        keys.flat_map(|key| self.logs.get(key.name())).any(|log| log.revoked().has(&Revocation::Content(content)))
    }

    pub(crate) fn pinned_logs(&self) -> Result<Vec<(RegistryKey, Arc<LogState>)>> {
        let keys = self.trusted().into_iter().filter_map(|trusted| trusted.key);
        keys.map(|key| self.logs.get(key.name()).map(|log| (key, log))).collect()
    }
}
