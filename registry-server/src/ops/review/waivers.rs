//! A waiver accepts one finding for one skill. It makes that finding a note, in every version that is signed with it.

use registry_protocol::api::{NewWaiver, Scope, Waiver};
use registry_protocol::{FileEntry, Finding, Hash, Report, Review, Severity, SkillName, Version};
use sea_orm::{ActiveModelTrait, ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, QueryFilter, Set};

use crate::db::tables::{content, version, waiver};
use crate::db::{Json, Text, Write};
use crate::error::{Error, Result};
use crate::ops::access::{Actor, Viewer};
use crate::ops::{audit, catalog, input, review};
use crate::registry::{Registry, now};

pub(super) async fn in_force(db: &impl ConnectionTrait, name: &SkillName) -> Result<Vec<waiver::Model>> {
    let rows = waiver::Entity::find().filter(waiver::Column::Skill.eq(name.as_str())).all(db).await?;
    Ok(rows.into_iter().filter(|row| row.expires_at.is_none_or(|end| now() < end)).collect())
}

/// A waiver ends when its file changes, unless it is for one line of a document. In a script, other lines decide what
/// the flagged one does.
fn file_hash(finding: &Finding, report: &Report, files: &[FileEntry]) -> Option<Text<Hash>> {
    let file = files.iter().find(|file| finding.path.split("!/").next() == Some(file.path.as_str()))?;
    let is_whole =
        finding.excerpt.is_none() || finding.path != file.path.as_str() || report.scripts.contains_key(&file.path);
    is_whole.then_some(Text(file.sha256))
}

/// An earlier version's report as a baseline. What was only ever waived is not known once its waiver has ended.
pub(in crate::ops) async fn baseline_report(db: &impl ConnectionTrait, version: &version::Model) -> Result<Report> {
    let mut report = catalog::content(db, version).await?.report.0;
    let waivers = waiver::Entity::find().filter(waiver::Column::Skill.eq(version.skill.clone())).all(db).await?;
    report.findings.retain(|finding| waivers.iter().all(|row| *row.fingerprint != finding.fingerprint));
    Ok(report)
}

async fn end(write: &Write<'_>, actor: &Actor, row: waiver::Model) -> Result<()> {
    audit::record(
        write,
        &actor.handle,
        "waiver.withdraw",
        &*row.skill,
        format!("{} in {}", row.details.rule, row.details.path),
    )
    .await?;
    waiver::ActiveModel { expires_at: Set(Some(0)), ..row.into() }.update(&**write).await?;
    Ok(())
}

/// A rejection ends the waivers that were granted while the version waited, or a trivial change would publish it.
/// Accepting it forgets the ended waivers of its findings, which have now been seen.
pub(super) async fn settle(
    write: &Write<'_>,
    actor: &Actor,
    version: &version::Model,
    is_rejected: bool,
) -> Result<()> {
    let report = applied_to(&**write, &version.skill, &catalog::content(&**write, version).await?).await?;
    for row in waiver::Entity::find().filter(waiver::Column::Skill.eq(version.skill.clone())).all(&**write).await? {
        let is_waived = report
            .findings
            .iter()
            .find(|finding| finding.fingerprint == *row.fingerprint)
            .map(|finding| finding.severity == Severity::Note);
        match is_waived {
            Some(true) if is_rejected && row.details.review.decided_at >= version.created_at => {
                end(write, actor, row).await?
            }
            Some(false) if !is_rejected => {
                _ = waiver::Entity::delete_by_id((row.skill, row.fingerprint)).exec(&**write).await?
            }
            _ => {}
        }
    }
    Ok(())
}

pub(in crate::ops) async fn apply(
    db: &impl ConnectionTrait,
    name: &SkillName,
    report: &Report,
    files: &[FileEntry],
) -> Result<Report> {
    let waivers = if report.worst() > Some(Severity::Note) { in_force(db, name).await? } else { Vec::new() };
    let (scanned, mut report) = (report, report.clone());
    for finding in report.findings.iter_mut().filter(|finding| finding.severity < Severity::Block) {
        if waivers
            .iter()
            .any(|row| *row.fingerprint == finding.fingerprint && row.file_hash == file_hash(finding, scanned, files))
        {
            finding.severity = Severity::Note;
        }
    }
    report.findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    Ok(report)
}

pub(in crate::ops) async fn applied_to(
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
    registry.mode.require_origin()?;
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
        reason: input::required("reason", &wanted.reason)?,
        decided_at: now(),
    };
    let expires_at = wanted.days.map(input::expiry).transpose()?;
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
        file_hash: file_hash(finding, &content.report, &content.files),
        details: Json(details),
        expires_at,
    };
    row.into_active_model().insert(&*write).await?;
    Ok(write.commit().await?)
}

/// Releases that were signed with the waiver keep it.
pub(crate) async fn withdraw(registry: &Registry, viewer: &Viewer, name: &SkillName, fingerprint: Hash) -> Result<()> {
    registry.mode.require_origin()?;
    let actor = viewer.actor()?;
    actor.require_on(Scope::Review, name)?;
    let write = registry.db.write().await?;
    viewer.skill(&*write, name).await?;
    let row = in_force(&*write, name).await?.into_iter().find(|row| *row.fingerprint == fingerprint);
    end(&write, actor, row.ok_or_else(|| Error::not_found(format!("`{name}` has no such waiver")))?).await?;
    Ok(write.commit().await?)
}
