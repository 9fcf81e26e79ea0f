//! A version's scan report as people are shown it: with its skill's waivers applied.

use registry_protocol::{FileEntry, Finding, Hash, Report, Severity, SkillName};
use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter};

use crate::db::Text;
use crate::db::tables::{content, version, waiver};
use crate::error::Result;
use crate::ops::catalog;
use crate::time::now;

pub(in crate::ops) async fn waivers_in_force(
    db: &impl ConnectionTrait,
    name: &SkillName,
) -> Result<Vec<waiver::Model>> {
    let rows = waiver::Entity::find().filter(waiver::Column::Skill.eq(name.as_str())).all(db).await?;
    Ok(rows.into_iter().filter(|row| row.expires_at.is_none_or(|end| now() < end)).collect())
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

/// `report`, with each waived finding lowered to a note.
pub(in crate::ops) async fn with_waivers(
    db: &impl ConnectionTrait,
    name: &SkillName,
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
    report.findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    Ok(report)
}

/// The same for a stored version.
pub(in crate::ops) async fn of(
    db: &impl ConnectionTrait,
    name: &SkillName,
    content: &content::Model,
) -> Result<Report> {
    with_waivers(db, name, &content.report, &content.files).await
}
