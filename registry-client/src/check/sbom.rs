//! Describes what is installed, for a bill of materials.

use registry_protocol::sbom::{Component, document};

use crate::state::Project;
use crate::state::approvals::Approval;
use crate::state::lockfile::Source;

impl Project<'_> {
    /// It has each version on disk, and each unmanaged folder. It contacts nothing.
    #[doc(hidden)]
    pub fn bill_of_materials(&self, timestamp: &str) -> serde_json::Value {
        let mut components = Vec::<Component>::new();
        for listed in self.list() {
            for path in listed.paths.iter().filter(|path| path.exists()) {
                let approved = Approval::load(self.client, path).ok().flatten().map(|given| given.entry);
                let Some(entry) = approved.as_ref().or(self.lock.skills.get(&listed.name)) else { continue };
                let (name, version) = (listed.name.to_string(), entry.version.to_string());
                let state = self
                    .client
                    .examine(path)
                    .map_or("modified".to_owned(), |it| format!("{:?}", it.condition).to_lowercase());
                let mut properties = vec![("state", state), ("contentDigest", entry.content_digest.to_string())];
                properties.extend(entry.signer.as_ref().map(|signer| ("signer", signer.to_string())));
                properties.extend(
                    entry.grant.asks(&listed.name).iter().map(|ask| ("asks", format!("{} {}", ask.kind, ask.value))),
                );
                let url = match &entry.source {
                    Source::Registry { url, .. } => Some(format!("{url}/v1/skills/{name}/{version}/archive")),
                    source => {
                        properties.push(("source", source.identity()));
                        None
                    }
                };
                let owner = entry.grant.owner().filter(|_| url.is_some()).map(ToString::to_string);
                let archive_hash = url.is_some().then(|| entry.integrity.hash());
                if components.last().is_none_or(|last| last.name != name || last.properties != properties) {
                    components.push(Component { name, version: Some(version), owner, archive_hash, url, properties });
                }
            }
        }
        for path in self.unmanaged() {
            let files = registry_scanner::SkillTree::of_folder(&path, &self.client.policy).ok();
            let digest =
                files.map(|tree| ("contentDigest", registry_protocol::ContentDigest::of(&tree.entries()).to_string()));
            let properties = [("state", "unmanaged".to_owned())].into_iter().chain(digest).collect();
            let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            components.push(Component { name, properties, ..Component::default() });
        }
        let folder = self.root.file_name().unwrap_or_default().to_string_lossy();
        document(if self.is_global { "The user's skills" } else { &folder }, timestamp, components)
    }
}
