//! What has been said and decided about a version. Its authors and its reviewers read the same.

use registry_protocol::api::{AuditEvent, Scope, VersionState};
use registry_protocol::{SkillName, Version};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect};

use crate::db::tables::{skill, version};
use crate::db::{Only, Text};
use crate::error::{Error, Result};
use crate::ops::access::Viewer;
use crate::ops::{audit, catalog};
use crate::registry::Registry;
use crate::time::{DAY, now};

const MOST_TWINS: u64 = 20;

#[derive(Default)]
pub(crate) struct History {
    /// Why it was held, or listed for review.
    pub(crate) reasons: Vec<String>,
    /// Every decision and appeal, oldest first.
    pub(crate) events: Vec<AuditEvent>,
}

/// Empty for a viewer who is neither an owner nor a reviewer.
pub(crate) async fn of(registry: &Registry, viewer: &Viewer, name: &SkillName, number: &Version) -> Result<History> {
    let (skill, version) = catalog::find(registry, viewer, name, number).await?;
    if !viewer.investigates(&skill) {
        return Ok(History::default());
    }
    let actions = ["version.reject", "version.appeal", "version.approve", "version.acknowledge"];
    let events = audit::about(registry.db.read(), format!("{name}@{number}"), &actions, 0).await?;
    Ok(History { reasons: version.reasons.0, events })
}

/// A version for a reviewer. For a day after a decision has taken one out of their sight, they are told that decision.
pub(crate) async fn find(
    registry: &Registry,
    viewer: &Viewer,
    name: &SkillName,
    number: &Version,
) -> Result<(skill::Model, version::Model)> {
    viewer.actor()?.require_on(Scope::Review, name)?;
    let missing = match catalog::find(registry, viewer, name, number).await {
        Err(error) if error.kind.is_not_found() => error,
        found => return found,
    };
    let row = version::Entity::find().filter(version::Column::Skill.eq(name.as_str()));
    let row = row.filter(version::Column::Version.eq(number.to_string())).only(registry.db.read()).await?;
    let decided = row.and_then(|row| Some((row.state.0, row.review?.0)));
    let Some((state, review)) = decided.filter(|(_, review)| now() - review.decided_at < DAY) else {
        return Err(missing);
    };
    Err(Error::conflict(format!("{name}@{number} is {state}; {} decided: {}", review.reviewer, review.reason))
        .hint("it is private, so reviewers can read it only while it waits for them"))
}

/// The rejected versions that have this one's files. Those that the viewer may not read are not named.
pub(crate) async fn rejected_twins(
    registry: &Registry,
    viewer: &Viewer,
    version: &version::Model,
) -> Result<Vec<String>> {
    let db = registry.db.read();
    let twins = version::Entity::find()
        .filter(version::Column::ContentDigest.eq(Text(*version.content_digest)))
        .filter(version::Column::State.eq(Text(VersionState::Rejected)))
        .filter(version::Column::Id.ne(version.id));
    let mut warnings = Vec::new();
    for row in twins.order_by_asc(version::Column::Id).limit(MOST_TWINS).all(db).await? {
        warnings.push(if viewer.skill(db, &row.skill).await.is_ok() {
            let decision = row.review.map(|review| format!(" ({}: {})", review.reviewer, review.reason));
            format!("same files as the rejected {}@{}{}", *row.skill, *row.version, decision.unwrap_or_default())
        } else {
            "same files as the rejected version of a private skill".to_owned()
        });
    }
    Ok(warnings)
}
