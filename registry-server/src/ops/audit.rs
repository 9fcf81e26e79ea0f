//! Reads the audit trail: who changed what. `Write::audit` adds to it, in the transaction that makes the change.

use futures_util::{Stream, stream};
use registry_protocol::api::{AuditEvent, AuditQuery, Page, Scope};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait};

use super::access::Actor;
use super::input;
use crate::db::tables::audit;
use crate::error::{Error, Result};
use crate::registry::Registry;
use crate::time::DAY;

/// The actor of what the server does by itself, or at its own command line. No user can have this name.
pub(super) const SERVER: &str = "(server)";
const PAGE: usize = 100;

fn start_of(day: &Option<String>) -> Result<Option<i64>> {
    let parse = |text: &str| Some(format!("{text}T00:00:00Z").parse::<jiff::Timestamp>().ok()?.as_millisecond());
    input::filter(day)
        .map(|text| {
            parse(&text).ok_or_else(|| Error::invalid(format!("`{text}` is not a day")).hint("write it as 2026-12-31"))
        })
        .transpose()
}

/// Newest first.
pub(crate) async fn list(registry: &Registry, actor: &Actor, query: &AuditQuery) -> Result<Page<AuditEvent>> {
    actor.require(Scope::Admin)?;
    let events = audit::Entity::find()
        .apply_if(input::filter(&query.actor), |events, actor| events.filter(audit::Column::Actor.eq(actor)))
        .apply_if(input::filter(&query.action), |events, action| {
            events.filter(audit::Column::Action.like(input::like("", &action)))
        })
        .apply_if(input::filter(&query.target), |events, target| {
            events.filter(audit::Column::Target.like(input::like("", &target)))
        })
        .apply_if(start_of(&query.from)?, |events, start| events.filter(audit::Column::At.gte(start)))
        .apply_if(start_of(&query.to)?, |events, start| events.filter(audit::Column::At.lt(start + DAY)))
        .apply_if(input::cursor(&query.cursor)?, |events, last| events.filter(audit::Column::Id.lt(i64::from(last))));
    let rows = events.order_by_desc(audit::Column::Id).limit(PAGE as u64 + 1).all(registry.db.read()).await?;
    let next_cursor = (rows.len() > PAGE).then(|| rows[PAGE - 1].id.to_string());
    let event =
        |audit::Model { id, at, actor, action, target, detail }| AuditEvent { id, at, actor, action, target, detail };
    Ok(Page { items: rows.into_iter().take(PAGE).map(event).collect(), next_cursor })
}

/// A spreadsheet runs a cell that starts like a formula.
fn inert(text: &str) -> String {
    format!("{}{}", if text.starts_with(['=', '+', '-', '@']) { "'" } else { "" }, registry_protocol::visible(text))
}

fn to_csv(events: &[AuditEvent]) -> Result<Vec<u8>> {
    let mut csv = csv::Writer::from_writer(Vec::new());
    for AuditEvent { id, at, actor, action, target, detail } in events {
        let time = jiff::Timestamp::from_millisecond(*at).map_err(Error::internal)?.to_string();
        csv.write_record([&id.to_string(), &time, actor, action, target, detail].map(|cell| inert(cell)))
            .map_err(Error::internal)?;
    }
    csv.into_inner().map_err(Error::internal)
}

/// Every matching event as CSV, a page at a time. The first page is read here, so that a refusal comes before any output.
pub(crate) async fn export(
    registry: std::sync::Arc<Registry>,
    actor: Actor,
    query: AuditQuery,
) -> Result<impl Stream<Item = Result<Vec<u8>>>> {
    let first = list(&registry, &actor, &query).await?;
    // Excel needs the byte order mark to read UTF-8.
    let start = ["\u{feff}id,time,actor,action,target,detail\n".as_bytes(), &to_csv(&first.items)?].concat();
    let rest = stream::try_unfold(
        (first.next_cursor, registry, actor, query),
        |(cursor, registry, actor, mut query)| async move {
            let Some(cursor) = cursor else { return Ok(None) };
            query.cursor = Some(cursor);
            let page = list(&registry, &actor, &query).await?;
            Ok(Some((to_csv(&page.items)?, (page.next_cursor, registry, actor, query))))
        },
    );
    Ok(futures_util::StreamExt::chain(stream::iter([Ok(start)]), rest))
}
