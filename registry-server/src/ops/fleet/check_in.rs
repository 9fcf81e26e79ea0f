//! Takes machines' check-ins. None of it takes the registry's write lock, ends a cached reply or enters the log.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::PoisonError;

use registry_protocol::api::{CheckIn, MachineReport, ReportedSkill};
use registry_protocol::{Handle, Hash, SkillName};
use sea_orm::sea_query::OnConflict;
use sea_orm::{
    ActiveModelTrait, ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, PaginatorTrait, QueryFilter,
};

use crate::db::tables::{fleet_item, holding, machine, past_holding};
use crate::db::{Json, Only, Text, Write, transact_fleet};
use crate::error::{Error, Result};
use crate::ops::access::Actor;
use crate::polls::{Sighting, Waiting};
use crate::registry::Registry;
use crate::text::one_line;
use crate::time::now;

const MOST_FOR_ONE_USER: u64 = 1000;
const LONGEST_TEXT: usize = 200;
const MOST_IN_A_LIST: usize = 100;
const REPORTS_AT_ONCE: usize = 20;
const MOST_WAITING: usize = 100;
const ROWS_AT_ONCE: usize = 500;
/// Sightings are saved every two seconds: this many, or a sixtieth of them.
const SIGHTINGS_AT_ONCE: usize = 200;

/// 63 bits of a hash, so that replicas agree on an id with nothing between them.
fn id_of(parts: impl serde::Serialize) -> i64 {
    let hash = Hash::of(serde_json::json!(parts).to_string());
    hash.as_bytes()[..8].iter().fold(0, |id, byte| id << 8 | i64::from(*byte)) & i64::MAX
}

pub(super) fn machine_id(user: &Handle, machine: &str) -> i64 {
    id_of((user, machine))
}

fn number(value: u64) -> i64 {
    i64::try_from(value).unwrap_or(i64::MAX)
}

/// Notes that a machine is still there. False if its report is not the stored one.
pub(in crate::ops) async fn note(registry: &Registry, actor: &Actor, check_in: &CheckIn) -> Result<bool> {
    let (id, claimed) = (machine_id(&actor.handle, &check_in.machine), id_of((&actor.handle, &check_in.digest)));
    if registry.polls.reported.get(&id) != Some(claimed) {
        let row = machine::Entity::find_by_id(id).only(registry.db.read()).await?;
        if row.is_none_or(|row| id_of((&*row.account, &row.digest)) != claimed) {
            return Ok(false);
        }
        registry.polls.reported.insert(id, claimed);
    }
    let sighting = Sighting { at: now(), log_size: number(check_in.log_size), revision: number(check_in.revision) };
    let mut sightings = registry.polls.sightings.lock().unwrap_or_else(PoisonError::into_inner);
    if sightings.by_machine.insert(id, sighting).is_none() {
        sightings.order.push_back(id);
    }
    Ok(true)
}

pub(crate) async fn save_sightings(registry: &Registry) -> Result<()> {
    let rows: Vec<_> = {
        let sightings = &mut *registry.polls.sightings.lock().unwrap_or_else(PoisonError::into_inner);
        let count = sightings.order.len().min(SIGHTINGS_AT_ONCE.max(sightings.order.len() / 60));
        let due = sightings.order.drain(..count).filter_map(|id| Some((id, sightings.by_machine.remove(&id)?)));
        due.map(|(id, Sighting { at, log_size, revision })| format!("({id}, {at}, {log_size}, {revision})")).collect()
    };
    for rows in rows.chunks(ROWS_AT_ONCE) {
        let update = format!(
            "UPDATE machines SET last_seen = seen.column2, log_size = seen.column3, revision = seen.column4 \
             FROM (VALUES {}) AS seen WHERE machines.id = seen.column1 AND last_seen < seen.column2",
            rows.join(", ")
        );
        transact_fleet(&registry.db, async |write| write.execute_unprepared(&update).await).await?;
    }
    Ok(())
}

fn clean(text: &mut String) -> Result<()> {
    if text.chars().count() > LONGEST_TEXT {
        return Err(Error::invalid(format!("a text in the report is longer than {LONGEST_TEXT} characters")));
    }
    *text = one_line(text, LONGEST_TEXT);
    Ok(())
}

fn clean_list(list: &mut [String]) -> Result<()> {
    if list.len() > MOST_IN_A_LIST {
        return Err(Error::invalid(format!("a list in the report has more than {MOST_IN_A_LIST} entries")));
    }
    list.iter_mut().try_for_each(clean)
}

