//! Reads one skill, its versions and their contents.

pub(crate) mod archive;
pub(crate) mod collections;
pub(super) mod confusable;
pub(crate) mod dependencies;
pub(crate) mod deprecations;
pub(crate) mod downloads;
pub(crate) mod installable;
pub(super) mod new_version;
pub(crate) mod ownership;
pub(super) mod reports;
pub(crate) mod resolve;
pub(crate) mod stars;
pub(super) mod summary;
pub(crate) mod tags;
pub(crate) mod withdraw;

use registry_protocol::api::{SkillDetail, VersionDetail, VersionState, VersionSummary, Wanted};
use registry_protocol::{ContentDigest, SkillName, Tag, Version};
use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect};

use crate::db::tables::{content, dist_tag, skill, version};
use crate::db::{Only, Text, Write};
use crate::error::{Error, ErrorKind, Result};
use crate::ops::access::Viewer;
use crate::ops::search;
use crate::registry::Registry;

/// In every state, highest first.
pub(super) async fn versions(db: &impl ConnectionTrait, name: &SkillName) -> Result<Vec<version::Model>> {
    let mut versions = version::Entity::find().filter(version::Column::Skill.eq(name.as_str())).all(db).await?;
    versions.sort_by(|a, b| b.version.cmp(&a.version));
    Ok(versions)
}

/// Whoever may read it.
pub(super) async fn skill_named(db: &impl ConnectionTrait, name: &SkillName) -> Result<Option<skill::Model>> {
    Ok(skill::Entity::find().filter(skill::Column::Name.eq(name.as_str())).only(db).await?)
}

pub(super) fn highest_stable(versions: &[version::Model]) -> Option<&Version> {
    let published = versions.iter().filter(|row| *row.state == VersionState::Published);
    published.map(|row| &*row.version).filter(|number| number.pre.is_empty()).max()
}

pub(crate) async fn content(db: &impl ConnectionTrait, version: &version::Model) -> Result<content::Model> {
    let content = content::Entity::find_by_id(version.id).only(db).await?;
    content.ok_or_else(|| Error::internal(format!("version {} has no contents", version.id)))
}

pub(super) async fn version_of(
    db: &impl ConnectionTrait,
    viewer: &Viewer,
    skill: &skill::Model,
    number: &Version,
) -> Result<version::Model> {
    let query = version::Entity::find().filter(version::Column::Skill.eq(skill.name.clone()));
    let version = query.filter(version::Column::Version.eq(number.to_string())).only(db).await?;
    version.filter(|version| viewer.sees(skill, version)).ok_or_else(|| {
        let name = &*skill.name;
        Error::not_found(format!("`{name}` has no version {number}"))
            .hint(format!("`registry info {name}` lists its versions"))
    })
}

/// A version that the viewer may read, with its skill.
pub(crate) async fn find(
    registry: &Registry,
    viewer: &Viewer,
    name: &SkillName,
    number: &Version,
) -> Result<(skill::Model, version::Model)> {
    let skill = viewer.skill(registry.db.read(), name).await?;
    let version = version_of(registry.db.read(), viewer, &skill, number).await?;
    Ok((skill, version))
}

fn version_summary(version: version::Model, may_know_why: bool) -> VersionSummary {
    VersionSummary {
        version: version.version.0,
        state: version.state.0,
        integrity: version.integrity.0,
        content_digest: version.content_digest.0,
        size: version.size as u64,
        created_at: version.created_at,
        changelog: version.changelog,
        in_review: version.in_queue && may_know_why,
        withdrawal: version.withdrawal.map(|withdrawal| withdrawal.0),
        review: if may_know_why { version.review.map(|review| review.0) } else { None },
    }
}

pub(crate) async fn skill_detail(registry: &Registry, viewer: &Viewer, name: &SkillName) -> Result<SkillDetail> {
    let db = registry.db.read();
    let skill = viewer.skill(db, name).await?;
    let tags = dist_tag::Entity::find().filter(dist_tag::Column::Skill.eq(name.as_str())).all(db).await?;
    let latest = skill.latest.clone().map(|latest| (Tag::latest(), latest.0));
    let versions = versions(db, name).await?.into_iter().filter(|version| viewer.sees(&skill, version));
    Ok(SkillDetail {
        dist_tags: tags.into_iter().map(|row| (row.tag.0, row.version.0)).chain(latest).collect(),
        versions: versions.map(|version| version_summary(version, viewer.investigates(&skill))).collect(),
        skill: search::describe(skill),
    })
}

pub(crate) async fn version_detail(
    registry: &Registry,
    viewer: &Viewer,
    name: &SkillName,
    number: &Version,
) -> Result<VersionDetail> {
    let (skill, version) = find(registry, viewer, name, number).await?;
    let content = content(registry.db.read(), &version).await?;
    let report = reports::of(registry.db.read(), name, &content).await?;
    Ok(VersionDetail {
        name: name.clone(),
        summary: version_summary(version, viewer.investigates(&skill)),
        manifest: content.manifest.0,
        report,
        files: content.files.0,
        attribution: content.attribution.0,
        release: content.release.map(|release| release.0),
    })
}

fn check_not_revoked(version: &version::Model) -> Result<()> {
    if *version.state != VersionState::Revoked {
        return Ok(());
    }
    let reason = version.withdrawal.as_ref().map(|withdrawal| format!(": {}", withdrawal.reason)).unwrap_or_default();
    let detail = format!("{}@{} is revoked{reason}", *version.skill, *version.version);
    Err(Error::new(ErrorKind::Revoked, detail).hint("choose another version"))
}

/// A version and its skill as they are now, for one who was allowed to read it a moment ago.
pub(super) async fn reread(write: &Write, seen: &version::Model) -> Result<(skill::Model, version::Model)> {
    let skill = skill_named(write, &seen.skill).await?;
    let version = version::Entity::find_by_id(seen.id).only(write).await?;
    skill.zip(version).ok_or_else(|| Error::internal(format!("version {} has vanished", seen.id)))
}

/// The releases with these files that the viewer may read, oldest first, each with its exact version.
pub(crate) async fn with_content(registry: &Registry, viewer: &Viewer, digest: ContentDigest) -> Result<Vec<Wanted>> {
    let db = registry.db.read();
    let rows = version::Entity::find().filter(version::Column::ContentDigest.eq(Text(digest)));
    let rows = rows.filter(version::Column::LeafIndex.is_not_null()).order_by_asc(version::Column::LeafIndex);
    let mut rows = rows.limit(100).all(db).await?;
    let skills = skill::Entity::find().filter(skill::Column::Name.is_in(rows.iter().map(|row| row.skill.clone())));
    let readable = skills.filter(viewer.readable()).all(db).await?;
    rows.retain(|row| readable.iter().any(|skill| skill.name == row.skill));
    Ok(rows.into_iter().map(|row| Wanted { name: row.skill.0, selector: row.version.0.into() }).collect())
}
