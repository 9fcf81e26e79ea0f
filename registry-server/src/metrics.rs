//! What Prometheus reads at `/metrics`. No label holds a name or an address.

use std::sync::LazyLock;
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use sea_orm::{ColumnTrait, EntityTrait, PaginatorTrait, QueryFilter};

use crate::db::tables::{outbox, version};
use crate::error::{Error, Result};
use crate::identity;
use crate::ops::mirror;
use crate::registry::Registry;

type Label = (&'static str, &'static str);

#[derive(Debug, Clone, PartialEq, Eq, Hash, prometheus_client::encoding::EncodeLabelSet)]
struct Answered {
    route: &'static str,
    method: &'static str,
    status: u16,
}

static REQUESTS: LazyLock<Family<Answered, Counter>> = LazyLock::new(Family::default);
static DURATIONS: LazyLock<Family<[Label; 1], Histogram>> =
    LazyLock::new(|| Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.001, 4.0, 8))));

pub(crate) fn count(route: &'static str, method: &'static str, status: u16, took: Duration) {
    REQUESTS.get_or_create(&Answered { route, method, status }).inc();
    DURATIONS.get_or_create(&[("route", route)]).observe(took.as_secs_f64());
}

async fn stored(registry: &Registry) -> Result<Vec<(&'static str, &'static str, i64)>> {
    let db = registry.db.read();
    let waiting = version::Entity::find().filter(version::Column::InQueue.eq(true)).count(db).await?;
    let mut gauges = vec![
        ("log_size", "Leaves in the log", identity::current(db).await?.log_size),
        ("review_queue", "Versions that wait for a reviewer", waiting as i64),
        (
            "webhooks_pending",
            "Webhook messages that wait to be delivered",
            outbox::Entity::find().count(db).await? as i64,
        ),
    ];
    if registry.mode.mirror_of().is_some() {
        let signed_at = mirror::status(registry, &Default::default()).await?.signed_at.unwrap_or(0);
        gauges.push(("mirror_head_timestamp_seconds", "When the origin signed this mirror's head", signed_at / 1000));
    }
    if registry.settings.fleet.is_on {
        let totals = crate::ops::fleet::machines::all_totals(registry).await?;
        gauges.extend([
            ("fleet_machines", "Machines that have checked in", totals.machines as i64),
            (
                "fleet_exposed_machines",
                "Machines that were last seen with a revoked skill on disk",
                totals.exposed as i64,
            ),
            ("fleet_stale_machines", "Machines that have not been seen for --fleet-stale-after", totals.stale as i64),
            ("fleet_unhooked_machines", "Machines on which no agent has hooks", totals.unhooked as i64),
        ]);
    }
    Ok(gauges)
}

pub(crate) async fn render(registry: &Registry) -> Result<String> {
    let mut all = prometheus_client::registry::Registry::with_prefix("registry");
    all.register("requests", "Requests answered", REQUESTS.clone());
    all.register("request_duration_seconds", "The time until a reply began", DURATIONS.clone());
    let stored = tokio::select! {
        biased;
        () = registry.db.outage.begins() => None,
        gauges = stored(registry) => gauges.ok(),
    };
    let own = [
        ("database_up", "Whether the database answers", stored.is_some().into()),
        ("upload_memory_bytes", "Memory that uploads have reserved", registry.capacity.uploads.in_use()),
    ];
    for (name, help, value) in own.into_iter().chain(stored.into_iter().flatten()) {
        all.register(name, help, ConstGauge::new(value));
    }
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &all).map_err(Error::internal)?;
    Ok(text)
}
