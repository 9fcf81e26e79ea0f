//! The versions that other clients may be given. Those verify nothing, so not even an owner gets a held, rejected or
//! revoked version through them.

use std::collections::{BTreeMap, HashMap};

use registry_protocol::api::VersionState;
use registry_protocol::{ContentDigest, FileEntry, Selector, Severity, SkillName, Tag, Version, VersionFacts};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};

use super::reports;
use crate::db::tables::{dist_tag, skill, version};
use crate::error::{Error, ErrorKind, Result};
use crate::ops::access::Viewer;
use crate::ops::catalog;
use crate::ops::search::{self, Order};
use crate::registry::Registry;

/// A client that is given an index downloads all of it.
const MOST_INDEXED: u64 = 1000;

pub(crate) struct Installable {
    pub(crate) skill: skill::Model,
    /// With `latest`.
    pub(crate) tags: BTreeMap<Tag, Version>,
    /// Highest first.
    released: Vec<version::Model>,
}

impl Installable {
    pub(crate) async fn of(registry: &Registry, viewer: &Viewer, name: &SkillName) -> Result<Self> {
        let skill = viewer.skill(registry.db.read(), name).await?;
        Ok(Self::of_all(registry, vec![skill]).await?.remove(0))
    }

    /// Those of `names` that the viewer may read, in that order.
    pub(crate) async fn named(registry: &Registry, viewer: &Viewer, names: &[&SkillName]) -> Result<Vec<Self>> {
        let skills = skill::Entity::find().filter(skill::Column::Name.is_in(names.iter().map(|name| name.as_str())));
        let mut skills = skills.filter(viewer.readable()).all(registry.db.read()).await?;
        skills.sort_by_cached_key(|skill| names.iter().position(|name| **name == *skill.name));
        Self::of_all(registry, skills).await
    }

    /// The most downloaded skills, by name.
    pub(crate) async fn indexed(registry: &Registry, viewer: &Viewer) -> Result<Vec<Self>> {
        let mut skills = search::browse(registry, viewer, Order::Downloads, "", 0, MOST_INDEXED).await?;
        skills.sort_by(|a, b| a.name.cmp(&b.name));
        Self::of_all(registry, skills).await
    }

    /// The caller has decided that `skills` may be read.
    pub(crate) async fn of_all(registry: &Registry, skills: Vec<skill::Model>) -> Result<Vec<Self>> {
        let (db, names) = (registry.db.read(), || skills.iter().map(|skill| skill.name.as_str()));
        let mut parts: HashMap<SkillName, (BTreeMap<_, _>, Vec<_>)> = HashMap::new();
        for row in dist_tag::Entity::find().filter(dist_tag::Column::Skill.is_in(names())).all(db).await? {
            parts.entry(row.skill.0).or_default().0.insert(row.tag.0, row.version.0);
        }
        for row in version::Entity::find().filter(version::Column::Skill.is_in(names())).all(db).await? {
            let (_, released) = parts.entry(row.skill.0.clone()).or_default();
            if row.state.is_released() {
                released.push(row);
            }
        }
        let installable = |skill: skill::Model| {
            let (mut tags, mut released) = parts.remove(&*skill.name).unwrap_or_default();
            released.sort_by(|a: &version::Model, b| b.version.cmp(&a.version));
            tags.extend(skill.latest.clone().map(|latest| (Tag::latest(), latest.0)));
            tags.retain(|_, number| {
                released.iter().any(|row| *row.version == *number && *row.state == VersionState::Published)
            });
            Self { skill, tags, released }
        };
        Ok(skills.into_iter().map(installable).collect())
    }

    /// As it would be if these files were revoked.
    pub(crate) fn without(&self, content: ContentDigest) -> Self {
        let released: Vec<_> = self.released.iter().filter(|row| *row.content_digest != content).cloned().collect();
        let mut tags = self.tags.clone();
        tags.retain(|_, number| released.iter().any(|row| *row.version == *number));
        Self { skill: self.skill.clone(), tags, released }
    }

    /// Published and yanked versions, highest first.
    pub(crate) fn versions(&self) -> impl Iterator<Item = &version::Model> {
        self.released.iter().filter(|row| *row.state != VersionState::Revoked)
    }

    pub(crate) fn latest(&self) -> Option<&version::Model> {
        self.pick(&Selector::default()).ok()
    }

    /// A yanked version is given only to one who asks for its number.
    pub(crate) fn pick(&self, selector: &Selector) -> Result<&version::Model> {
        fn describe(row: &version::Model) -> VersionFacts<'_> {
            VersionFacts { version: &row.version, state: *row.state, published_at: row.published_at }
        }
        let (name, tagged) = (&*self.skill.name, selector.tag().and_then(|tag| self.tags.get(tag)));
        let none = |detail| Error::new(ErrorKind::NoVersion, detail);
        let row = selector.pick(tagged, None, &self.released, describe);
        let row = row.ok_or_else(|| none(format!("no published version of `{name}` matches `{selector}`")))?;
        catalog::check_not_revoked(row)?;
        if let Some(withdrawal) = &row.withdrawal
            && selector.exact().is_none()
        {
            return Err(none(format!("{name}@{} is yanked: {}", *row.version, withdrawal.reason)));
        }
        Ok(row)
    }
}

pub(crate) async fn files(registry: &Registry, version: &version::Model) -> Result<Vec<FileEntry>> {
    Ok(catalog::content(registry.db.read(), version).await?.files.0)
}

/// Whether a version has a `high` finding that no reviewer has accepted.
pub(crate) async fn is_suspicious(registry: &Registry, version: &version::Model) -> Result<bool> {
    let db = registry.db.read();
    let report = reports::of(db, &version.skill, &catalog::content(db, version).await?).await?;
    Ok(report.worst() >= Some(Severity::High) && (version.review.is_none() || version.in_queue))
}
