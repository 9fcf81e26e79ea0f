//! Releases a change that gains nothing, once it has waited for as long as its upstream says.

use registry_protocol::api::{UpstreamRun, UpstreamSkill, VersionState};
use sea_orm::{ActiveModelTrait, ColumnTrait, EntityTrait, QueryFilter, QuerySelect, QueryTrait, Set};

use super::batches::held;
use crate::db::tables::{batch, batch_version, second_review, skill, version};
use crate::db::{Only, Write, transact};
use crate::error::{ErrorKind, Result};
use crate::ops::access::UPSTREAM_SYNC;
use crate::ops::catalog::{self, reports};
use crate::ops::publish::{release, triage};
use crate::registry::Registry;
use crate::time::now;

/// Whether the history was rewritten, or the skill moved or deleted, in any run after the one that brought `baseline`.
async fn was_disturbed(write: &Write, upstream: i64, baseline: &version::Model) -> Result<bool> {
    let own = batch_version::Entity::find_by_id(baseline.id).only(write).await?.map_or(0, |row| row.batch);
    let later = batch::Entity::find().filter(batch::Column::Upstream.eq(upstream)).filter(batch::Column::Id.gt(own));
    let is_about_it = |it: &UpstreamSkill| {
        it.name.as_ref() == Some(&baseline.skill) && matches!(it.change.as_str(), "moved" | "deleted")
    };
    Ok(later.all(write).await?.iter().any(|row| row.run.rewritten || row.run.skills.iter().any(is_about_it)))
}

/// Whether nothing but its being imported speaks against it.
async fn gains_nothing(
    write: &Write,
    skill: &skill::Model,
    version: &version::Model,
    (upstream, last): (i64, &UpstreamRun),
) -> Result<bool> {
    let versions = catalog::versions(write, &skill.name).await?;
    let Some(baseline) = triage::baseline(&versions, version.id) else { return Ok(false) };
    let is_current = last.skills.iter().any(|it| {
        it.name.as_ref() == Some(&skill.name)
            && it.version.as_ref() == Some(&version.version)
            && !matches!(it.change.as_str(), "deleted" | "failed")
    });
    let is_turned_down = |other: &version::Model| {
        other.id > baseline.id
            && matches!(*other.state, VersionState::Rejected | VersionState::Revoked | VersionState::Yanked)
    };
    let is_usual = |reason: &String| {
        reason.starts_with("imported from ")
            || reason.starts_with("its source has changed the files")
            || reason == "every version is reviewed"
    };
    let report = reports::of(write, &skill.name, &catalog::content(write, version).await?).await?;
    let (gains, findings) =
        triage::changes(&skill.name, &skill.owner, Some(&reports::as_baseline(write, baseline).await?), &report);
    Ok(is_current
        && gains.is_empty()
        && findings.is_empty()
        && !report.is_blocked()
        && !was_disturbed(write, upstream, baseline).await?
        && version.review.is_none()
        && version.reasons.iter().all(is_usual)
        && version.uploaded_for.as_ref() == Some(&skill.owner)
        && !versions.iter().any(is_turned_down))
}

async fn consider(registry: &Registry, write: &Write, upstream: i64, seen: &version::Model) -> Result<()> {
    let ((skill, version), row) = (catalog::reread(write, seen).await?, super::find(write, upstream).await?);
    let last = row.last_run.map(|run| run.0).unwrap_or_default();
    if *version.state == VersionState::Held && gains_nothing(write, &skill, &version, (upstream, &last)).await? {
        let label = format!("{}@{}", *version.skill, *version.version);
        match release::approve(registry, write, skill, version::Model { in_queue: false, ..version }).await {
            Err(error) if error.kind == ErrorKind::Conflict => {}
            outcome => {
                outcome?;
                write.audit(UPSTREAM_SYNC, "version.publish", label, "it gains nothing, and has waited");
            }
        }
    }
    Ok(batch_version::ActiveModel { id: Set(seen.id), may_release: Set(false), ..Default::default() }
        .update(write)
        .await
        .map(drop)?)
}

pub(crate) async fn round(registry: &Registry) -> Result<()> {
    let db = registry.db.read();
    for upstream in super::all(db).await? {
        let Some(wait) = upstream.settings.release_after else { continue };
        let ids = batch_version::Entity::find().select_only().column(batch_version::Column::Id);
        let ids = ids
            .filter(batch_version::Column::Upstream.eq(upstream.id))
            .filter(batch_version::Column::MayRelease.eq(true));
        let due = now().saturating_sub(i64::try_from(wait).unwrap_or(i64::MAX).saturating_mul(1000));
        let rows = held()
            .filter(version::Column::Id.in_subquery(ids.into_query()))
            .filter(version::Column::CreatedAt.lte(due));
        for row in rows.all(db).await? {
            // A rescan and the second reviewer have their say first.
            if row.scanned_with.0 == registry.policy.stamp()
                && second_review::Entity::find_by_id(row.id).only(db).await?.is_none()
            {
                transact(&registry.db, async |write| consider(registry, write, upstream.id, &row).await).await?;
            }
        }
    }
    Ok(())
}
