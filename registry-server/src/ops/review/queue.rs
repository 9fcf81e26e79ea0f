//! What waits for a reviewer, and what is new in it.

use registry_protocol::api::{Case, Queue, QueueItem, QueueQuery, Scope, VersionState};
use registry_protocol::{Finding, Severity, SkillName, Version};
use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, Condition, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait, Select};

use super::history;
use crate::db::Text;
use crate::db::tables::{skill, version};
use crate::error::Result;
use crate::ops::access::Viewer;
use crate::ops::catalog::{self, reports};
use crate::ops::input;
use crate::ops::publish::triage;
use crate::registry::Registry;

const PAGE: usize = 100;

/// A yanked version keeps its place, so that putting it back doesn't get around the review, but is not listed meanwhile.
fn waiting(viewer: &Viewer) -> Result<Select<version::Entity>> {
    viewer.actor()?.require(Scope::Review)?;
    let skills = skill::Entity::find().select_only().column(skill::Column::Name).filter(viewer.named()).into_query();
    let mut waiting = version::Entity::find().filter(version::Column::InQueue.eq(true));
    waiting = waiting.filter(version::Column::State.ne(Text(VersionState::Yanked)));
    if viewer.actor().is_ok_and(|actor| !actor.names.is_empty()) {
        waiting = waiting.filter(version::Column::Skill.in_subquery(skills));
    }
    Ok(waiting)
}

fn item(row: version::Model) -> QueueItem {
    QueueItem {
        name: row.skill.0,
        version: row.version.0,
        state: row.state.0,
        severity: Severity::ALL.get(row.urgency as usize).copied().unwrap_or(Severity::Block),
        publisher: row.publisher.0,
        reasons: row.reasons.0,
        appeal: row.appeal,
        review: row.review.map(|review| review.0),
        in_review: row.in_queue,
        created_at: row.created_at,
    }
}

pub(crate) async fn length(registry: &Registry, viewer: &Viewer) -> Result<u64> {
    let count = waiting(viewer)?.select_only().column_as(version::Column::Id.count(), "count");
    Ok(count.into_tuple::<i64>().all(registry.db.read()).await?.pop().unwrap_or(0) as u64)
}

pub(crate) async fn list(registry: &Registry, viewer: &Viewer, query: &QueueQuery) -> Result<Queue> {
    registry.mode.require_origin()?;
    let (db, all) = (registry.db.read(), waiting(viewer)?);
    let counts =
        all.clone().select_only().column(version::Column::State).column_as(version::Column::Id.count(), "count");
    let counts: Vec<(Text<VersionState>, i64)> = counts.group_by(version::Column::State).into_tuple().all(db).await?;
    let count = |state| counts.iter().find(|(counted, _)| **counted == state).map_or(0, |(_, count)| *count as u64);

    let state = input::filter(&query.state).map(|state| state.parse::<VersionState>()).transpose()?;
    let severity = input::filter(&query.severity).map(|severity| severity.parse::<Severity>()).transpose()?;
    let skipped = input::cursor(&query.cursor)?.unwrap_or(0) as usize;
    let rows = all
        .apply_if(state, |rows, state| rows.filter(version::Column::State.eq(Text(state))))
        .apply_if(severity, |rows, severity| rows.filter(version::Column::Urgency.gte(severity as i64)))
        .apply_if(input::filter(&query.q), |rows, text| {
            let has = |column: version::Column| column.like(input::like("%", &text));
            rows.filter(
                Condition::any()
                    .add(has(version::Column::Skill))
                    .add(has(version::Column::Reasons))
                    .add(has(version::Column::Publisher)),
            )
        })
        .order_by_desc(version::Column::Urgency)
        // Spelled as in its index.
        .order_by_asc(Expr::cust("state = 'published'"))
        .order_by_asc(version::Column::Id);
    let rows = rows.offset(skipped as u64).limit(PAGE as u64 + 1).all(db).await?;
    Ok(Queue {
        next_cursor: (rows.len() > PAGE).then(|| (skipped + PAGE).to_string()),
        items: rows.into_iter().take(PAGE).map(item).collect(),
        held: count(VersionState::Held),
        published: count(VersionState::Published),
        rejected: count(VersionState::Rejected),
    })
}

pub(crate) async fn case(registry: &Registry, viewer: &Viewer, name: &SkillName, number: &Version) -> Result<Case> {
    registry.mode.require_origin()?;
    let db = registry.db.read();
    let (skill, mut version) = history::find(registry, viewer, name, number).await?;
    if version.in_queue {
        let twins = history::rejected_twins(registry, viewer, &version).await?;
        version.reasons.0.splice(..0, twins);
    }
    let report = reports::of(db, name, &catalog::content(db, &version).await?).await?;
    let versions = catalog::versions(db, name).await?;
    let baseline = triage::baseline(&versions, version.id);
    let old = match baseline {
        Some(row) => Some(reports::as_baseline(db, row).await?),
        None => None,
    };
    let (gains, fresh) = triage::changes(name, &skill.owner, old.as_ref(), &report);
    // What holds a version must be in front of its reviewer, even if the baseline has it too.
    let is_held = !version.state.is_released();
    let leads = |finding: &Finding| {
        fresh.contains(finding)
            || finding.severity >= Severity::High
            || (is_held && registry.settings.hold.is_caused_by(finding.severity))
    };
    let (new_findings, other_findings): (Vec<_>, _) = report.findings.iter().cloned().partition(leads);
    let repeated =
        new_findings.iter().filter(|finding| !fresh.contains(finding)).map(|finding| finding.fingerprint).collect();
    Ok(Case {
        item: item(version),
        baseline: baseline.map(|row| row.version.0.clone()),
        gains,
        other_findings,
        repeated,
        new_findings,
        waivers: reports::waivers_in_force(db, name).await?.into_iter().map(|row| row.details.0).collect(),
    })
}
