//! Reads the audit trail: who changed what. `Write::audit` adds to it, in the transaction that makes the change.

use std::fmt::Display;

use futures_util::{Stream, stream};
use registry_protocol::api::{AuditEvent, AuditQuery, Page, Scope};
use sea_orm::{ColumnTrait, Condition, ConnectionTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait};

use super::access::Actor;
use super::input;
use crate::csv;
use crate::db::tables::audit;
use crate::error::{Error, ErrorKind, Result};
use crate::registry::Registry;
use crate::time::DAY;

/// The actor of what the server does by itself, or at its own command line. No user can have this name.
pub(super) const SERVER: &str = "(server)";
const PAGE: usize = 100;
/// The detail of these starts with a second target.
const ABOUT_A_MEMBER: [&str; 3] = ["team.join", "team.leave", "collection.member"];

fn start_of(day: &Option<String>) -> Result<Option<i64>> {
    let parse = |text: &str| Some(format!("{text}T00:00:00Z").parse::<jiff::Timestamp>().ok()?.as_millisecond());
    input::filter(day)
        .map(|text| {
            parse(&text).ok_or_else(|| Error::invalid(format!("`{text}` is not a day")).hint("write it as 2026-12-31"))
        })
        .transpose()
}

fn event(audit::Model { id, at, actor, action, target, detail }: audit::Model) -> AuditEvent {
    AuditEvent { id, at, actor, action, target, detail }
}

/// The newest entry's id, or 0.
pub(crate) async fn last_id(registry: &Registry) -> Result<i64> {
    let last = audit::Entity::find().select_only().column(audit::Column::Id).order_by_desc(audit::Column::Id);
    Ok(last.limit(1).into_tuple().all(registry.db.read()).await?.pop().unwrap_or(0))
}

/// The latest entries about `target` after the id `since`, oldest first, whose action starts with one of `actions`.
pub(super) async fn about(
    db: &impl ConnectionTrait,
    target: impl Display,
    actions: &[&str],
    since: i64,
) -> Result<Vec<AuditEvent>> {
    let wanted = actions.iter().fold(Condition::any(), |any, start| any.add(audit::Column::Action.starts_with(*start)));
    let rows = audit::Entity::find().filter(audit::Column::Target.eq(target.to_string().to_lowercase()));
    let rows = rows.filter(audit::Column::Id.gt(since)).filter(wanted).order_by_desc(audit::Column::Id);
    Ok(rows.limit(PAGE as u64).all(db).await?.into_iter().rev().map(event).collect())
}

/// Refuses a form if one of `actions` has changed `target` since its page was made, and lists those changes.
///
/// Call it under the write lock, and only for an actor who may know of them. A request to the API always passes.
pub(super) async fn check_unchanged(
    db: &impl ConnectionTrait,
    actor: &Actor,
    target: impl Display,
    actions: &[&str],
) -> Result<()> {
    let Some(seen) = actor.seen else { return Ok(()) };
    let changes = about(db, &target, actions, seen).await?;
    if changes.is_empty() {
        return Ok(());
    }
    let line = |change: &AuditEvent| {
        let detail = if change.detail.is_empty() { String::new() } else { format!(": {}", change.detail) };
        format!("\n`{}` by {}{detail}", change.action, change.actor)
    };
    let detail =
        format!("`{target}` has changed since the page was shown{}", String::from_iter(changes.iter().map(line)));
    Err(Error::new(ErrorKind::Stale, detail).hint("nothing was done; look at it again"))
}

/// Newest first.
pub(crate) async fn list(registry: &Registry, actor: &Actor, query: &AuditQuery) -> Result<Page<AuditEvent>> {
    actor.require(Scope::Admin)?;
    let events = audit::Entity::find()
        .apply_if(input::filter(&query.actor), |events, actor| match actor.strip_suffix('*') {
            Some(start) => events.filter(audit::Column::Actor.like(input::like("", start))),
            None => events.filter(audit::Column::Actor.eq(actor)),
        })
        .apply_if(input::filter(&query.action), |events, action| {
            let after = |before| audit::Column::Action.like(input::like(before, action.trim_end_matches('*')));
            events.filter(Condition::any().add(after("")).add(after("%.")))
        })
        .apply_if(input::filter(&query.target), |events, target| {
            let starts = |column: audit::Column| column.like(input::like("", target.trim_end_matches('*')));
            let of_member = audit::Column::Action.is_in(ABOUT_A_MEMBER);
            let member = Condition::all().add(of_member).add(starts(audit::Column::Detail));
            events.filter(Condition::any().add(starts(audit::Column::Target)).add(member))
        })
        .apply_if(start_of(&query.from)?, |events, start| events.filter(audit::Column::At.gte(start)))
        .apply_if(start_of(&query.to)?, |events, start| events.filter(audit::Column::At.lt(start + DAY)))
        .apply_if(input::cursor(&query.cursor)?, |events, last| events.filter(audit::Column::Id.lt(i64::from(last))));
    let rows = events.order_by_desc(audit::Column::Id).limit(PAGE as u64 + 1).all(registry.db.read()).await?;
    let next_cursor = (rows.len() > PAGE).then(|| rows[PAGE - 1].id.to_string());
    Ok(Page { items: rows.into_iter().take(PAGE).map(event).collect(), next_cursor })
}

fn to_csv(events: &[AuditEvent]) -> Result<Vec<u8>> {
    csv::rows(events.iter().map(|AuditEvent { id, at, actor, action, target, detail }| {
        [id.to_string(), csv::time(*at), actor.clone(), action.clone(), target.clone(), detail.clone()]
    }))
}

/// Every matching event as CSV, a page at a time. The first page is read here, so that a refusal comes before any output.
pub(crate) async fn export(
    registry: std::sync::Arc<Registry>,
    actor: Actor,
    query: AuditQuery,
) -> Result<impl Stream<Item = Result<Vec<u8>>>> {
    let first = list(&registry, &actor, &query).await?;
    let start = [csv::heading("id,time,actor,action,target,detail"), to_csv(&first.items)?].concat();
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
