//! A waiver accepts one finding for one skill. It makes that finding a note, in every version that is signed with it.

use registry_protocol::api::{NewWaiver, Scope, Waiver};
use registry_protocol::{FileEntry, Finding, Hash, Report, Review, Severity, SkillName, Version};
use sea_orm::{ActiveModelTrait, ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, QueryFilter};

use super::access::Viewer;
use super::{audit, catalog, review, typed};
use crate::db::tables::{content, waiver};
use crate::db::{Json, Text};
use crate::error::{Error, Result};
use crate::registry::{Registry, now};

pub(super) async fn in_force(db: &impl ConnectionTrait, name: &SkillName) -> Result<Vec<waiver::Model>> {
    let rows = waiver::Entity::find().filter(waiver::Column::Skill.eq(name.as_str())).all(db).await?;
    Ok(rows.into_iter().filter(|row| row.expires_at.is_none_or(|end| now() < end)).collect())
}

/// A finding that quotes nothing is about its whole file, so its waiver ends when that file changes.
fn file_hash(finding: &Finding, files: &[FileEntry]) -> Option<Text<Hash>> {
    let path = finding.path.split("!/").next().filter(|_| finding.excerpt.is_none())?;
    files.iter().find(|file| file.path.as_str() == path).map(|file| Text(file.sha256))
}

pub(super) async fn apply(
    db: &impl ConnectionTrait,
    name: &SkillName,
    report: &Report,
    files: &[FileEntry],
) -> Result<Report> {
    let (waivers, mut report) = (in_force(db, name).await?, report.clone());
    for finding in report.findings.iter_mut().filter(|finding| finding.severity < Severity::Block) {
        if waivers
            .iter()
            .any(|row| *row.fingerprint == finding.fingerprint && row.file_hash == file_hash(finding, files))
        {
            finding.severity = Severity::Note;
        }
    }
    report.findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    Ok(report)
}

pub(super) async fn applied_to(
    db: &impl ConnectionTrait,
    name: &SkillName,
    content: &content::Model,
) -> Result<Report> {
    apply(db, name, &content.report, &content.files).await
}

pub(crate) async fn grant(
    registry: &Registry,
    viewer: &Viewer,
    name: &SkillName,
    number: &Version,
    wanted: &NewWaiver,
) -> Result<()> {
    let actor = viewer.actor()?;
    actor.require_on(Scope::Review, name)?;
    let write = registry.db.write().await?;
    let version = catalog::version_of(&*write, viewer, &viewer.skill(&*write, name).await?, number).await?;
    review::check_not_own(registry, actor, &version)?;
    let content = catalog::content(&*write, &version).await?;
    let finding = content.report.findings.iter().find(|finding| finding.fingerprint == wanted.fingerprint);
    let finding =
        finding.filter(|finding| matches!(finding.severity, Severity::Warn | Severity::High)).ok_or_else(|| {
            Error::invalid(format!("{name}@{number} has no such finding at `warn` or `high`"))
                .hint("`registry review show` lists them")
        })?;

    let review = Review {
        reviewer: actor.handle.clone(),
        reason: typed::required("reason", &wanted.reason)?,
        decided_at: now(),
    };
    let expires_at = wanted.days.map(typed::expiry).transpose()?;
    audit::record(
        &write,
        &actor.handle,
        "waiver.grant",
        name,
        format!("{} in {}: {}", finding.rule, finding.path, review.reason),
    )
    .await?;
    let details = Waiver {
        fingerprint: finding.fingerprint,
        rule: finding.rule.clone(),
        path: finding.path.clone(),
        review,
        expires_at,
    };
    let (skill, fingerprint) = (Text(name.clone()), Text(finding.fingerprint));
    waiver::Entity::delete_by_id((skill.clone(), fingerprint.clone())).exec(&*write).await?;
    let row = waiver::Model {
        skill,
        fingerprint,
        file_hash: file_hash(finding, &content.files),
        details: Json(details),
        expires_at,
    };
    row.into_active_model().insert(&*write).await?;
    Ok(write.commit().await?)
}

/// Releases that were signed with the waiver keep it.
pub(crate) async fn withdraw(registry: &Registry, viewer: &Viewer, name: &SkillName, fingerprint: Hash) -> Result<()> {
    let actor = viewer.actor()?;
    actor.require_on(Scope::Review, name)?;
    let write = registry.db.write().await?;
    let key = (viewer.skill(&*write, name).await?.name, Text(fingerprint));
    let row = waiver::Entity::find_by_id(key.clone()).one(&*write).await?;
    let row = row.ok_or_else(|| Error::not_found(format!("`{name}` has no such waiver")))?;
    waiver::Entity::delete_by_id(key).exec(&*write).await?;
    audit::record(
        &write,
        &actor.handle,
        "waiver.withdraw",
        name,
        format!("{} in {}", row.details.rule, row.details.path),
    )
    .await?;
    Ok(write.commit().await?)
}
