//! Learns which releases a registry's revocation list stands for. The list itself names no skill.

use std::collections::BTreeMap;
use std::path::PathBuf;

use registry_protocol::api::HeadQuery;
use registry_protocol::{Event, Leaf, Revocation, SkillName, Version};
use serde::{Deserialize, Serialize};

use super::Client;
use crate::Result;
use crate::home::{Access, read_json, write_json};
use crate::registry::log::Logs;
use crate::registry::remote::Remote;

#[derive(Default, Serialize, Deserialize)]
struct Names {
    /// By the index of the release's leaf.
    releases: BTreeMap<u64, (SkillName, Version)>,
}

impl Logs {
    pub(crate) fn revoked_names_path(&self, log_name: &str) -> PathBuf {
        self.path(log_name).with_extension("revoked")
    }
}

impl Client {
    /// The revoked releases that this user may read. They are the server's word, and say only what to resolve.
    ///
    /// They come from the log, so that the registry is never told the names of skills that are not its own.
    pub(crate) fn revoked_releases(&self, remote: &Remote) -> Result<Vec<(SkillName, Version)>> {
        let log_name = remote.key()?.name();
        if remote.bundle.is_some() || *self.logs.get(log_name)?.revoked() == Default::default() {
            return Ok(Vec::new());
        }
        let path = self.logs.revoked_names_path(log_name);
        let mut names: Names = read_json(&path).ok().flatten().unwrap_or_default();
        let known = names.releases.len();

        let mut indexes = Vec::new();
        for line in remote.view(&HeadQuery::default())?.revocations.unwrap_or_default().lines() {
            if let Ok(Revocation::Release { index, .. }) = line.parse()
                && !names.releases.contains_key(&index)
            {
                indexes.push(index);
            }
        }
        indexes.sort_unstable();

        let (mut start, mut page) = (0, Vec::new());
        for index in indexes {
            if index - start >= page.len() as u64 {
                (start, page) = (index, remote.leaves(index)?);
            }
            let text = page.get((index - start) as usize).and_then(|entry| entry.leaf.as_deref());
            if let Some(Ok(Leaf { event: Event::Release { name, version, .. }, .. })) = text.map(Leaf::parse) {
                names.releases.insert(index, (name, version));
            }
        }
        if names.releases.len() > known {
            self.logs.if_writable(write_json(&path, &names, Access::Cache))?;
        }
        Ok(names.releases.into_values().collect())
    }
}
