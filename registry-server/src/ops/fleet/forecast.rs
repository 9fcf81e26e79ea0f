//! What a revocation, a policy or an assignment would change, by the machines' last reports.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use registry_protocol::api::{Fallback, FleetChange, Impact, Swept};
use registry_protocol::{Attribution, Audience, Handle, Report, Selector, SkillName, Version};
use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter};

use super::incidents::items_of;
use super::{IS_VERSION, Sql, listed};
use crate::db::tables::{assignment, member, membership};
use crate::db::{Json, Text};
use crate::error::{Error, Result};
use crate::ops::access::Viewer;
use crate::ops::catalog::installable::Installable;
use crate::ops::catalog::{self, withdraw};
use crate::registry::Registry;

const MOST_NAMED: usize = 100;

/// How many machines have any of these items, and how many users.
async fn holders(db: &impl ConnectionTrait, sql: &Sql, items: &str) -> Result<(u64, u64)> {
    let select = format!(
        "SELECT count(*), count(DISTINCT m.account) FROM machines m \
         WHERE m.id IN (SELECT machine FROM holdings WHERE item IN ({items}))"
    );
    let (machines, users): (i64, i64) = sql.rows(db, &select).await?.pop().unwrap_or_default();
    Ok((machines as u64, users as u64))
}

/// It covers the whole fleet, and so has only counts.
pub(crate) async fn of_revocation(
    registry: &Registry,
    viewer: &Viewer,
    name: &SkillName,
    number: &Version,
) -> Result<Impact> {
    let (db, actor, mut impact) = (registry.db.read(), viewer.actor()?, Impact::default());
    let (skill, version) = catalog::find(registry, viewer, name, number).await?;
    withdraw::require_revoker(actor, name, &skill.owner)?;
    let now = Installable::of(registry, viewer, name).await?;
    if registry.settings.fleet.is_on {
        let twins = now.versions().filter(|row| row.content_digest == version.content_digest).map(|row| row.id);
        let items: Vec<_> = twins.chain([version.id]).map(items_of).collect();
        (impact.machines, impact.users) = Some(holders(db, &Sql::unlimited(), &items.join(" UNION ")).await?).unzip();
    }

    let mut sql = Sql::unlimited();
    let ranges = format!(
        "SELECT selector, count(*) FROM members JOIN assignments ON assignments.collection = members.collection \
         WHERE skill = {} GROUP BY selector ORDER BY selector",
        sql.bind(name.as_str())
    );
    let after = now.without(*version.content_digest);
    for (Text(range), count) in sql.rows::<(Text<Selector>, i64)>(db, &ranges).await? {
        if now.pick(&range).is_ok_and(|row| row.content_digest == version.content_digest) {
            let version = after.pick(&range).ok().map(|row| row.version.0.clone());
            impact.assignments.push(Fallback { range, count: count as u64, version });
        }
    }
    Ok(impact)
}

/// The machines and the users that have any of these versions. The caller is an administrator.
pub(crate) async fn of_sweep(registry: &Registry, hits: &[Swept]) -> Result<Option<(u64, u64)>> {
    if !registry.settings.fleet.is_on {
        return Ok(None);
    }
    let (db, sql) = (registry.db.read(), Sql::unlimited());
    let hit: BTreeSet<_> = hits.iter().map(|hit| (hit.name.to_string(), hit.version.to_string())).collect();
    let all = format!("SELECT i.id, v.skill, v.version FROM fleet_items i JOIN versions v ON {IS_VERSION}");
    let items = sql.rows::<(i64, String, String)>(db, &all).await?.into_iter();
    let items = items.filter_map(|(id, name, version)| hit.contains(&(name, version)).then_some(id));
    holders(db, &sql, &listed(items)).await.map(Some)
}

