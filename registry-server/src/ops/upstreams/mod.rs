//! The outside sources that the registry follows.

pub(crate) mod batches;
pub(crate) mod schedule;
pub(crate) mod waiting;

use registry_protocol::SkillName;
use registry_protocol::api::{PublishQuery, Published, Scope, Upstream, UpstreamSettings};
use sea_orm::{
    ActiveModelTrait, ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, QueryFilter, QueryOrder, Set,
};

use crate::db::tables::upstream;
use crate::db::{Json, Only, transact};
use crate::error::{Error, Result};
use crate::ops::access::Actor;
use crate::ops::catalog::{self, ownership};
use crate::ops::input;
use crate::ops::publish::{self, Arrival};
use crate::registry::Registry;

const MOST: usize = 200;

async fn find(db: &impl ConnectionTrait, id: i64) -> Result<upstream::Model> {
    let row = upstream::Entity::find_by_id(id).only(db).await?.filter(|row| !row.removed);
    row.ok_or_else(|| {
        Error::not_found(format!("there is no upstream {id}")).hint("`registry upstream list` shows them")
    })
}

async fn all(db: &impl ConnectionTrait) -> Result<Vec<upstream::Model>> {
    Ok(upstream::Entity::find()
        .filter(upstream::Column::Removed.eq(false))
        .order_by_asc(upstream::Column::Id)
        .all(db)
        .await?)
}

/// Whether an upstream had this skill at its last run.
pub(super) async fn brings(db: &impl ConnectionTrait, name: &SkillName) -> Result<bool> {
    let mut skills = all(db).await?.into_iter().flat_map(|row| row.last_run).flat_map(|run| run.0.skills);
    Ok(skills.any(|skill| skill.name.as_ref() == Some(name) && skill.version.is_some() && skill.change != "deleted"))
}

fn describe(registry: &Registry, row: upstream::Model) -> Upstream {
    let scheduled = registry.settings.upstreams.allows(&row.settings);
    Upstream {
        id: row.id,
        settings: row.settings.0,
        scheduled,
        last_run: row.last_run.map(|run| run.0),
        waiting: Vec::new(),
    }
}

/// A reviewer is not shown the runs of a private one.
pub(crate) async fn list(registry: &Registry, actor: &Actor) -> Result<Vec<Upstream>> {
    registry.mode.require_origin()?;
    batches::require_reviewer(actor)?;
    let (db, mut upstreams) = (registry.db.read(), Vec::new());
    for row in all(db).await? {
        let mut upstream = describe(registry, row);
        upstream.waiting = batches::waiting(db, upstream.id).await?;
        if let Some(run) = &mut upstream.last_run {
            batches::hide_private(registry, actor, run).await?;
        }
        if actor.is_admin() || !upstream.settings.private || !upstream.waiting.is_empty() {
            upstreams.push(upstream);
        }
    }
    Ok(upstreams)
}

fn checked(mut settings: UpstreamSettings) -> Result<UpstreamSettings> {
    settings.source = input::required("source", &settings.source)?;
    let has_password =
        |url: url::Url| url.password().is_some() || (url.scheme() != "ssh" && !url.username().is_empty());
    if url::Url::parse(&settings.source).is_ok_and(has_password) {
        return Err(Error::invalid("the source's address has a user's name or a password")
            .hint("leave those to git's credential helper"));
    }
    if let Some(kind) = &settings.kind {
        kind.parse::<registry_client::OutsideKind>().map_err(|error| Error::invalid(format!("`kind`: {error}")))?;
    }
    settings.prefix = settings.prefix.map(|prefix| prefix.trim_end_matches('-').to_owned());
    settings.prefix.as_deref().map(str::parse::<SkillName>).transpose()?;
    for text in settings.git_ref.iter_mut().chain(&mut settings.allow_hosts) {
        *text = input::required("ref or host", text)?;
    }
    Ok(settings)
}

/// One that is there already, with the same ref and prefix, gets the new settings.
pub(crate) async fn add(registry: &Registry, actor: &Actor, settings: UpstreamSettings) -> Result<Upstream> {
    registry.mode.require_origin()?;
    actor.require(Scope::Admin)?;
    let mut settings = checked(settings)?;
    transact(&registry.db, async |write| {
        let rows = upstream::Entity::find().order_by_asc(upstream::Column::Id).all(write).await?;
        let identity = |it: &UpstreamSettings| {
            (it.source.trim_end_matches('/').trim_end_matches(".git").to_owned(), it.git_ref.clone(), it.prefix.clone())
        };
        let old = rows.iter().find(|row| identity(&row.settings) == identity(&settings));
        if old.is_none_or(|old| old.removed) && rows.iter().filter(|row| !row.removed).count() >= MOST {
            return Err(Error::conflict(format!("a registry follows at most {MOST} upstreams")).hint("remove one"));
        }
        let owner =
            settings.owner.take().or_else(|| old?.settings.owner.clone()).unwrap_or_else(|| actor.handle.clone());
        ownership::check_recipient(write, actor, &owner).await?;
        settings.owner = Some(owner);
        write.audit(&actor.handle, "upstream.add", &settings.source, serde_json::json!(settings).to_string());
        let row = match old.cloned() {
            Some(old) => {
                upstream::ActiveModel { settings: Set(Json(settings)), removed: Set(false), ..old.into() }
                    .update(write)
                    .await?
            }
            None => {
                let id = rows.last().map_or(1, |last| last.id + 1);
                let row = upstream::Model {
                    id,
                    settings: Json(settings),
                    removed: false,
                    last_run: None,
                    ran_at: crate::time::now(),
                };
                row.into_active_model().insert(write).await?
            }
        };
        Ok(describe(registry, row))
    })
    .await
}

/// Its skills stay, and so do its versions that wait for a reviewer.
pub(crate) async fn remove(registry: &Registry, actor: &Actor, id: i64) -> Result<()> {
    registry.mode.require_origin()?;
    actor.require(Scope::Admin)?;
    transact(&registry.db, async |write| {
        let row = find(write, id).await?;
        write.audit(&actor.handle, "upstream.remove", &row.settings.source, "");
        Ok(upstream::ActiveModel { removed: Set(true), ..row.into() }.update(write).await.map(drop)?)
    })
    .await
}

/// Publishes as `upstream-sync`, with the upstream's owner and privacy.
async fn bring(registry: &Registry, id: i64, mut query: PublishQuery, arrival: Arrival) -> Result<Published> {
    let settings = find(registry.db.read(), id).await?.settings.0;
    let (Some(name), Some(_), Some(owner)) = (&query.name, &query.import_source, settings.owner) else {
        return Err(Error::invalid("`upstream` needs `name` and `importSource`"));
    };
    // Once a skill is here, its owners decide whose it is and who reads it.
    let known = catalog::skill_named(registry.db.read(), name).await?;
    query.private = settings.private && known.is_none();
    query.owner = Some(known.map_or(owner, |skill| skill.owner.0));
    let actor = Actor::upstream_sync(query.owner.clone().ok_or_else(|| Error::internal("it has no owner"))?)?;
    publish::publish(registry, &actor, &query, arrival).await
}

/// For a run that an administrator makes on their own machine.
pub(crate) async fn publish_for(
    registry: &Registry,
    actor: &Actor,
    id: i64,
    query: &PublishQuery,
    arrival: Arrival,
) -> Result<Published> {
    actor.require(Scope::Admin)?;
    bring(registry, id, query.clone(), arrival).await
}
