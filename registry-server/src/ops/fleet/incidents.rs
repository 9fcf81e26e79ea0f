//! Who had a revoked version, and who has confirmed that it is gone.

use std::collections::{BTreeMap, BTreeSet};

use registry_protocol::api::{Evidence, Exposure, Incident, Page, VersionState};
use registry_protocol::{Event, Handle, Leaf, SkillName, Version};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};

use super::{IS_VERSION, Sql, listed};
use crate::db::tables::{incident, leaf, version};
use crate::db::{Json, Only, Text};
use crate::error::{Error, Result};
use crate::ops::access::Viewer;
use crate::ops::log::proofs;
use crate::ops::{catalog, input};
use crate::registry::Registry;
use crate::time::now;

/// How finely the time before a revocation is drawn. After it, each second counts.
const STEPS_BEFORE: i64 = 40;

/// Selects the items that are this version.
pub(super) fn items_of(version: i64) -> String {
    format!("SELECT i.id FROM versions v JOIN fleet_items i ON {IS_VERSION} WHERE v.id = {version}")
}

/// Every time that a machine had one of the items. `ended` is null for one that has not.
fn spells(items: &str) -> String {
    format!(
        "SELECT machine, since, CAST(NULL AS BIGINT) AS ended, granted FROM holdings WHERE item IN ({items}) \
         UNION ALL SELECT machine, since, ended, granted FROM past_holdings WHERE item IN ({items})"
    )
}

/// Revoked versions, newest first, each with only its `exposed` count.
pub(crate) async fn list(
    registry: &Registry,
    viewer: &Viewer,
    cursor: &Option<String>,
    size: usize,
) -> Result<Page<Incident>> {
    let (sql, offset) = (Sql::of(registry, viewer)?, input::cursor(cursor)?.unwrap_or(0));
    let select = format!(
        "SELECT v.skill, v.version, v.revoked_at, (SELECT count(DISTINCT h.machine) FROM holdings h \
            WHERE h.item IN (SELECT i.id FROM fleet_items i WHERE {IS_VERSION}) AND {}) \
         FROM (SELECT v.id, v.skill, v.version, v.content_digest, n.revoked_at FROM incidents n JOIN versions v ON v.id = n.id \
            WHERE {} ORDER BY n.revoked_at DESC, v.id LIMIT {} OFFSET {offset}) v ORDER BY v.revoked_at DESC, v.id",
        sql.holders(),
        sql.may_read("v.skill"),
        size + 1
    );
    let describe = |(name, version, revoked_at, exposed): (String, String, i64, i64)| {
        let mut incident = Incident::default();
        (incident.name, incident.version, incident.revoked_at, incident.exposed) =
            (name, version, revoked_at, exposed as u64);
        incident
    };
    Ok(super::page(sql.rows(registry.db.read(), &select).await?.into_iter().map(describe).collect(), offset, size))
}

async fn find(registry: &Registry, viewer: &Viewer, name: &SkillName, number: &Version) -> Result<version::Model> {
    let (_, version) = catalog::find(registry, viewer, name, number).await?;
    if *version.state != VersionState::Revoked {
        return Err(Error::not_found(format!("{name}@{number} is not revoked"))
            .hint(format!("`registry fleet list --skill {name}@{number}` shows who has it"))
            .on_a_page("the Fleet page shows who has it"));
    }
    Ok(version)
}