fn is_unmanaged(skill: &ReportedSkill) -> bool {
    matches!(skill.state.as_str(), "unmanaged" | "unsigned")
        || skill.name.parse::<SkillName>().is_err()
        || (skill.version.is_none() && skill.is_on_disk())
}

fn check(check_in: &mut CheckIn) -> Result<()> {
    if check_in.version != 1 {
        let cause = format!("the report has format version {}, and this registry reads version 1", check_in.version);
        return Err(Error::invalid(cause).hint("ask its operator to upgrade it"));
    }
    if check_in.machine.len() != 32 || !check_in.machine.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Err(Error::invalid("a machine's id has 32 hex digits"));
    }
    let report = check_in.report.as_mut().ok_or_else(|| Error::invalid("the check-in has no `report`"))?;
    if report.skills.len() > ReportedSkill::MOST {
        return Err(Error::invalid(format!("a report may have at most {} skills", ReportedSkill::MOST)));
    }
    [&mut check_in.digest, &mut report.label, &mut report.client].into_iter().try_for_each(clean)?;
    clean_list(&mut report.hooks)?;
    for ReportedSkill { name, version, state, projects, granted, .. } in &mut report.skills {
        [name, state, &mut version.as_ref().map(ToString::to_string).unwrap_or_default()]
            .into_iter()
            .try_for_each(clean)?;
        clean_list(projects).and_then(|()| clean_list(granted))?;
    }
    Ok(())
}

/// Stores a report, durably. One that `was_carried` counts from when it was made, and not from now.
pub(crate) async fn report(registry: &Registry, actor: &Actor, mut check_in: CheckIn, was_carried: bool) -> Result<()> {
    super::require_on(registry)?;
    check(&mut check_in)?;
    let seen_at = if was_carried { check_in.made_at.clamp(0, now()) } else { now() };
    if seen_at < super::upkeep::oldest_kept(registry) {
        return Err(Error::invalid("the report is older than this registry keeps any").hint("make a new one"));
    }
    let (saved, mut outcome) = tokio::sync::oneshot::channel();
    let queue = || registry.polls.reports.lock().unwrap_or_else(PoisonError::into_inner);
    // Reports that wait must leave room for the polls, which carry revocations.
    if queue().len() >= MOST_WAITING {
        return Err(Error::busy());
    }
    queue().push_back(Waiting { user: actor.handle.clone(), check_in, seen_at, was_carried, saved });

    // After a revocation every machine reports at once. Whoever has the turn saves the others' reports too.
    loop {
        let _turn = tokio::select! {
            biased;
            outcome = &mut outcome => return outcome.unwrap_or_else(|_| Err(Error::busy())),
            turn = registry.polls.saving.lock() => turn,
        };
        let batch: Vec<_> = std::iter::from_fn(|| queue().pop_front()).take(REPORTS_AT_ONCE).collect();
        let results = transact_fleet(&registry.db, async |write| {
            let mut results = Vec::new();
            for waiting in &batch {
                results.push(store(write, waiting).await?);
            }
            Ok::<_, Error>(results)
        });
        let results = results.await?;
        for (waiting, refusal) in batch.into_iter().zip(results) {
            if refusal.is_none() {
                let Waiting { user, check_in, .. } = &waiting;
                registry.polls.reported.insert(machine_id(user, &check_in.machine), id_of((user, &check_in.digest)));
            }
            drop(waiting.saved.send(refusal.map_or(Ok(()), Err)));
        }
    }
}

/// Gives the reason if the report is refused.
async fn store(write: &Write, Waiting { user, check_in, seen_at, was_carried, .. }: &Waiting) -> Result<Option<Error>> {
    let (id, Some(report)) = (machine_id(user, &check_in.machine), &check_in.report) else { return Ok(None) };
    let old = machine::Entity::find_by_id(id).only(write).await?;
    let refusal = match &old {
        Some(old) if *old.account != *user => Some(Error::forbidden("that machine is another user's")),
        Some(old) if *was_carried && old.last_seen > *seen_at => Some(
            Error::conflict("that machine has been seen since this report was made").hint("nothing needs to be done"),
        ),
        Some(_) => None,
        None => {
            let count = machine::Entity::find().filter(machine::Column::Account.eq(user.as_str())).count(write).await?;
            let full = || {
                Error::conflict(format!("{user} has {MOST_FOR_ONE_USER} machines"))
                    .hint("run `registry fleet forget` for some")
            };
            (count >= MOST_FOR_ONE_USER).then(full)
        }
    };
    if refusal.is_some() {
        return Ok(refusal);
    }
    let row = machine::Model {
        id,
        machine: check_in.machine.clone(),
        account: Text(user.clone()),
        label: report.label.clone(),
        client: report.client.clone(),
        managed: report.managed,
        hooks: Json(report.hooks.clone()),
        left_out: report.left_out.into(),
        digest: check_in.digest.clone(),
        log_size: number(check_in.log_size),
        revision: number(check_in.revision),
        first_seen: old.as_ref().map_or(*seen_at, |old| old.first_seen),
        last_seen: old.as_ref().map_or(*seen_at, |old| old.last_seen.max(*seen_at)),
    };
    let (at, row) = (row.last_seen, row.into_active_model());
    match old {
        Some(_) => _ = row.reset_all().update(write).await?,
        None => _ = machine::Entity::insert(row).exec_without_returning(write).await?,
    }
    store_holdings(write, id, report, at).await.map(|()| None)
}

