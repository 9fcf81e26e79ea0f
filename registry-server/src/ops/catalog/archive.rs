//! The one way that a version's archive, or any file in it, reaches a reader. Only [`open`] makes an [`Archive`].
//!
//! A bundle is the exception: it must have exactly what its own head has not revoked, so `mirror::export` goes by that.

use std::collections::HashMap;

use bytes::Bytes;
use futures_util::stream::BoxStream;
use registry_protocol::{FileEntry, Integrity, SkillName, SkillPath, Version};
use registry_scanner::{SkillFile, SkillTree};
use url::Url;

use super::installable::Installable;
use crate::capacity::Threads;
use crate::compat_digests;
use crate::db::tables::{skill, version};
use crate::error::{Error, Result};
use crate::ops::access::Viewer;
use crate::registry::Registry;

const LARGEST_IN_MEMORY: i64 = 1 << 20;
/// Reads up to this size have memory of their own, so that they never queue behind large ones.
const LARGEST_SMALL_READ: u64 = 2 << 20;

/// What an archive is wanted for, which decides the states that it may be in.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// Never a revoked version. A held or rejected one only for its owners and reviewers.
    Download,
    /// By a client that verifies nothing: only a published or yanked version, even for its owner.
    OtherClient,
    /// Like a download, but owners and reviewers may look into a revoked version, to find out what it did.
    Reading,
}

/// An archive that the viewer may have.
pub(crate) struct Archive<'a> {
    registry: &'a Registry,
    skill: skill::Model,
    version: version::Model,
}

pub(crate) enum Body {
    Whole(Bytes),
    /// With its size.
    Pieces(u64, BoxStream<'static, Result<Bytes>>),
}

pub(crate) async fn open<'a>(
    registry: &'a Registry,
    viewer: &Viewer,
    name: &SkillName,
    number: &Version,
    purpose: Purpose,
) -> Result<Archive<'a>> {
    let (skill, version) = if purpose == Purpose::OtherClient {
        let installable = Installable::of(registry, viewer, name).await?;
        let version = installable.pick(&number.clone().into())?.clone();
        (installable.skill, version)
    } else {
        super::find(registry, viewer, name, number).await?
    };
    if purpose != Purpose::Reading || !viewer.investigates(&skill) {
        super::check_not_revoked(&version)?;
    }
    Ok(Archive { registry, skill, version })
}

impl Archive<'_> {
    pub(crate) fn version(&self) -> &version::Model {
        &self.version
    }

    /// Whether anybody at all may have it, so that a shared cache may keep it.
    pub(crate) fn is_public(&self) -> bool {
        self.version.state.is_released() && !self.skill.private && !self.registry.settings.require_sign_in
    }

    /// Says whether it counted: a reviewer's look at a held version doesn't.
    pub(crate) fn count_download(&self) -> bool {
        let counts = self.version.state.is_released();
        if counts {
            self.registry.downloads.add(&self.skill.name, 1);
        }
        counts
    }

    /// Where to get it for a minute, if downloads are sent to storage.
    pub(crate) async fn link(&self) -> Result<Option<Url>> {
        self.registry.storage.link(&self.version.integrity).await
    }

    pub(crate) async fn body(&self) -> Result<Body> {
        let (storage, integrity) = (&self.registry.storage, &self.version.integrity);
        if self.version.size <= LARGEST_IN_MEMORY {
            return storage.get_recent(integrity).await.map(Body::Whole);
        }
        let (size, pieces) = storage.stream(integrity).await?;
        Ok(Body::Pieces(size, pieces))
    }

    /// Repacked as a Claude Code plugin.
    pub(crate) async fn as_plugin(&self) -> Result<Vec<u8>> {
        let _room = self.registry.capacity.reads.reserve(self.version.size as u64 * 2).await?;
        let (name, bytes) = (self.skill.name.0.clone(), stored(self.registry, &self.version).await?);
        self.registry.compute(move || compat_digests::plugin(&name, &bytes)).await?
    }

    async fn entries(&self) -> Result<Vec<FileEntry>> {
        Ok(super::content(self.registry.db.read(), &self.version).await?.files.0)
    }

    /// Unpacks only `wanted`, and checks each against its hash.
    async fn unpack(&self, threads: &Threads, wanted: Vec<FileEntry>) -> Result<SkillTree> {
        let (storage, integrity) = (&self.registry.storage, &self.version.integrity);
        let bytes = match self.version.size {
            _ if wanted.is_empty() => return Ok(SkillTree::default()),
            ..=LARGEST_IN_MEMORY => storage.get_recent(integrity).await?,
            _ => storage.get(integrity).await?,
        };
        threads.run(move || SkillTree::pick(&bytes, &wanted)).await?.ok_or_else(|| damaged(&self.version))
    }

    /// Gives `work` the files that are `wanted`. They count against the memory for reads until it ends.
    pub(crate) async fn read<T: Send + 'static>(
        &self,
        wanted: impl Fn(&SkillPath) -> bool,
        work: impl FnOnce(SkillTree) -> T + Send + 'static,
    ) -> Result<T> {
        let (capacity, mut entries) = (&self.registry.capacity, self.entries().await?);
        entries.retain(|entry| wanted(&entry.path));
        let size = self.version.size as u64 + entries.iter().map(|entry| entry.size).sum::<u64>();
        let share = if size > LARGEST_SMALL_READ { &capacity.reads } else { &capacity.small_reads };
        let room = share.reserve(size).await?;
        let tree = self.unpack(&capacity.cores, entries).await?;
        capacity.cores.run(move || (work(tree), room).0).await
    }

    pub(crate) async fn file(&self, path: &SkillPath) -> Result<SkillFile> {
        let wanted = path.clone();
        let file = self.read(|other| other == path, move |tree| tree.into_file(&wanted)).await?;
        file.ok_or_else(|| {
            Error::not_found(format!("{}@{} has no file `{path}`", *self.skill.name, *self.version.version))
        })
    }

    /// Gives `work` the files that differ from those of `old`: theirs first, and then its own.
    ///
    /// Comparisons take turns on a thread of their own, so that no other page waits for one.
    pub(crate) async fn compare<T: Send + 'static>(
        &self,
        old: Option<&Self>,
        work: impl FnOnce(SkillTree, SkillTree) -> T + Send + 'static,
    ) -> Result<T> {
        let (capacity, ours) = (&self.registry.capacity, self.entries().await?);
        let theirs = match old {
            Some(old) => old.entries().await?,
            None => Vec::new(),
        };
        let only_in = |these: &[FileEntry], those: &[FileEntry]| {
            let those: HashMap<_, _> = those.iter().map(|entry| (&entry.path, entry)).collect();
            Vec::from_iter(these.iter().filter(|entry| those.get(&entry.path) != Some(entry)).cloned())
        };
        let turn = capacity.comparing.take().await?;
        let before = old.unwrap_or(self).unpack(&capacity.comparisons, only_in(&theirs, &ours)).await?;
        let after = self.unpack(&capacity.comparisons, only_in(&ours, &theirs)).await?;
        capacity.comparisons.run(move || (work(before, after), turn).0).await
    }
}

/// A stored archive, checked against its digest, for the server's own use.
pub(in crate::ops) async fn stored(registry: &Registry, version: &version::Model) -> Result<Bytes> {
    let bytes = registry.storage.get(&version.integrity).await?;
    if Integrity::of(&bytes) == *version.integrity { Ok(bytes) } else { Err(damaged(version)) }
}

pub(in crate::ops) fn damaged(version: &version::Model) -> Error {
    Error::internal(format!("the stored archive of {}@{} is damaged", *version.skill, *version.version))
}
