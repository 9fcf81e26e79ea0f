//! Lists and searches the catalog.

pub(crate) mod facets;
pub(super) mod fulltext;
pub(crate) mod indexing;
mod ranking;
pub(crate) mod related;

use registry_protocol::api::{Found, Page, SearchQuery, SkillSummary};
use sea_orm::sea_query::{Expr, SelectStatement};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait, Select};

use self::fulltext::Words;
use crate::db::tables::{label, skill};
use crate::error::{Error, Result};
use crate::ops::access::Viewer;
use crate::ops::input::{self, label_of};
use crate::registry::Registry;

pub(super) const TAG: &str = "tag";
pub(super) const TOOL: &str = "tool";

/// A skill as lists show it.
pub(super) fn describe(skill: skill::Model) -> SkillSummary {
    SkillSummary {
        name: skill.name.0,
        display_name: skill.display_name,
        description: skill.description,
        owner: skill.owner.0,
        private: skill.private,
        version: skill.latest.map(|latest| latest.0),
        category: skill.category,
        tags: skill.tags.0,
        downloads: skill.downloads as u64,
        updated_at: skill.updated_at,
    }
}

fn labelled(kind: &str, value: Expr) -> SelectStatement {
    let labels = label::Entity::find().select_only().column(label::Column::Skill);
    labels.filter(label::Column::Kind.eq(kind)).filter(value).into_query()
}

fn listed(viewer: &Viewer) -> Select<skill::Entity> {
    skill::Entity::find().filter(skill::Column::Offered.eq(true)).filter(viewer.readable())
}

fn filtered(viewer: &Viewer, query: &SearchQuery) -> Select<skill::Entity> {
    let given = |filter: &Option<String>| filter.as_deref().map(label_of).filter(|text| !text.is_empty());
    listed(viewer)
        .apply_if(given(&query.category), |skills, category| skills.filter(skill::Column::Category.eq(category)))
        .apply_if(given(&query.owner), |skills, owner| {
            skills.filter(skill::Column::Owner.eq(owner.trim_start_matches('@')))
        })
        .apply_if(given(&query.tag), |skills, tag| {
            skills.filter(skill::Column::Name.in_subquery(labelled(TAG, label::Column::Value.eq(tag))))
        })
        .apply_if(query.tools.as_deref(), |skills, tools| {
            let needs_another = label::Column::Value.is_not_in(tools.split([',', ' ']).take(500).map(label_of));
            skills.filter(skill::Column::Name.not_in_subquery(labelled(TOOL, needs_another)))
        })
}

async fn in_order(registry: &Registry, viewer: &Viewer, ids: &[i64]) -> Result<Vec<skill::Model>> {
    let mut rows = listed(viewer).filter(skill::Column::Id.is_in(ids.iter().copied())).all(registry.db.read()).await?;
    rows.sort_by_key(|row| ids.iter().position(|id| *id == row.id));
    Ok(rows)
}

/// Without words, skills come by name and the cursor is the last name. With words, it counts the results so far.
pub(crate) async fn search(registry: &Registry, viewer: &Viewer, query: &SearchQuery) -> Result<Page<Found>> {
    let db = registry.db.read();
    let limit = query.limit.unwrap_or(25) as usize;
    if !(1..=200).contains(&limit) {
        return Err(Error::invalid("`limit` must be from 1 to 200"));
    }
    let (skills, mut related) = (filtered(viewer, query), Vec::new());
    let (mut rows, next_cursor) = match query.q.as_deref().map(str::trim).filter(|text| !text.is_empty()) {
        Some(text) => {
            let Some(words) = Words::of(db.get_database_backend(), text) else {
                return Ok(Page { items: Vec::new(), next_cursor: None });
            };
            let skipped = query.cursor.as_deref().map_or(Ok(0), str::parse::<u32>);
            let skipped = skipped.map_err(|_| Error::invalid("`cursor` is not from this search"))? as usize;
            let (name, wanted) = (label_of(text).replace(' ', "-"), skipped + limit + 1);
            let mut ids = ranking::best(db, skills.clone(), (&words, &name), wanted).await?;
            if ids.len() < wanted && query.related.unwrap_or(ids.is_empty()) {
                related = related::best(registry, viewer, skills, (text, &ids), wanted - ids.len()).await?;
                ids.extend(&related);
            }
            let ids = ids.get(skipped..).unwrap_or_default();
            let rows = in_order(registry, viewer, ids).await?;
            (rows, (ids.len() > limit).then(|| (skipped + limit).to_string()))
        }
        None => {
            let after = |skills: Select<_>, last| skills.filter(skill::Column::Name.gt(label_of(last)));
            let skills = skills.apply_if(query.cursor.as_deref(), after).order_by_asc(skill::Column::Name);
            let rows = skills.limit(limit as u64 + 1).all(db).await?;
            let last = (rows.len() > limit).then(|| rows[limit - 1].name.to_string());
            (rows, last)
        }
    };
    rows.truncate(limit);
    let found = |row: skill::Model| {
        let is_related = related.contains(&row.id);
        Found::new(describe(row), is_related)
    };
    Ok(Page { items: rows.into_iter().map(found).collect(), next_cursor })
}

#[derive(Clone, Copy)]
pub(crate) enum Order {
    Name,
    Created,
    Updated,
    Downloads,
    Stars,
}

/// Skills whose names start with `prefix`. Every order but that by name has the highest first.
pub(crate) async fn browse(
    registry: &Registry,
    viewer: &Viewer,
    order: Order,
    prefix: &str,
    skipped: u32,
    limit: u64,
) -> Result<Vec<skill::Model>> {
    let skills = listed(viewer).filter(skill::Column::Name.like(input::like("", &label_of(prefix))));
    let skills = match order {
        Order::Name => skills,
        Order::Created => skills.order_by_desc(skill::Column::Id),
        Order::Updated => skills.order_by_desc(skill::Column::UpdatedAt),
        Order::Downloads => skills.order_by_desc(skill::Column::Downloads),
        Order::Stars => skills.order_by_desc(skill::Column::Stars),
    };
    let skills = skills.order_by_asc(skill::Column::Name).offset(u64::from(skipped)).limit(limit);
    Ok(skills.all(registry.db.read()).await?)
}

/// The skills of the viewer and their teams, with those that have nothing published yet.
pub(crate) async fn owned(registry: &Registry, viewer: &Viewer) -> Result<Vec<SkillSummary>> {
    let actor = viewer.actor()?;
    let owners = actor.teams.iter().chain([&actor.handle]).map(|owner| owner.as_str());
    let skills = skill::Entity::find().filter(skill::Column::Owner.is_in(owners)).filter(viewer.readable());
    let skills = skills.order_by_asc(skill::Column::Listed).order_by_desc(skill::Column::UpdatedAt).limit(12);
    Ok(skills.all(registry.db.read()).await?.into_iter().map(describe).collect())
}
