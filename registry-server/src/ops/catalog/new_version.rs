//! Builds and stores the two rows of a version, whether it was published here or came in a bundle.

use registry_protocol::api::VersionState;
use registry_protocol::{
    Attribution, ContentDigest, FileEntry, Handle, Integrity, Manifest, Report, SkillName, Version,
};
use registry_scanner::SkillTree;
use sea_orm::{EntityTrait, NotSet};

use crate::compat_digests::CompatDigests;
use crate::db::tables::{content, version};
use crate::db::{Json, Text, Write};
use crate::error::Result;
use crate::ops::search::fulltext;
use crate::registry::Registry;
use crate::time::now;

/// What the catalog keeps of a version's files. It is empty for a revoked release in a bundle, which has no archive.
#[derive(Clone, Default)]
pub(in crate::ops) struct Contents {
    manifest: Manifest,
    files: Vec<FileEntry>,
    search_words: String,
    pub(in crate::ops) digests: Option<CompatDigests>,
}

impl Contents {
    /// This is heavy work, so run it off the threads that serve requests.
    pub(in crate::ops) fn of(
        name: &SkillName,
        manifest: &Manifest,
        tree: &SkillTree,
        files: Vec<FileEntry>,
        archive: &[u8],
    ) -> Self {
        Self {
            manifest: manifest.clone(),
            search_words: fulltext::of_instructions(tree),
            digests: CompatDigests::of(name, tree, &files, archive).ok(),
            files,
        }
    }
}

pub(in crate::ops) struct NewVersion<'a> {
    pub(in crate::ops) name: &'a SkillName,
    pub(in crate::ops) number: &'a Version,
    pub(in crate::ops) integrity: Integrity,
    pub(in crate::ops) content_digest: ContentDigest,
    pub(in crate::ops) size: u64,
    pub(in crate::ops) publisher: &'a Handle,
    pub(in crate::ops) report: &'a Report,
    pub(in crate::ops) attribution: &'a Attribution,
    /// For a manifest that names none.
    pub(in crate::ops) category: Option<String>,
    pub(in crate::ops) contents: Contents,
}

impl NewVersion<'_> {
    /// Its rows as a version that is held, unsigned and in no queue. They have no id yet.
    pub(in crate::ops) fn into_rows(self, registry: &Registry) -> (version::Model, content::Model) {
        let Contents { mut manifest, files, search_words, digests } = self.contents;
        manifest.category = manifest.category.or(self.category);
        let version = version::Model {
            id: 0,
            skill: Text(self.name.clone()),
            version: Text(self.number.clone()),
            state: Text(VersionState::Held),
            integrity: Text(self.integrity),
            content_digest: Text(self.content_digest),
            size: self.size as i64,
            publisher: Text(self.publisher.clone()),
            uploaded_for: None,
            changelog: None,
            foreign_digests: digests.map(Json),
            wanted_tag: None,
            leaf_index: None,
            published_at: None,
            withdrawal: None,
            review: None,
            in_queue: false,
            urgency: 0,
            reasons: Json(Vec::new()),
            appeal: None,
            scanned_with: Text(registry.policy.stamp()),
            created_at: now(),
        };
        let content = content::Model {
            id: 0,
            manifest: Json(manifest),
            report: Json(self.report.clone()),
            files: Json(files),
            words: search_words,
            attribution: Json(self.attribution.clone()),
            release: None,
        };
        (version, content)
    }
}

/// Stores both under a new id, and gives that.
pub(in crate::ops) async fn insert(write: &Write, version: &version::Model, content: content::Model) -> Result<i64> {
    let row = version::ActiveModel { id: NotSet, ..version.clone().into() };
    let id = version::Entity::insert(row).exec(write).await?.last_insert_id;
    let row = content::ActiveModel::from(content::Model { id, ..content });
    Ok(content::Entity::insert(row).exec_without_returning(write).await.map(|_| id)?)
}