#[derive(Default)]
struct Changes(BTreeMap<(String, &'static str), FleetChange>);

impl Changes {
    fn add(&mut self, action: &'static str, skill: &str, user: &str, label: &str) {
        let new = || FleetChange { action: action.to_owned(), skill: skill.to_owned(), count: 0, machines: Vec::new() };
        let change = self.0.entry((skill.to_owned(), action)).or_insert_with(new);
        change.count += 1;
        if change.machines.len() < MOST_NAMED {
            change.machines.push(format!("{user}: {label}"));
        }
    }
}

/// None if the registry takes no check-ins. The caller is an administrator.
pub(in crate::ops) async fn of_policy(registry: &Registry, old: &str, new: &str) -> Result<Option<Vec<FleetChange>>> {
    if !registry.settings.fleet.is_on {
        return Ok(None);
    }
    let (db, sql, mut changes) = (registry.db.read(), Sql::unlimited(), Changes::default());
    let [old, new] = [old, new].map(registry_client::TrialPolicy::new);
    let mut hit = Vec::new();
    let releases = "SELECT i.id, i.name, i.version, i.state, c.report, c.attribution FROM fleet_items i \
        JOIN versions v ON v.skill = i.name AND v.version = i.version \
        JOIN contents c ON c.id = v.id WHERE NOT i.unmanaged AND EXISTS (SELECT 1 FROM holdings WHERE item = i.id)";
    type Release = (i64, Text<SkillName>, String, String, Json<Report>, Json<Attribution>);
    for (id, Text(name), version, state, Json(report), Json(attribution)) in sql.rows::<Release>(db, releases).await? {
        let action =
            match (state.as_str(), [&old, &new].map(|policy| policy.denies(&name, &report, attribution.signer()))) {
                ("active" | "modified", [_, true]) => "take out",
                ("pending", [_, true]) => "refuse",
                ("denied", [true, false]) => "put back",
                _ => continue,
            };
        hit.push((id, action, format!("{name}@{version}")));
    }
    for (id, name, state) in
        sql.rows::<(i64, String, String)>(db, "SELECT id, name, state FROM fleet_items WHERE unmanaged").await?
    {
        match state.as_str() {
            "unmanaged" if new.blocks_unmanaged() && !old.blocks_unmanaged() => hit.push((id, "refuse", name)),
            "unsigned" if new.denies_unsigned() => hit.push((id, "take out", name)),
            _ => {}
        }
    }
    let hit: HashMap<_, _> = hit.into_iter().map(|(id, action, skill)| (id, (action, skill))).collect();
    let holders = format!(
        "SELECT h.item, m.account, m.label FROM holdings h JOIN machines m ON m.id = h.machine WHERE h.item IN ({}) \
         ORDER BY m.account, m.label",
        listed(hit.keys().copied())
    );
    for (item, user, label) in sql.rows::<(i64, String, String)>(db, &holders).await? {
        let (action, skill) = hit.get(&item).ok_or_else(|| Error::internal("an item was not asked for"))?;
        changes.add(action, skill, &user, &label);
    }
    Ok(Some(changes.0.into_values().collect()))
}

/// Each audience's collections, and each of those collections' ranges for some skills.
struct Assigned {
    collections: BTreeMap<Audience, BTreeSet<SkillName>>,
    ranges: HashMap<(SkillName, SkillName), Selector>,
}

impl Assigned {
    /// As a machine chooses it: from the narrowest audience, and then the first collection.
    fn range(&self, audiences: &BTreeSet<Audience>, skill: &SkillName) -> Option<&Selector> {
        let mut collections = audiences.iter().rev().filter_map(|audience| self.collections.get(audience)).flatten();
        collections.find_map(|collection| self.ranges.get(&(collection.clone(), skill.clone())))
    }
}

/// What giving a collection to an audience, or taking it back, would do. None if the registry takes no check-ins.
pub(in crate::ops) async fn of_assignment(
    registry: &Registry,
    viewer: &Viewer,
    (collection, audience): (&SkillName, &Audience),
    is_given: bool,
    policy: &str,
) -> Result<Option<Vec<FleetChange>>> {
    if !registry.settings.fleet.is_on {
        return Ok(None);
    }
    let (db, mut sql) = (registry.db.read(), Sql::of(registry, viewer)?);
    let members = member::Entity::find().filter(member::Column::Collection.eq(collection.as_str())).all(db).await?;
    let skills = Installable::named(registry, viewer, &Vec::from_iter(members.iter().map(|row| &*row.skill))).await?;
    let ranges = member::Entity::find().filter(member::Column::Skill.is_in(members.into_iter().map(|row| row.skill)));
    let ranges = ranges.all(db).await?.into_iter().map(|row| ((row.collection.0, row.skill.0), row.selector.0));
    let mut before = Assigned { collections: BTreeMap::new(), ranges: ranges.collect() };
    for row in assignment::Entity::find().all(db).await? {
        before.collections.entry(row.audience.0).or_default().insert(row.collection.0);
    }
    let mut after = Assigned { collections: before.collections.clone(), ranges: before.ranges.clone() };
    let changed = after.collections.entry(audience.clone()).or_default();
    _ = if is_given { changed.insert(collection.clone()) } else { changed.remove(collection) };

    let mut teams = HashMap::<Handle, Vec<Handle>>::new();
    for row in membership::Entity::find().all(db).await? {
        teams.entry(row.member.0).or_default().push(row.team.0);
    }
    let select = format!(
        "SELECT m.id, m.account, m.label, a.role FROM machines m JOIN accounts a ON a.handle = m.account \
         WHERE m.managed AND {} ORDER BY m.account, m.label",
        sql.machines()
    );
    let mut machines = Vec::new();
    for (id, Text(user), label, role) in sql.rows::<(i64, Text<Handle>, String, String)>(db, &select).await? {
        let own = teams.get(&user).into_iter().flatten().cloned().map(Audience::Team);
        let audiences: BTreeSet<_> = own.chain([Audience::Everyone, Audience::User(user.clone())]).collect();
        if audiences.contains(audience) {
            machines.push((id, user, label, role == "admin", audiences));
        }
    }

    let (mut changes, policy) = (Changes::default(), registry_client::TrialPolicy::new(policy));
    for installable in &skills {
        let (name, owner) = (&*installable.skill.name, &*installable.skill.owner);
        sql = Sql::unlimited();
        let bound = sql.bind(name.as_str());
        let held = format!(
            "SELECT h.machine, i.version, h.assigned, i.unmanaged FROM fleet_items i JOIN holdings h ON h.item = i.id \
             WHERE i.name = {bound} AND i.on_disk AND (h.assigned OR h.projects = '[]') ORDER BY NOT i.unmanaged, h.assigned"
        );
        let held = sql.rows::<(i64, Option<String>, bool, bool)>(db, &held).await?.into_iter();
        let held: HashMap<_, _> =
            held.map(|(machine, version, assigned, unmanaged)| (machine, (version, assigned, unmanaged))).collect();
        let reports = format!(
            "SELECT v.version, c.report, c.attribution FROM versions v JOIN contents c ON c.id = v.id WHERE v.skill = {bound}"
        );
        let reports = sql.rows::<(String, Json<Report>, Json<Attribution>)>(db, &reports).await?.into_iter();
        let denied: BTreeSet<_> =
            reports.filter(|it| policy.denies(name, &it.1, it.2.signer())).map(|it| it.0).collect();
        for (id, user, label, is_admin, audiences) in &machines {
            let (old, new) = (before.range(audiences, name), after.range(audiences, name));
            let may_read = !installable.skill.private
                || *is_admin
                || user == owner
                || audiences.contains(&Audience::Team(owner.clone()));
            if old == new || !may_read {
                continue;
            }
            let version = new.and_then(|range| installable.pick(range).ok()).map(|row| row.version.to_string());
            let (action, version) = match (held.get(id), &version) {
                (Some((Some(has), true, _)), None) if new.is_none() => ("remove", has),
                (Some((Some(has), false, false)), None) if new.is_none() => ("leave the user's own", has),
                (Some((has, _, false)), Some(version)) if has.as_ref() == Some(version) => continue,
                (_, Some(version)) if denied.contains(version) => ("refuse", version),
                (Some((_, _, true)), Some(version)) => ("find a hand copy in the way of", version),
                (Some(_), Some(version)) => ("change", version),
                (None, Some(version)) => ("install", version),
                _ => continue,
            };
            changes.add(action, &format!("{name}@{version}"), user.as_str(), label);
        }
    }
    Ok(Some(changes.0.into_values().collect()))
}
