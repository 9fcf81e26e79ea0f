//! Lists machines, and forgets them.

use std::collections::HashMap;

use registry_protocol::api::{FleetQuery, Machine, MachineReport, Page, ReportedSkill};
use registry_protocol::{ContentDigest, Handle, Version};
use sea_orm::{ConnectionTrait, EntityTrait};

use super::{Sql, check_in, is_revoked, listed, upkeep};
use crate::db::tables::machine;
use crate::db::{Json, Only, Text, transact_fleet};
use crate::error::{Error, Result};
use crate::ops::access::Viewer;
use crate::ops::input;
use crate::registry::Registry;
use crate::text::one_line;
use crate::time::now;

#[derive(Default)]
pub(crate) struct Totals {
    pub(crate) machines: u64,
    /// Last seen with a revoked skill on disk.
    pub(crate) exposed: u64,
    pub(crate) stale: u64,
    pub(crate) unhooked: u64,
}

fn holds(items: &str, sql: &Sql) -> String {
    let items = format!("SELECT i.id FROM fleet_items i WHERE {items} AND {}", sql.items);
    format!("m.id IN (SELECT h.machine FROM holdings h WHERE h.item IN ({items}))")
}

const IS_UNHOOKED: &str = "m.hooks = '[]'";

fn given(text: &Option<String>) -> Option<String> {
    text.as_deref().map(|text| one_line(text, 200)).filter(|text| !text.is_empty())
}

fn conditions(sql: &mut Sql, query: &FleetQuery) -> Result<String> {
    let mut all = vec![sql.machines().to_owned()];
    let state = input::filter(&query.state).map(|state| format!("i.state = {}", sql.bind(state)));
    let skill = given(&query.skill).map(|skill| match (skill.parse::<ContentDigest>(), skill.rsplit_once('@')) {
        (Ok(digest), _) => format!("i.digest = {}", sql.bind(digest.to_string())),
        (_, Some((name, version))) if version.parse::<Version>().is_ok() => {
            let (name, version) = (sql.bind(name), sql.bind(version));
            let files = format!(
                "SELECT v.content_digest FROM versions v WHERE v.skill = {name} AND v.version = {version} AND {}",
                sql.may_read("v.skill")
            );
            format!("((i.name = {name} AND i.version = {version}) OR (i.unmanaged AND i.digest IN ({files})))")
        }
        _ => format!("i.name = {}", sql.bind(&skill)),
    });
    if given(&query.skill).is_some_and(|skill| {
        skill.split_once('@').is_some_and(|(name, version)| {
            name.parse::<registry_protocol::SkillName>().is_ok() && version.parse::<Version>().is_err()
        })
    }) {
        return Err(Error::invalid("after `@` comes one exact version")
            .hint("write it as pdf-tools@1.3.0, or give the name alone"));
    }
    if skill.is_some() || state.is_some() {
        let (skill, state) = (skill.as_deref().unwrap_or("TRUE"), state.as_deref().unwrap_or("i.on_disk"));
        let revoked = if query.revoked { is_revoked() } else { "TRUE".to_owned() };
        all.push(holds(&format!("{skill} AND {state} AND {revoked}"), sql));
    } else if query.revoked {
        all.push(holds(&is_revoked(), sql));
    }
    if let Some(text) = given(&query.stale) {
        let age = humantime::parse_duration(&text)
            .map_err(|_| Error::invalid(format!("`{text}` is not a duration")).hint("write it as 36h or 7d"))?;
        all.push(format!(
            "m.last_seen < {}",
            sql.bind(now().saturating_sub(age.as_millis().try_into().unwrap_or(i64::MAX)))
        ));
    }
    if query.unhooked {
        all.push(IS_UNHOOKED.to_owned());
    }
    all.extend(input::filter(&query.user).map(|user| format!("m.account = {}", sql.bind(user))));
    if let Some(text) = given(&query.q) {
        all.push(format!("(m.machine = {} OR {})", sql.bind(&text), sql.contains("m.label", &text)));
    }
    Ok(all.join(" AND "))
}

