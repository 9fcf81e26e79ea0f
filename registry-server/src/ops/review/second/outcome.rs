//! What becomes of a version once the second reviewer has answered, or has failed to.

use registry_protocol::Severity;
use registry_protocol::api::VersionState;
use sea_orm::{ActiveModelTrait, EntityTrait, IntoActiveModel, Set};

use crate::db::tables::{account, second_review, skill, version};
use crate::db::{Only, Write};
use crate::error::{ErrorKind, Result};
use crate::ops::access::Viewer;
use crate::ops::audit;
use crate::ops::catalog::{self, reports};
use crate::ops::memory::traces::Traces;
use crate::ops::publish::release;
use crate::ops::publish::triage::{self, AWAITS_SECOND_REVIEW};
use crate::ops::review::campaigns;
use crate::registry::Registry;
use crate::settings::Hold;
use crate::text::one_line;
use crate::time::now;

const LONGEST_PAUSE: i64 = 60_000;
/// About ten minutes. A private version then joins the queue, where people can read it and decide for themselves.
const PRIVATE_ATTEMPTS: i64 = 15;

pub(super) fn is_undecided(version: &version::Model) -> bool {
    *version.state == VersionState::Held && version.review.is_none()
}

pub(super) async fn unanswered(
    registry: &Registry,
    write: &Write,
    row: second_review::Model,
    seen: &version::Model,
) -> Result<()> {
    let (_, version) = catalog::reread(write, seen).await?;
    if is_undecided(&version) && (row.attempts >= PRIVATE_ATTEMPTS || !registry.settings.second_review.is_on()) {
        version::ActiveModel { in_queue: Set(true), ..version.into() }.update(write).await?;
    }
    let (attempts, pause) = (Set(row.attempts + 1), (1000_i64 << row.attempts.min(10)).min(LONGEST_PAUSE));
    Ok(second_review::ActiveModel { attempts, due_at: Set(now() + pause), ..row.into() }
        .update(write)
        .await
        .map(drop)?)
}

/// What has happened while it waited, and is for a person to judge.
async fn obstacle(
    registry: &Registry,
    write: &Write,
    skill: &skill::Model,
    version: &version::Model,
    traces: &Traces,
) -> Result<Option<String>> {
    let (hold, versions) = (registry.settings.hold, catalog::versions(write, &skill.name).await?);
    let is_turned_down = |other: &&version::Model| match *other.state {
        VersionState::Rejected => other.review.as_ref().is_some_and(|review| review.decided_at >= version.created_at),
        VersionState::Revoked => {
            other.withdrawal.as_ref().is_some_and(|withdrawal| withdrawal.at >= version.created_at)
        }
        _ => false,
    };
    if let Some(other) = versions.iter().find(is_turned_down) {
        return Ok(Some(format!("{} was {} while it waited", *other.version, *other.state)));
    }
    let report = reports::of(write, &skill.name, &catalog::content(write, version).await?).await?;
    let publisher = account::Entity::find_by_id(version.publisher.clone()).only(write).await?;
    let is_same = !hold.applies_to(report.worst())
        && !report.is_blocked()
        && version.scanned_with.0 == registry.policy.stamp()
        && version.uploaded_for.as_ref() == Some(&skill.owner)
        && publisher.is_some_and(|publisher| !publisher.disabled);
    if !is_same {
        return Ok(Some("its owner, its publisher or the rules changed while it waited".to_owned()));
    }
    // The skill whose name it borrows may itself have been waiting.
    let may_borrow = hold != Hold::Never && !skill.listed;
    let other = if may_borrow {
        triage::lookalike(write, &Viewer(None), &skill.name, &skill.owner, traces).await?
    } else {
        None
    };
    Ok(other.map(|other| format!("name is like {other}")))
}

pub(super) async fn answered(
    registry: &Registry,
    write: &Write,
    row: second_review::Model,
    seen: &version::Model,
    objection: Option<String>,
    traces: &Traces,
) -> Result<()> {
    let (skill, mut version) = catalog::reread(write, seen).await?;
    second_review::Entity::delete_by_id(row.id).exec(write).await?;
    if !is_undecided(&version) {
        return Ok(());
    }
    let label = format!("{}@{}", *version.skill, *version.version);
    version.reasons.0.retain(|reason| reason != AWAITS_SECOND_REVIEW);
    let mut may_release = row.release_with.as_ref() == Some(&version.reasons);
    let mut obstacle = match objection {
        Some(objection) => Some(format!("second reviewer: {}", one_line(&objection, 300))),
        None if may_release => obstacle(registry, write, &skill, &version, traces).await?,
        None => None,
    };
    // So may the skill that it copies.
    let recalled = campaigns::recall(write, &skill, &version, traces).await?;
    let likenesses: Vec<_> =
        recalled.reasons(skill.private).into_iter().filter(|reason| !version.reasons.contains(reason)).collect();
    version.urgency = version.urgency.max(if likenesses.is_empty() { 0 } else { Severity::Warn as i64 });
    version.reasons.0.splice(..0, likenesses);
    may_release &= recalled.added_host.is_none() || registry.settings.hold == Hold::Never;

    if may_release && obstacle.is_none() {
        let ready = version::Model { in_queue: !version.reasons.is_empty(), ..version.clone() };
        match release::approve(registry, write, skill, ready).await {
            Err(error) if error.kind == ErrorKind::Conflict => obstacle = Some(one_line(&error.to_string(), 300)),
            outcome => {
                write.audit(audit::SERVER, "version.publish", &label, "the second reviewer has no objection");
                return outcome;
            }
        }
    }
    if let Some(reason) = obstacle {
        write.audit(audit::SERVER, "version.hold", &label, &reason);
        version.reasons.0.insert(0, reason);
        version.urgency = version.urgency.max(Severity::High as i64);
    }
    version.in_queue = true;
    Ok(version.into_active_model().reset_all().update(write).await.map(drop)?)
}
