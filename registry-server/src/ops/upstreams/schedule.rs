//! Syncs the upstreams at the places that the operator has listed.

use bytes::Bytes;
use registry_client::OutsideOptions;
use registry_protocol::api::{PublishQuery, Published, Upstream};
use registry_scanner::{CheckedSkill, Policy};
use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};
use tokio::sync::{mpsc, oneshot};

use super::batches;
use crate::db::tables::upstream;
use crate::db::transact_quietly;
use crate::error::{Error, Result};
use crate::ops::publish::Arrival;
use crate::registry::Registry;
use crate::time::now;

type Upload = (Bytes, PublishQuery, oneshot::Sender<registry_client::Result<Published>>);

/// Git and the downloads block, so they have a thread, which hands over one skill at a time.
async fn run(registry: &Registry, upstream: Upstream) -> Result<()> {
    let (id, (uploads, mut arriving), (done, report)) = (upstream.id, mpsc::channel::<Upload>(1), oneshot::channel());
    let policy = Policy::clone(&registry.policy);
    std::thread::spawn(move || {
        let mut publish = |skill: &CheckedSkill, query| {
            let (sender, answer) = oneshot::channel();
            drop(uploads.blocking_send((skill.pack().into(), query, sender)));
            answer.blocking_recv().unwrap_or_else(|_| Err(registry_client::Error::failed("the run was stopped")))
        };
        drop(done.send(registry_client::follow_upstream(&upstream, OutsideOptions::default(), &policy, &mut publish)));
    });
    while let Some((archive, query, answer)) = arriving.recv().await {
        let published = super::bring(registry, id, query, Arrival::Archive(archive)).await;
        drop(answer.send(published.map_err(registry_client::Error::failed)));
    }
    batches::store(registry, id, report.await.map_err(Error::internal)?).await.map(drop)
}

pub(crate) async fn round(registry: &Registry) -> Result<()> {
    let settings = &registry.settings.upstreams;
    let due = now() - settings.upstream_interval.as_millis() as i64;
    let rows =
        upstream::Entity::find().filter(upstream::Column::Removed.eq(false)).filter(upstream::Column::RanAt.lte(due));
    for row in rows.all(registry.db.read()).await?.into_iter().filter(|row| settings.allows(&row.settings)) {
        // Noted first, so that a run that always breaks off is not tried without end.
        let begin = upstream::Entity::update_many()
            .col_expr(upstream::Column::RanAt, Expr::value(now()))
            .filter(upstream::Column::Id.eq(row.id));
        transact_quietly(&registry.db, async |write| begin.exec(write).await).await?;
        if let Err(error) = run(registry, super::describe(registry, row)).await {
            tracing::warn!("an upstream's run could not be recorded: {error}");
        }
    }
    Ok(())
}
