//! What is done unasked: noticing that the last machine has confirmed a revocation, and forgetting what is old.

use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, QueryFilter, QuerySelect, QueryTrait};
use serde_json::json;

use super::incidents::items_of;
use super::{IS_VERSION, Sql, listed};
use crate::db::tables::{incident, version};
use crate::db::{Only, Text, Write, transact_fleet};
use crate::error::{Error, Result};
use crate::ops::log::proofs;
use crate::ops::webhooks;
use crate::registry::Registry;
use crate::time::now;

const MACHINES_AT_ONCE: usize = 100;
/// For one machine, the newest.
const MOST_PAST_HOLDINGS: u64 = 10_000;

/// Whether some machine still has the version of the row `incidents`.
fn is_held() -> String {
    format!(
        "EXISTS (SELECT 1 FROM versions v JOIN fleet_items i ON {IS_VERSION} JOIN holdings h ON h.item = i.id \
         WHERE v.id = incidents.id)"
    )
}

pub(super) fn oldest_kept(registry: &Registry) -> i64 {
    now() - registry.settings.fleet.fleet_retention.as_millis() as i64
}

/// Gives each revoked version its row.
async fn open_incidents(write: &Write) -> Result<()> {
    let known = incident::Entity::find().select_only().column(incident::Column::Id).into_query();
    let revoked =
        version::Entity::find().filter(version::Column::State.eq(Text(registry_protocol::api::VersionState::Revoked)));
    for version in revoked.filter(version::Column::Id.not_in_subquery(known)).all(write).await? {
        let revoked_at = version.withdrawal.as_ref().map_or_else(now, |withdrawal| withdrawal.at);
        let row = incident::Model { id: version.id, revoked_at, is_open: true, forgotten: 0 };
        incident::Entity::insert(row.into_active_model()).exec_without_returning(write).await?;
    }
    Ok(())
}

/// Deletes all of some machines' rows. Gives how many incidents that leaves without a confirmation.
pub(super) async fn delete(write: &Write, machines: &[i64]) -> Result<u64> {
    open_incidents(write).await?;
    let ids = listed(machines.iter().copied());
    let theirs = format!(
        "FROM holdings h JOIN fleet_items i ON i.id = h.item JOIN versions v ON {IS_VERSION} WHERE h.machine IN ({ids})"
    );
    let count = format!(
        "UPDATE incidents SET forgotten = forgotten + (SELECT count(DISTINCT h.machine) {theirs} AND v.id = incidents.id) \
         WHERE id IN (SELECT v.id {theirs})"
    );
    let incidents = write.execute_unprepared(&count).await?.rows_affected();
    for (table, column) in [("holdings", "machine"), ("past_holdings", "machine"), ("machines", "id")] {
        write.execute_unprepared(&format!("DELETE FROM {table} WHERE {column} IN ({ids})")).await?;
    }
    Ok(incidents)
}

async fn close(registry: &Registry, write: &Write, id: i64) -> Result<()> {
    let update = incident::Entity::update_many().col_expr(incident::Column::IsOpen, Expr::value(false));
    let update = update.filter(incident::Column::Id.eq(id)).filter(Expr::cust(format!("NOT {}", is_held())));
    let Some(row) = update.exec_with_returning(write).await?.pop() else { return Ok(()) };
    let version =
        version::Entity::find_by_id(id).only(write).await?.ok_or_else(|| Error::internal("its version is missing"))?;
    let confirmed = format!(
        "SELECT count(DISTINCT machine) FROM past_holdings WHERE item IN ({}) AND ended >= {}",
        items_of(id),
        version.withdrawal.as_ref().map_or(0, |withdrawal| withdrawal.at)
    );
    let confirmed = Sql::unlimited().count(write, &confirmed).await?;
    if confirmed == 0 {
        return Ok(());
    }
    let (name, number) = (&*version.skill, &*version.version);
    let url = format!("{}/fleet/incidents/{name}/{number}", registry.settings.base_url());
    let data =
        json!({ "name": name, "version": number, "confirmed": confirmed, "forgotten": row.forgotten, "url": url });
    webhooks::enqueue(registry, write, "incident.cleared", data).await
}

async fn expire(registry: &Registry) -> Result<()> {
    let (db, sql, oldest) = (registry.db.read(), Sql::unlimited(), oldest_kept(registry));
    for ids in sql
        .rows::<i64>(db, &format!("SELECT id FROM machines WHERE last_seen < {oldest}"))
        .await?
        .chunks(MACHINES_AT_ONCE)
    {
        transact_fleet(&registry.db, async |write| delete(write, ids).await).await?;
        for id in ids {
            registry.polls.reported.invalidate(id);
        }
    }
    let old = format!(
        "SELECT machine FROM past_holdings GROUP BY machine HAVING min(ended) < {oldest} OR count(*) > {MOST_PAST_HOLDINGS}"
    );
    for ids in sql.rows::<i64>(db, &old).await?.chunks(MACHINES_AT_ONCE) {
        let trim = |id: &i64| {
            let last = format!(
                "SELECT ended FROM past_holdings WHERE machine = {id} ORDER BY ended DESC LIMIT 1 OFFSET {MOST_PAST_HOLDINGS}"
            );
            format!("DELETE FROM past_holdings WHERE machine = {id} AND (ended < {oldest} OR ended <= ({last}));")
        };
        let trim = String::from_iter(ids.iter().map(trim));
        transact_fleet(&registry.db, async |write| write.execute_unprepared(&trim).await).await?;
    }
    let is_unused = "NOT EXISTS (SELECT 1 FROM holdings WHERE item = fleet_items.id) \
                     AND NOT EXISTS (SELECT 1 FROM past_holdings WHERE item = fleet_items.id)";
    for ids in sql.rows::<i64>(db, &format!("SELECT id FROM fleet_items WHERE {is_unused}")).await?.chunks(1000) {
        let delete = format!("DELETE FROM fleet_items WHERE id IN ({}) AND {is_unused}", listed(ids.iter().copied()));
        transact_fleet(&registry.db, async |write| write.execute_unprepared(&delete).await).await?;
    }
    Ok(())
}

/// What the job remembers between its rounds.
#[derive(Default)]
pub(crate) struct Upkeep {
    revocations: Option<registry_protocol::Hash>,
    looked_at: i64,
    expired_at: i64,
}

impl Upkeep {
    pub(crate) async fn round(&mut self, registry: &Registry) -> Result<()> {
        let (db, sql) = (registry.db.read(), Sql::unlimited());
        let every = (registry.settings.fleet.fleet_retention.as_millis() as i64 / 10).min(600_000);
        if now() - self.expired_at > every {
            expire(registry).await?;
            self.expired_at = now();
        }
        if !registry.settings.fleet.is_on {
            return Ok(());
        }
        let revocations = Some(proofs::view(registry, &Default::default(), &[]).await?.head.revocations);
        // A mirror can get a revoked version late, and a machine can report one that all others have confirmed.
        if revocations != self.revocations || now() - self.looked_at > 60_000 {
            let reopen = format!("UPDATE incidents SET is_open = TRUE WHERE NOT is_open AND {}", is_held());
            transact_fleet(&registry.db, async |write| {
                open_incidents(write).await?;
                Ok::<_, Error>(write.execute_unprepared(&reopen).await?)
            })
            .await?;
            (self.revocations, self.looked_at) = (revocations, now());
        }
        for id in sql.rows::<i64>(db, &format!("SELECT id FROM incidents WHERE is_open AND NOT {}", is_held())).await? {
            transact_fleet(&registry.db, async |write| close(registry, write, id).await).await?;
        }
        Ok(())
    }
}
