//! The one way that a version's archive, or any file in it, reaches a reader. Only [`open`] makes an [`Archive`].
//!
//! A bundle is the exception: it must have exactly what its own head has not revoked, so `mirror::export` goes by that.

use bytes::Bytes;
use futures_util::stream::BoxStream;
use registry_protocol::{Integrity, SkillName, Version};
use registry_scanner::SkillTree;
use url::Url;

use super::installable::Installable;
use crate::compat_digests;
use crate::db::tables::{skill, version};
use crate::error::{Error, Result};
use crate::ops::access::Viewer;
use crate::registry::Registry;

const LARGEST_IN_MEMORY: i64 = 1 << 20;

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
}

/// A version's files, to show them.
pub(crate) async fn files(
    registry: &Registry,
    viewer: &Viewer,
    name: &SkillName,
    number: &Version,
) -> Result<SkillTree> {
    let Archive { version, .. } = open(registry, viewer, name, number, Purpose::Reading).await?;
    let _room = registry.capacity.reads.reserve(version.size as u64).await?;
    let bytes = stored(registry, &version).await?;
    registry.compute(move || SkillTree::reopen(&bytes)).await
}

/// A stored archive, checked against its digest, for the server's own use.
pub(in crate::ops) async fn stored(registry: &Registry, version: &version::Model) -> Result<Bytes> {
    let bytes = registry.storage.get(&version.integrity).await?;
    if Integrity::of(&bytes) == *version.integrity { Ok(bytes) } else { Err(damaged(version)) }
}

pub(in crate::ops) fn damaged(version: &version::Model) -> Error {
    Error::internal(format!("the stored archive of {}@{} is damaged", *version.skill, *version.version))
}
