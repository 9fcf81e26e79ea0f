//! Finds the skills that are near a request or another skill, by their words and, with a model, by their meaning.

use std::collections::HashSet;

use registry_protocol::SkillName;
use registry_protocol::api::{Published, SkillSummary};
use registry_search::Vector;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QuerySelect, Select};

use super::indexing::{catch_up, summary_of};
use super::{describe, in_order, listed};
use crate::db::Only;
use crate::db::tables::{skill, version};
use crate::error::{Error, Result};
use crate::ops::access::Viewer;
use crate::registry::Registry;
use crate::search_index::Indexed;

/// What the best match by words adds to a skill's similarity.
const WORD_WEIGHT: f32 = 0.2;
/// The similarity from which a skill is related to a request, with no word in common.
const RELATED: f32 = 0.2;
/// The same for a skill that is like another, and for one that seems to do the same.
const SIMILAR: f32 = 0.5;
const SAME: f32 = 0.75;
const MOST_SIMILAR: usize = 5;
/// So many of the best are checked by their ids. If too few of them may be shown, all that may be are read.
const CHECKED_FIRST: usize = 250;

/// Skills' ids with their scores.
type Scored = Vec<(i64, f32)>;

/// The ids of the best `count`, and of equal ones the oldest.
fn top(scored: &mut Scored, count: usize) -> Vec<i64> {
    let order = |a: &(i64, f32), b: &(i64, f32)| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0));
    let count = count.min(scored.len());
    if count < scored.len() {
        scored.select_nth_unstable_by(count, order);
    }
    scored[..count].sort_unstable_by(order);
    scored[..count].iter().map(|(id, _)| *id).collect()
}

/// The best `wanted` that are among `skills`. No number of hidden ones can push one of those out.
async fn best_of(
    registry: &Registry,
    skills: Select<skill::Entity>,
    mut scored: Scored,
    wanted: usize,
) -> Result<Vec<i64>> {
    let (db, ids) = (registry.db.read(), skills.select_only().column(skill::Column::Id));
    if wanted <= CHECKED_FIRST {
        let mut best = top(&mut scored, (wanted * 3).min(CHECKED_FIRST));
        let is_all = best.len() == scored.len();
        let shown: Vec<i64> = ids.clone().filter(skill::Column::Id.is_in(best.clone())).into_tuple().all(db).await?;
        best.retain(|id| shown.contains(id));
        if is_all || best.len() >= wanted {
            best.truncate(wanted);
            return Ok(best);
        }
    }
    let shown = HashSet::<i64>::from_iter(ids.into_tuple::<i64>().all(db).await?);
    scored.retain(|(id, _)| shown.contains(id));
    Ok(top(&mut scored, wanted))
}

fn similarity(indexed: &Indexed, id: usize, to: &Vector) -> Option<f32> {
    Some(indexed.vectors.get(id)?.as_ref()?.similarity(to))
}

fn score(indexed: &Indexed, text: &str, meaning: Option<&Vector>, only_public: bool) -> Scored {
    let words = indexed.words.scores(text);
    let is_public = |id: usize| indexed.words.is_public(id);
    let best = (0..words.len()).filter(|id| is_public(*id)).map(|id| words[id]).fold(1.0, f32::max);
    let mut scored = Vec::new();
    for (id, by_words) in words.into_iter().enumerate() {
        if only_public && !is_public(id) {
            continue;
        }
        let by_meaning = meaning.and_then(|meaning| similarity(indexed, id, meaning)).unwrap_or(0.0);
        if by_words > 0.0 || by_meaning >= RELATED {
            scored.push((id as i64, by_meaning + WORD_WEIGHT * by_words / best));
        }
    }
    scored
}

/// The ids of the `wanted` of `skills` that suit `text` best, without those that were `found` already.
pub(super) async fn best(
    registry: &Registry,
    viewer: &Viewer,
    skills: Select<skill::Entity>,
    (text, found): (&str, &[i64]),
    wanted: usize,
) -> Result<Vec<i64>> {
    catch_up(registry).await?;
    let (index, text, only_public) = (registry.search.clone(), text.to_owned(), viewer.0.is_none());
    let found = HashSet::<i64>::from_iter(found.iter().copied());
    let work = move || {
        let meaning = index.model.as_ref().map(|loaded| loaded.model.embed(&text)).transpose()?;
        let mut scored = score(&index.read(), &text, meaning.as_ref(), only_public);
        scored.retain(|(id, _)| !found.contains(id));
        Ok::<_, registry_search::ModelError>(scored)
    };
    best_of(registry, skills, registry.compute(work).await?.map_err(Error::internal)?, wanted).await
}

/// The other skills whose similarity to this one is at least `least`.
async fn near(registry: &Registry, viewer: &Viewer, skill: skill::Model, least: f32) -> Result<Vec<SkillSummary>> {
    let index = registry.search.clone();
    let work = move || {
        let Some(loaded) = &index.model else { return Ok(Vec::new()) };
        let known = index.read().vectors.get(skill.id as usize).cloned().flatten();
        let own = known.map_or_else(|| loaded.model.embed(&summary_of(&skill).as_sentence()), Ok)?;
        let indexed = index.read();
        let all = (0..indexed.vectors.len()).filter_map(|id| Some((id as i64, similarity(&indexed, id, &own)?)));
        Ok::<_, registry_search::ModelError>(all.filter(|(id, score)| *id != skill.id && *score >= least).collect())
    };
    let scored = registry.compute(work).await?.map_err(Error::internal)?;
    let ids = best_of(registry, listed(viewer), scored, MOST_SIMILAR).await?;
    Ok(in_order(registry, viewer, &ids).await?.into_iter().map(describe).collect())
}

/// The skills that are most like this one. With no model there are none.
pub(crate) async fn similar(registry: &Registry, viewer: &Viewer, name: &SkillName) -> Result<Vec<SkillSummary>> {
    if registry.search.model.is_none() {
        return Ok(Vec::new());
    }
    near(registry, viewer, viewer.skill(registry.db.read(), name).await?, SIMILAR).await
}

/// For the author of a new skill: a line that names the skills that seem to do the same.
pub(crate) async fn hint_at_publish(
    registry: &Registry,
    viewer: &Viewer,
    published: &Published,
) -> Result<Option<String>> {
    if registry.search.model.is_none() || published.unchanged {
        return Ok(None);
    }
    let (db, name) = (registry.db.read(), &published.name);
    let skill = skill::Entity::find().filter(skill::Column::Name.eq(name.as_str())).only(db).await?;
    let versions = version::Entity::find().filter(version::Column::Skill.eq(name.as_str())).limit(2).all(db).await?;
    let (Some(skill), [_]) = (skill, &versions[..]) else { return Ok(None) };
    let names = Vec::from_iter(near(registry, viewer, skill, SAME).await?.iter().map(|it| format!("`{}`", it.name)));
    Ok((!names.is_empty()).then(|| format!("`{name}` is much like what is here already: {}", names.join(", "))))
}