/// By user, and then by label.
pub(crate) async fn list(
    registry: &Registry,
    viewer: &Viewer,
    query: &FleetQuery,
    size: usize,
) -> Result<Page<Machine>> {
    let (db, limits) = (registry.db.read(), Sql::of(registry, viewer)?);
    let (mut sql, offset) = (limits.clone(), input::cursor(&query.cursor)?.unwrap_or(0));
    let conditions = conditions(&mut sql, query)?;
    let select = format!(
        "SELECT m.* FROM machines m WHERE {conditions} ORDER BY m.account, m.label, m.id LIMIT {} OFFSET {offset}",
        size + 1
    );
    let rows = machine::Entity::find().from_raw_sql(sql.statement(db, &select)).all(db).await?;
    let Page { items: rows, next_cursor } = super::page(rows, offset, size);

    let ids = listed(rows.iter().map(|row| row.id));
    type Item = (i64, String, Option<Text<Version>>, Option<Text<ContentDigest>>, String, i64);
    let items = format!(
        "SELECT i.id, i.name, i.version, i.digest, i.state, CAST(CASE WHEN {} THEN 1 ELSE 0 END AS BIGINT) FROM fleet_items i \
         WHERE i.id IN (SELECT item FROM holdings WHERE machine IN ({ids})) AND {}",
        is_revoked(),
        limits.items
    );
    let items: HashMap<_, _> = limits.rows::<Item>(db, &items).await?.into_iter().map(|item| (item.0, item)).collect();
    let mut machines: Vec<_> = rows.iter().map(described).collect();
    let places: HashMap<_, _> = rows.iter().enumerate().map(|(place, row)| (row.id, place)).collect();
    let holdings = format!("SELECT machine, item, assigned, projects, granted FROM holdings WHERE machine IN ({ids})");
    type Holding = (i64, i64, bool, Json<Vec<String>>, Json<Vec<String>>);
    for (machine, item, assigned, Json(projects), Json(granted)) in
        Sql::unlimited().rows::<Holding>(db, &holdings).await?
    {
        let Some((_, name, version, digest, state, is_revoked)) = items.get(&item).cloned() else { continue };
        let (machine, mut skill) = (&mut machines[places[&machine]], ReportedSkill::default());
        if is_revoked == 1 {
            machine
                .revoked
                .push(version.as_ref().map_or_else(|| name.clone(), |version| format!("{name}@{}", **version)));
        }
        (skill.name, skill.version, skill.content_digest) = (name, version.map(|it| it.0), digest.map(|it| it.0));
        (skill.state, skill.assigned, skill.projects, skill.granted) = (state, assigned, projects, granted);
        machine.report.skills.push(skill);
    }
    for machine in &mut machines {
        machine.report.skills.sort_by(|a, b| (&a.name, &a.version).cmp(&(&b.name, &b.version)));
        machine.revoked.sort();
    }
    Ok(Page { items: machines, next_cursor })
}

fn described(row: &machine::Model) -> Machine {
    let mut report = MachineReport::default();
    (report.label, report.client, report.hooks) = (row.label.clone(), row.client.clone(), row.hooks.0.clone());
    (report.managed, report.left_out) = (row.managed, row.left_out as u32);
    let mut machine = Machine::new(row.machine.clone(), row.account.0.clone(), report);
    (machine.first_seen, machine.last_seen) = (row.first_seen, row.last_seen);
    (machine.log_size, machine.revision) = (row.log_size as u64, row.revision as u64);
    machine
}

fn no_such_machine() -> Error {
    Error::not_found("there is no such machine")
        .hint("`registry fleet list` shows the ids")
        .on_a_page("it may have been forgotten")
}

pub(crate) async fn one(registry: &Registry, viewer: &Viewer, user: &Handle, id: &str) -> Result<Machine> {
    let mut query = FleetQuery::default();
    (query.user, query.q) = (Some(user.to_string()), Some(id.to_owned()));
    list(registry, viewer, &query, 50).await?.items.into_iter().find(|it| it.machine == id).ok_or_else(no_such_machine)
}

async fn count(db: &impl ConnectionTrait, registry: &Registry, sql: &Sql) -> Result<Totals> {
    let stale = format!("m.last_seen < {}", now() - registry.settings.fleet.fleet_stale_after.as_millis() as i64);
    let counts = [holds(&is_revoked(), sql), stale, IS_UNHOOKED.to_owned()]
        .map(|it| format!("count(CASE WHEN {it} THEN 1 END)"));
    let select = format!("SELECT count(*), {} FROM machines m WHERE {}", counts.join(", "), sql.machines());
    let (machines, exposed, stale, unhooked): (i64, i64, i64, i64) =
        sql.rows(db, &select).await?.pop().unwrap_or_default();
    Ok(Totals { machines: machines as u64, exposed: exposed as u64, stale: stale as u64, unhooked: unhooked as u64 })
}

pub(crate) async fn totals(registry: &Registry, viewer: &Viewer) -> Result<Totals> {
    count(registry.db.read(), registry, &Sql::of(registry, viewer)?).await
}

/// For the metrics.
pub(crate) async fn all_totals(registry: &Registry) -> Result<Totals> {
    count(registry.db.read(), registry, &Sql::unlimited()).await
}

/// Deletes all that a machine has reported. Its user may, and an administrator.
pub(crate) async fn forget(registry: &Registry, viewer: &Viewer, user: &Handle, machine: &str) -> Result<()> {
    let actor = viewer.actor()?;
    super::require_on(registry)?;
    actor.require_full()?;
    if *user != actor.handle && !actor.is_admin() {
        return Err(Error::forbidden("only its user or an administrator can delete a machine's record"));
    }
    let id = check_in::machine_id(user, machine);
    transact_fleet(&registry.db, async |write| {
        let row = machine::Entity::find_by_id(id).only(write).await?.filter(|row| *row.account == *user);
        let label = row.ok_or_else(no_such_machine)?.label;
        let exposed = upkeep::delete(write, &[id]).await?;
        let remark = if exposed > 0 { ", which had a revoked skill" } else { "" };
        write.audit(&actor.handle, "machine.forget", user, format!("{machine}: {label}{remark}"));
        Ok::<_, Error>(())
    })
    .await?;
    registry.polls.reported.invalidate(&id);
    Ok(())
}
