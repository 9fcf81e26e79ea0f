//! A version's scan report as people are shown it: with its skill's waivers applied.

use registry_protocol::{FileEntry, Finding, Handle, Hash, Report, Severity, SkillName};
use sea_orm::{ActiveModelTrait, ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter, Set};

use crate::db::tables::{content, version, waiver};
use crate::db::{Text, Write};
use crate::error::Result;
use crate::ops::access::Actor;
use crate::ops::catalog;
use crate::ops::memory::sites;
use crate::time::now;

pub(in crate::ops) async fn waivers_in_force(
    db: &impl ConnectionTrait,
    name: &SkillName,
) -> Result<Vec<waiver::Model>> {
    let rows = waiver::Entity::find().filter(waiver::Column::Skill.eq(name.as_str())).all(db).await?;
    Ok(rows.into_iter().filter(|row| row.expires_at.is_none_or(|end| now() < end)).collect())
}

pub(in crate::ops) async fn end_waiver(write: &Write, actor: &Actor, row: waiver::Model) -> Result<()> {
    write.audit(&actor.handle, "waiver.withdraw", &*row.skill, format!("{} in {}", row.details.rule, row.details.path));
    Ok(waiver::ActiveModel { expires_at: Set(Some(0)), ..row.into() }.update(write).await.map(drop)?)
}

/// A rejection ends the waivers that were granted on that version, or a trivial change would publish it.
pub(in crate::ops) async fn end_waivers_of(write: &Write, actor: &Actor, rejected: &version::Model) -> Result<()> {
    let findings = catalog::content(write, rejected).await?.report.0.findings;
    for row in waivers_in_force(write, &rejected.skill).await? {
        let may_be_for_it = row.details.review.decided_at >= rejected.created_at
            && findings.iter().any(|finding| finding.fingerprint == *row.fingerprint);
        if row.granted_on.map_or(may_be_for_it, |id| id == rejected.id) {
            end_waiver(write, actor, row).await?;
        }
    }
    Ok(())
}

/// A waiver ends when its file changes, unless it is for one line of a document. In a script, other lines decide what
/// the flagged one does.
pub(in crate::ops) fn file_hash(finding: &Finding, report: &Report, files: &[FileEntry]) -> Option<Text<Hash>> {
    let file = files.iter().find(|file| finding.path.split("!/").next() == Some(file.path.as_str()))?;
    let is_whole =
        finding.excerpt.is_none() || finding.path != file.path.as_str() || report.scripts.contains_key(&file.path);
    is_whole.then_some(Text(file.sha256))
}

/// An earlier version's report as a baseline. What was only ever waived is not known once its waiver has ended.
pub(in crate::ops) async fn as_baseline(db: &impl ConnectionTrait, version: &version::Model) -> Result<Report> {
    let mut report = catalog::content(db, version).await?.report.0;
    let waivers = waiver::Entity::find().filter(waiver::Column::Skill.eq(version.skill.clone())).all(db).await?;
    report.findings.retain(|finding| waivers.iter().all(|row| *row.fingerprint != finding.fingerprint));
    Ok(report)
}

/// `report`, with each finding that is waived, or that another owner's skill vouches for, lowered to a note.
pub(in crate::ops) async fn with_waivers(
    db: &impl ConnectionTrait,
    (name, owner): (&SkillName, Option<&Handle>),
    report: &Report,
    files: &[FileEntry],
) -> Result<Report> {
    let waivers = if report.worst() > Some(Severity::Note) { waivers_in_force(db, name).await? } else { Vec::new() };
    let (scanned, mut report) = (report, report.clone());
    for finding in report.findings.iter_mut().filter(|finding| finding.severity < Severity::Block) {
        if waivers
            .iter()
            .any(|row| *row.fingerprint == finding.fingerprint && row.file_hash == file_hash(finding, scanned, files))
        {
            finding.severity = Severity::Note;
        }
    }
    if let Some(owner) = owner {
        sites::vouch(db, owner, &mut report).await?;
    }
    report.findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    Ok(report)
}

/// The same for a stored version.
pub(in crate::ops) async fn of(
    db: &impl ConnectionTrait,
    name: &SkillName,
    content: &content::Model,
) -> Result<Report> {
    let has_link = content.report.findings.iter().any(|finding| sites::doubted(finding).is_some());
    let skill = if has_link { catalog::skill_named(db, name).await? } else { None };
    with_waivers(db, (name, skill.as_ref().map(|skill| &*skill.owner)), &content.report, &content.files).await
}
