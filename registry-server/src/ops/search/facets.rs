//! Counts the categories and tags of the skills that a search finds.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use registry_protocol::api::{Category, SearchQuery};
use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait, Select};

use super::fulltext::{Form, Within, Words};
use super::indexing::catch_up;
use super::{TAG, filtered, listed, ranking};
use crate::db::tables::{label, skill};
use crate::error::Result;
use crate::ops::access::Viewer;
use crate::registry::Registry;

const MOST_TAGS: usize = 20;

/// Where the skills to count are.
struct Counted {
    /// Whether all public skills count. Each replica has those counts in memory.
    is_all_public: bool,
    others: Option<Select<skill::Entity>>,
}

async fn counted(registry: &Registry, viewer: &Viewer, query: &SearchQuery) -> Result<Counted> {
    let (db, skills) = (registry.db.read(), filtered(viewer, query));
    let filters = [&query.category, &query.owner, &query.tag];
    let others = match query.q.as_deref().and_then(|text| Words::of(db.get_database_backend(), text)) {
        // So much of the catalog has such a word that its counts would be slow, and say nothing.
        Some(words) if words.is_one_letter() && ranking::is_everywhere(db, &skills, &words).await? => None,
        Some(words) => Some(words.matching(skills, (Within::Everything, Form::Prefix), None)),
        None if query.tools.is_some() || filters.into_iter().flatten().any(|text| !text.is_empty()) => Some(skills),
        None => {
            catch_up(registry).await?;
            // As the index on private skills has it.
            let private = viewer.0.is_some().then(|| listed(viewer).filter(Expr::cust("skills.private")));
            return Ok(Counted { is_all_public: true, others: private });
        }
    };
    Ok(Counted { is_all_public: false, others })
}

/// How many of the skills that `query` finds are in each category.
pub(crate) async fn categories(registry: &Registry, viewer: &Viewer, query: &SearchQuery) -> Result<Vec<Category>> {
    let Counted { is_all_public, others } = counted(registry, viewer, query).await?;
    let (mut counts, category, index) = (BTreeMap::new(), skill::Column::Category, registry.search.clone());
    if is_all_public {
        let public = move || index.read().categories.counts.iter().map(|(name, n)| (name.to_string(), *n)).collect();
        counts = registry.compute(public).await?;
    }
    if let Some(skills) = others {
        let rows = skills.select_only().column(category).column_as(skill::Column::Id.count(), "skills");
        let rows: Vec<(Option<String>, i64)> = rows.group_by(category).into_tuple().all(registry.db.read()).await?;
        for (name, count) in rows.into_iter().filter_map(|(name, count)| Some((name?, count))) {
            *counts.entry(name).or_default() += count as u64;
        }
    }
    Ok(counts.into_iter().map(|(name, skills)| Category { name, skills }).collect())
}

/// The most used catalog tags of the skills that `query` finds.
pub(crate) async fn popular_tags(registry: &Registry, viewer: &Viewer, query: &SearchQuery) -> Result<Vec<String>> {
    let Counted { is_all_public, others } = counted(registry, viewer, query).await?;
    let (mut rows, value, index) = (Vec::<(String, i64)>::new(), label::Column::Value, registry.search.clone());
    if let Some(skills) = others {
        let tags = label::Entity::find().select_only().column(value).column_as(value.count(), "skills");
        let tags = tags
            .filter(label::Column::Skill.in_subquery(skills.select_only().column(skill::Column::Name).into_query()));
        // Written so, neither database starts from the index of all tags.
        let tags = tags.filter(Expr::cust(format!("labels.kind || '' = '{TAG}'"))).group_by(value);
        let tags = tags.order_by_desc(value.count()).order_by_asc(value);
        rows = tags.limit((!is_all_public).then_some(MOST_TAGS as u64)).into_tuple().all(registry.db.read()).await?;
    }
    if !is_all_public {
        return Ok(rows.into_iter().map(|(tag, _)| tag).collect());
    }
    let most_used = move || {
        let indexed = index.read();
        let mut counts = HashMap::<&str, u64>::from_iter(indexed.tags.counts.iter().map(|(tag, n)| (&**tag, *n)));
        for (tag, count) in &rows {
            *counts.entry(tag).or_default() += *count as u64;
        }
        let mut tags = Vec::from_iter(counts.into_iter().map(|(tag, count)| (Reverse(count), tag)));
        tags.sort_unstable();
        tags.into_iter().take(MOST_TAGS).map(|(_, tag)| tag.to_owned()).collect()
    };
    registry.compute(most_used).await
}
