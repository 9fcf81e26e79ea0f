//! Keeps this replica's search index in step with the database, and makes the skills' vectors.

use std::collections::HashMap;

use registry_protocol::Hash;
use registry_search::{Summary, Vector};
use sea_orm::sea_query::OnConflict;
use sea_orm::{ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter, QueryOrder, QuerySelect, QueryTrait};

use crate::db::tables::{skill, skill_change, skill_vector};
use crate::db::{self, Job, Text, transact_quietly};
use crate::error::{Error, Result};
use crate::registry::Registry;

const ROWS_AT_ONCE: usize = 500;
/// Vectors that are made before any is stored.
const MADE_AT_ONCE: usize = 32;
/// Raising it has every vector made again.
const VECTOR_FORMAT: u32 = 1;

pub(super) fn summary_of(skill: &skill::Model) -> Summary {
    Summary {
        name: skill.name.to_string(),
        title: skill.display_name.clone(),
        labels: format!("{} {}", skill.category.as_deref().unwrap_or_default(), skill.tags.join(" ")),
        description: skill.description.clone().unwrap_or_default(),
    }
}

async fn apply(registry: &Registry, skills: Vec<skill::Model>) -> Result<()> {
    let index = registry.search.clone();
    let work = move || {
        let mut indexed = index.write();
        for skill in skills {
            let is_shown = skill.offered && !skill.withdrawn;
            let is_counted = is_shown && !skill.private;
            indexed.categories.set(skill.id, skill.category.iter().filter(|_| is_counted));
            indexed.tags.set(skill.id, skill.tags.iter().filter(|_| is_counted));
            if !is_shown {
                indexed.words.remove(skill.id as u32);
                continue;
            }
            indexed.words.set(skill.id as u32, &summary_of(&skill), !skill.private);
            if index.model.is_some() {
                indexed.unembedded.insert(skill.id);
            }
        }
    };
    registry.compute(work).await
}

/// Reads what any replica has changed since the last time.
pub(crate) async fn catch_up(registry: &Registry) -> Result<()> {
    let (db, mut position) = (registry.db.read(), registry.search.position.lock().await);
    // Read first, so that what is written meanwhile is read again next time.
    let generation = db::clock(db).await?.generation;
    if position.generation == Some(generation) {
        return Ok(());
    }
    let since = *position.generation.get_or_insert(generation - 1);
    let changes = skill_change::Entity::find().filter(skill_change::Column::Generation.gte(since));
    let changed: Vec<i64> = changes.select_only().column(skill_change::Column::Id).into_tuple().all(db).await?;
    for ids in changed.chunks(ROWS_AT_ONCE) {
        apply(registry, skill::Entity::find().filter(skill::Column::Id.is_in(ids.to_vec())).all(db).await?).await?;
    }
    loop {
        let new = skill::Entity::find().filter(skill::Column::Id.gt(position.last_id));
        let new = new.order_by_asc(skill::Column::Id).limit(ROWS_AT_ONCE as u64).all(db).await?;
        let Some(last) = new.last().map(|skill| skill.id) else { break };
        apply(registry, new).await?;
        position.last_id = last;
    }
    position.generation = Some(generation);
    Ok(())
}

/// Makes and stores the vectors of these skills, each of which comes with its text and that text's source.
async fn make(registry: &Registry, skills: Vec<(i64, String, Hash)>) -> Result<Vec<skill_vector::Model>> {
    let index = registry.search.clone();
    let work = move || {
        let Some(loaded) = &index.model else { return Ok(Vec::new()) };
        let row = |(id, text, source): (i64, String, Hash)| {
            let vector = loaded.model.embed(&text).map_err(Error::internal)?.to_bytes();
            Ok(skill_vector::Model { id, source: Text(source), vector })
        };
        skills.into_iter().map(row).collect::<Result<Vec<_>>>()
    };
    let rows = registry.capacity.embedding.run(work).await??;
    transact_quietly(&registry.db, async |write| {
        use skill_vector::Column::{Id, Source, Vector};
        let insert = skill_vector::Entity::insert_many(rows.iter().cloned().map(IntoActiveModel::into_active_model));
        let replace = OnConflict::column(Id).update_columns([Source, Vector]).to_owned();
        insert.on_conflict(replace).exec_without_returning(write).await
    })
    .await?;
    Ok(rows)
}

/// Gives each waiting skill its stored vector. One replica at a time makes those that are not stored yet.
pub(crate) async fn embed_waiting(registry: &Registry) -> Result<()> {
    let (db, Some(loaded)) = (registry.db.read(), &registry.search.model) else { return Ok(()) };
    let mut after = 0;
    loop {
        catch_up(registry).await?;
        let index = registry.search.clone();
        let next = move || Vec::from_iter(index.read().unembedded.range(after + 1..).take(ROWS_AT_ONCE).copied());
        let (ids, seen) = {
            let position = registry.search.position.lock().await;
            (registry.compute(next).await?, position.generation)
        };
        let Some(&last) = ids.last() else { return Ok(()) };
        let stored = skill_vector::Entity::find().filter(skill_vector::Column::Id.is_in(ids.clone())).all(db).await?;
        let mut stored: HashMap<_, _> = stored.into_iter().map(|row| (row.id, row)).collect();
        let (mut ready, mut lacking) = (Vec::new(), Vec::new());
        let skills = skill::Entity::find().filter(skill::Column::Id.is_in(ids.clone())).order_by_asc(skill::Column::Id);
        for skill in skills.all(db).await? {
            let text = summary_of(&skill).as_sentence();
            let source = Hash::of(format!("{VECTOR_FORMAT} {} {text}", loaded.fingerprint));
            match stored.remove(&skill.id).filter(|row| *row.source == source) {
                Some(row) => ready.push(row),
                None => lacking.push((skill.id, text, source)),
            }
        }
        after = last;
        if !lacking.is_empty() {
            lacking.truncate(MADE_AT_ONCE);
            let last_made = lacking[lacking.len() - 1].0;
            let Some(made) = registry.db.alone(Job::Vectors, make(registry, lacking)).await? else {
                return place(registry, ready, seen).await;
            };
            ready.extend(made?);
            after = last_made;
        }
        place(registry, ready, seen).await?;
    }
}

/// Puts vectors into the index. A skill that has changed since the generation that was `seen` goes on waiting.
async fn place(registry: &Registry, rows: Vec<skill_vector::Model>, seen: Option<i64>) -> Result<()> {
    let (index, _position) = (registry.search.clone(), registry.search.position.lock().await);
    let changes = skill_change::Entity::find().select_only().column(skill_change::Column::Id);
    let changes = changes.apply_if(seen, |changes, seen| changes.filter(skill_change::Column::Generation.gte(seen)));
    let changed: Vec<i64> = changes.into_tuple().all(registry.db.read()).await?;
    let work = move || {
        let mut indexed = index.write();
        for skill_vector::Model { id, vector, .. } in rows {
            if indexed.vectors.len() <= id as usize {
                indexed.vectors.resize(id as usize + 1, None);
            }
            indexed.vectors[id as usize] = Some(Vector::from_bytes(&vector));
            if !changed.contains(&id) {
                indexed.unembedded.remove(&id);
            }
        }
    };
    registry.compute(work).await
}