/// With `size` of its machines, from `offset` on.
pub(crate) async fn show(
    registry: &Registry,
    viewer: &Viewer,
    (name, number): (&SkillName, &Version),
    (offset, size): (u32, usize),
) -> Result<Incident> {
    let (db, sql) = (registry.db.read(), Sql::of(registry, viewer)?);
    let version = find(registry, viewer, name, number).await?;
    let row = incident::Entity::find_by_id(version.id).only(db).await?;
    let mut incident = Incident::default();
    (incident.name, incident.version, incident.content_digest) =
        (name.to_string(), number.to_string(), Some(*version.content_digest));
    incident.reason = version.withdrawal.as_ref().map(|it| it.reason.clone());
    incident.revoked_at =
        version.withdrawal.as_ref().map(|it| it.at).or(row.as_ref().map(|it| it.revoked_at)).unwrap_or_else(now);
    incident.forgotten = row.filter(|_| sql.machines.is_none()).map_or(0, |row| row.forgotten as u64);

    let (revoked_at, machines) = (incident.revoked_at, sql.machines());
    let spells = spells(&listed(sql.rows::<i64>(db, &items_of(version.id)).await?));
    let exposures = format!(
        "FROM (SELECT machine, min(since) AS since, CASE WHEN count(ended) = count(*) THEN max(ended) END AS ended \
         FROM ({spells}) spells GROUP BY machine) e JOIN machines m ON m.id = e.machine WHERE {machines}"
    );
    let totals = format!(
        "SELECT count(*), count(DISTINCT m.account), count(*) - count(e.ended), \
         count(CASE WHEN e.ended IS NULL AND m.last_seen < {revoked_at} THEN 1 END), min(e.since) {exposures}"
    );
    let totals: (i64, i64, i64, i64, Option<i64>) = sql.rows(db, &totals).await?.pop().unwrap_or_default();
    [incident.machines, incident.users, incident.exposed, incident.unseen] =
        [totals.0, totals.1, totals.2, totals.3].map(|it| it as u64);

    let step = ((revoked_at - totals.4.unwrap_or(revoked_at)) / STEPS_BEFORE).max(1000);
    let changes = format!(
        "WITH e AS (SELECT e.since, e.ended {exposures}) SELECT max(at), CAST(sum(change) AS BIGINT) FROM \
         (SELECT since AS at, 1 AS change FROM e UNION ALL SELECT ended, -1 FROM e WHERE ended IS NOT NULL) changes \
         GROUP BY CASE WHEN at < {revoked_at} THEN (at - {revoked_at}) / {step} - 1 ELSE (at - {revoked_at}) / 1000 END ORDER BY 1"
    );
    let mut exposed = 0;
    for (at, change) in sql.rows::<(i64, i64)>(db, &changes).await? {
        exposed += change;
        incident.timeline.push((at, exposed.max(0) as u64));
    }

    let mut granted = BTreeMap::<i64, BTreeSet<String>>::new();
    let grants =
        format!("SELECT DISTINCT h.machine, h.granted FROM ({spells}) h WHERE h.granted <> '[]' AND {}", sql.holders());
    for (machine, Json(list)) in sql.rows::<(i64, Json<Vec<String>>)>(db, &grants).await? {
        granted.entry(machine).or_default().extend(list);
    }
    for what in granted.values().flatten() {
        *incident.granted.entry(what.clone()).or_default() += 1;
    }
    let rows = format!(
        "SELECT m.id, m.machine, m.account, m.label, e.since, e.ended, m.last_seen {exposures} \
         ORDER BY e.ended IS NOT NULL, e.ended DESC, m.account, m.id LIMIT {size} OFFSET {offset}"
    );
    type Row = (i64, String, Text<Handle>, String, i64, Option<i64>, i64);
    for (id, machine, Text(user), label, from, until, last_seen) in sql.rows::<Row>(db, &rows).await? {
        let granted = Vec::from_iter(granted.remove(&id).unwrap_or_default());
        incident.exposures.push(Exposure { machine, user, label, from, until, last_seen, granted });
    }
    Ok(incident)
}

pub(crate) async fn evidence(
    registry: &Registry,
    viewer: &Viewer,
    name: &SkillName,
    number: &Version,
) -> Result<Evidence> {
    let incident = show(registry, viewer, (name, number), (0, i32::MAX as usize)).await?;
    let revokes_it = |row: &leaf::Model| {
        let event = row.body.as_deref().and_then(|body| Leaf::parse(body).ok()).map(|leaf| leaf.event);
        matches!(event, Some(Event::Revoke { version, .. }) if version == *number)
    };
    let leaves = leaf::Entity::find().filter(leaf::Column::Skill.eq(name.as_str())).all(registry.db.read()).await?;
    let indexes: Vec<_> = leaves.into_iter().filter(revokes_it).map(|row| row.position).collect();
    let proofs::Shown { view: log, inclusions, .. } = proofs::view(registry, &Default::default(), &indexes).await?;
    Ok(Evidence {
        format: 1,
        exported_by: viewer.actor()?.handle.clone(),
        incident,
        log,
        revocation: inclusions.into_values().collect(),
    })
}
