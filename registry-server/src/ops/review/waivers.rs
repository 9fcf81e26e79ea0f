//! A waiver accepts one finding for one skill. It makes that finding a note, in every version that is signed with it.

use registry_protocol::api::{NewWaiver, Scope, VersionState, Waiver};
use registry_protocol::{Hash, Review, Severity, SkillName, Version};
use sea_orm::{ActiveModelTrait, ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter};

use super::history;
use crate::db::tables::{version, waiver};
use crate::db::{Json, Text, Write, transact};
use crate::error::{Error, Result};
use crate::ops::access::Viewer;
use crate::ops::catalog::{self, reports};
use crate::ops::{audit, input, review};
use crate::registry::Registry;
use crate::time::now;

/// Accepting a version forgets the ended waivers of its findings, which have now been seen.
pub(super) async fn forget_ended(write: &Write, version: &version::Model) -> Result<()> {
    let report = reports::of(write, &version.skill, &catalog::content(write, version).await?).await?;
    let unwaived = report.findings.iter().filter(|finding| finding.severity != Severity::Note);
    let ended = waiver::Entity::delete_many()
        .filter(waiver::Column::Skill.eq(version.skill.clone()))
        .filter(waiver::Column::Fingerprint.is_in(unwaived.map(|finding| Text(finding.fingerprint))));
    Ok(ended.exec(write).await.map(drop)?)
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
    let (_, seen) = history::find(registry, viewer, name, number).await?;
    transact(&registry.db, async |write| {
        let (_, version) = catalog::reread(write, &seen).await?;
        audit::check_unchanged(write, actor, format!("{name}@{number}"), &["version."]).await?;
        if *version.state == VersionState::Rejected && !version.in_queue {
            return Err(Error::conflict(format!(
                "{name}@{number} is rejected, and a waiver would let a near copy through"
            ))
            .hint("wait until its author asks for a second look"));
        }
        review::check_not_own(registry, actor, &version)?;
        let content = catalog::content(write, &version).await?;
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
        write.audit(
            &actor.handle,
            "waiver.grant",
            name,
            format!("{} in {}: {}", finding.rule, finding.path, review.reason),
        );
        let details = Waiver {
            fingerprint: finding.fingerprint,
            rule: finding.rule.clone(),
            path: finding.path.clone(),
            review,
            expires_at,
        };
        let (skill, fingerprint) = (Text(name.clone()), Text(finding.fingerprint));
        waiver::Entity::delete_by_id((skill.clone(), fingerprint.clone())).exec(write).await?;
        let row = waiver::Model {
            skill,
            fingerprint,
            file_hash: reports::file_hash(finding, &content.report, &content.files),
            details: Json(details),
            expires_at,
            granted_on: Some(version.id),
        };
        row.into_active_model().insert(write).await?;
        Ok(())
    })
    .await
}

/// Releases that were signed with the waiver keep it.
pub(crate) async fn withdraw(registry: &Registry, viewer: &Viewer, name: &SkillName, fingerprint: Hash) -> Result<()> {
    registry.mode.require_origin()?;
    let actor = viewer.actor()?;
    actor.require_on(Scope::Review, name)?;
    transact(&registry.db, async |write| {
        viewer.skill(write, name).await?;
        let row = reports::waivers_in_force(write, name).await?.into_iter().find(|row| *row.fingerprint == fingerprint);
        reports::end_waiver(write, actor, row.ok_or_else(|| Error::not_found(format!("`{name}` has no such waiver")))?)
            .await?;
        Ok(())
    })
    .await
}
