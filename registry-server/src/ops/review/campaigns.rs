//! Finds the versions that belong to one campaign, and acts on them all.

use registry_protocol::api::{Likeness, NewHostBan, Scope, Swept, TraceQuery, Traced};
use registry_protocol::{Hash, SkillName, Version};
use registry_scanner::SkillTree;
use sea_orm::sea_query::{Expr, ExprTrait, Query, SelectStatement};
use sea_orm::{
    ColumnTrait, Condition, ConnectionTrait, EntityTrait, PaginatorTrait, QueryFilter, QueryOrder, QuerySelect,
    QueryTrait,
};

use super::history;
use crate::db::tables::{content, skill, trace, version};
use crate::db::transact;
use crate::error::{Error, Result};
use crate::ops::access::{Actor, Viewer};
use crate::ops::catalog::{self, withdraw};
use crate::ops::input;
use crate::ops::memory::traces::{self, Traces};
use crate::ops::memory::{self, Recalled, Subject, bans};
use crate::ops::publish::triage;
use crate::ops::search::fulltext;
use crate::registry::Registry;

const PAGE: usize = 200;

fn traced(filter: Condition) -> SelectStatement {
    trace::Entity::find().select_only().column(trace::Column::Id).filter(filter).into_query()
}

fn matching(query: &TraceQuery) -> Result<Condition> {
    let listed = |column: trace::Column, item: String| column.like(input::like("% ", &format!("{item} ")));
    let mut all = Condition::all()
        .add_option(
            input::filter(&query.host).map(|host| bans::parse(&host)).transpose()?.map(|host| traces::naming(&host)),
        )
        .add_option(input::filter(&query.secret).map(|name| listed(trace::Column::Secrets, name.to_lowercase())))
        .add_option(input::filter(&query.rule).map(|id| listed(trace::Column::Rules, id.to_lowercase())));
    if let Some(passage) = query.passage.as_deref().filter(|passage| !passage.trim().is_empty()) {
        let words = fulltext::for_index(&passage[..passage.floor_char_boundary(1000)]);
        if words.is_empty() {
            return Err(Error::invalid("the passage has no words"));
        }
        let in_instructions = Query::select()
            .column(content::Column::Id)
            .from(content::Entity)
            .and_where(Expr::col((content::Entity, content::Column::Id)).equals((trace::Entity, trace::Column::Id)))
            .and_where(content::Column::Words.like(input::like("%", &words)))
            .take();
        all = all.add(
            Condition::any()
                .add(trace::Column::Passages.like(input::like("%", &words)))
                .add(Expr::exists(in_instructions)),
        );
    }
    if all.is_empty() {
        return Err(Error::invalid("there is nothing to search for").hint("give a host, a secret, a rule or a passage"));
    }
    Ok(all)
}

async fn unsearched(db: &impl ConnectionTrait, filter: Condition) -> Result<u64> {
    let rows =
        version::Entity::find().filter(filter).filter(version::Column::Id.not_in_subquery(traced(Condition::all())));
    Ok(rows.select_only().column(version::Column::Id).count(db).await?)
}

/// Among the versions that the viewer may read.
pub(crate) async fn search(registry: &Registry, viewer: &Viewer, query: &TraceQuery) -> Result<Traced> {
    registry.mode.require_origin()?;
    viewer.actor()?.require(Scope::Review)?;
    let (db, filter) = (registry.db.read(), matching(query)?);
    let skills = skill::Entity::find()
        .select_only()
        .column(skill::Column::Name)
        .filter(viewer.readable())
        .filter(viewer.named());
    let readable = Condition::all().add(version::Column::Skill.in_subquery(skills.into_query()));
    let skipped = input::cursor(&query.cursor)?.unwrap_or(0) as usize;
    let rows = version::Entity::find().filter(readable.clone()).filter(version::Column::Id.in_subquery(traced(filter)));
    let rows = rows.order_by_desc(version::Column::Id).offset(skipped as u64).limit(PAGE as u64 + 1).all(db).await?;
    let skills = skill::Entity::find()
        .filter(skill::Column::Name.is_in(rows.iter().map(|row| row.skill.clone())))
        .all(db)
        .await?;
    let mut found = Traced::default();
    (found.next_cursor, found.unsearched) =
        ((rows.len() > PAGE).then(|| (skipped + PAGE).to_string()), unsearched(db, readable).await?);
    let item = |row: version::Model| {
        let owner = skills.iter().find(|skill| skill.name == row.skill)?.owner.0.clone();
        Some(Swept { name: row.skill.0, version: row.version.0, owner, state: row.state.0 })
    };
    found.items = rows.into_iter().take(PAGE).filter_map(item).collect();
    Ok(found)
}

/// Gives the stored versions that name the host and are still to be revoked, or that it has revoked. With `previewed`,
/// from [`Swept::digest_of`], it revokes nothing unless it hits just those.
pub(crate) async fn ban(
    registry: &Registry,
    actor: &Actor,
    ban: &NewHostBan,
    previewed: Option<Hash>,
) -> Result<Traced> {
    registry.mode.require_origin()?;
    actor.require(Scope::Admin)?;
    let (host, reason) = (bans::parse_whole(&ban.host)?, input::required("reason", &ban.reason)?);
    transact(&registry.db, async |write| {
        let hits = Condition::all().add(version::Column::Id.in_subquery(traced(traces::naming(&host))));
        let revoking = Some(reason.as_str()).filter(|_| ban.revoke && !ban.dry_run);
        let mut found = Traced::default();
        found.items = withdraw::revoke_all(registry, write, actor, hits, revoking, previewed).await?;
        found.unsearched = unsearched(write, Condition::all()).await?;
        if !ban.dry_run {
            bans::add(write, actor, &host, &reason).await?;
        }
        Ok(found)
    })
    .await
}

/// Worked out when it is asked for, so that it names no skill that has since been made private.
pub(crate) async fn likeness(
    registry: &Registry,
    viewer: &Viewer,
    name: &SkillName,
    number: &Version,
) -> Result<Likeness> {
    registry.mode.require_origin()?;
    let (db, (skill, version)) = (registry.db.read(), history::find(registry, viewer, name, number).await?);
    let (_, traces) = open(registry, &version).await?;
    Ok(recall(db, &skill, &version, &traces).await?.likeness)
}

pub(super) async fn open(registry: &Registry, version: &version::Model) -> Result<(SkillTree, Traces)> {
    let (content, archive) =
        (catalog::content(registry.db.read(), version).await?, catalog::archive::stored(registry, version).await?);
    let read = move || {
        let tree = SkillTree::reopen(&archive);
        let traces = Traces::of(&tree, &content.manifest, &content.report);
        (tree, traces)
    };
    registry.capacity.scans.run(read).await
}

/// Compares a stored version with those that came before it.
pub(super) async fn recall(
    db: &impl ConnectionTrait,
    skill: &skill::Model,
    version: &version::Model,
    traces: &Traces,
) -> Result<Recalled> {
    let versions = catalog::versions(db, &skill.name).await?;
    let subject = Subject {
        name: &skill.name,
        owner: &skill.owner,
        publisher: &version.publisher,
        traces,
        baseline: triage::baseline(&versions, version.id),
        is_first: versions.iter().all(|other| other.id >= version.id),
        id: version.id,
        created_at: version.created_at,
    };
    memory::recall(db, &subject).await
}