fn item_of(skill: &ReportedSkill) -> fleet_item::Model {
    fleet_item::Model {
        id: id_of((&skill.name, &skill.version, &skill.content_digest, &skill.state)),
        name: skill.name.clone(),
        version: skill.version.clone().map(Text),
        digest: skill.content_digest.map(Text),
        state: skill.state.clone(),
        on_disk: skill.is_on_disk(),
        unmanaged: is_unmanaged(skill),
    }
}

/// Writes only what differs from the machine's last report.
async fn store_holdings(write: &Write, machine: i64, report: &MachineReport, at: i64) -> Result<()> {
    let theirs = holding::Column::Machine.eq(machine);
    let mark_of = |skill: &ReportedSkill| id_of((skill.assigned, &skill.projects, &skill.granted));
    let mut new: BTreeMap<_, _> =
        report.skills.iter().map(|skill| (item_of(skill), skill)).map(|it| (it.0.id, it)).collect();
    // As one row, which takes far less time than one for each skill.
    let mut sql = super::Sql::unlimited();
    let marks =
        format!("SELECT string_agg(item || ' ' || mark, ' ') FROM holdings WHERE machine = {}", sql.bind(machine));
    let marks = sql.rows::<Option<String>>(write, &marks).await?.pop().flatten().unwrap_or_default();
    let (mut different, marks) = (Vec::new(), Vec::<i64>::from_iter(marks.split(' ').flat_map(str::parse)));
    for &[item, mark] in marks.as_chunks().0 {
        match new.get(&item) {
            Some((_, skill)) if mark_of(skill) == mark => _ = new.remove(&item),
            _ => different.push(item),
        }
    }
    let mut old = BTreeMap::new();
    if !different.is_empty() {
        let rows = holding::Entity::find().filter(theirs.clone()).filter(holding::Column::Item.is_in(different));
        old.extend(rows.all(write).await?.into_iter().map(|row| (row.item, row)));
    }

    let (mut items, mut written, mut replaced) = (Vec::new(), Vec::new(), Vec::new());
    for (id, (item, skill)) in new {
        let before = old.remove(&id);
        let earlier = before.iter().flat_map(|row| row.granted.iter());
        let granted = BTreeSet::from_iter(earlier.chain(&skill.granted).take(4 * MOST_IN_A_LIST).cloned());
        let row = holding::Model {
            machine,
            item: id,
            since: before.as_ref().map_or(at, |row| row.since),
            assigned: skill.assigned,
            projects: Json(skill.projects.clone()),
            granted: Json(Vec::from_iter(granted)),
            mark: mark_of(skill),
        };
        match before {
            Some(_) => replaced.push(id),
            None => items.push(item.into_active_model()),
        }
        written.push(row.into_active_model());
    }

    replaced.extend(old.keys());
    if !replaced.is_empty() {
        let ended = |row: holding::Model| {
            past_holding::Model { item: row.item, machine, since: row.since, ended: at, granted: row.granted }
                .into_active_model()
        };
        let key = [past_holding::Column::Item, past_holding::Column::Machine, past_holding::Column::Since];
        let again = OnConflict::columns(key).update_column(past_holding::Column::Ended).to_owned();
        past_holding::Entity::insert_many(old.into_values().map(ended))
            .on_conflict(again)
            .exec_without_returning(write)
            .await?;
        holding::Entity::delete_many().filter(theirs).filter(holding::Column::Item.is_in(replaced)).exec(write).await?;
    }
    let known = OnConflict::column(fleet_item::Column::Id).do_nothing().to_owned();
    fleet_item::Entity::insert_many(items).on_conflict(known).exec_without_returning(write).await?;
    holding::Entity::insert_many(written).exec_without_returning(write).await?;
    Ok(())
}
