//! Puts the results of a search in order, without scoring all of a great many.

use std::cmp::Reverse;
use std::collections::HashSet;

use sea_orm::{ColumnTrait, ConnectionTrait, FromQueryResult, QueryFilter, QueryOrder, QuerySelect, Select};

use super::fulltext::{Form, Within, Words};
use crate::db::Json;
use crate::db::tables::skill::{self, Column};
use crate::error::Result;

/// Scoring reads every match. Past this many, they go by where the words are.
const MOST_SCORED: usize = 250;
/// A skill is shown with the first of these that it fits: the most downloaded titles first, and otherwise the oldest.
const TIERS: [(Within, Form); 5] = [
    (Within::Title, Form::Prefix),
    (Within::Summary, Form::Whole),
    (Within::Summary, Form::Prefix),
    (Within::Everything, Form::Whole),
    (Within::Everything, Form::Prefix),
];

/// A short word is common if so many of so many oldest skills have it.
const COMMON: (usize, i64) = (20, 1000);

const SCORED: [Column; 6] =
    [Column::Name, Column::DisplayName, Column::Category, Column::Tags, Column::Description, Column::Downloads];

#[derive(FromQueryResult)]
struct Match {
    id: i64,
    name: String,
    display_name: String,
    category: Option<String>,
    tags: Json<Vec<String>>,
    description: Option<String>,
    downloads: i64,
    sparseness: f64,
}

fn by_score(rows: Vec<Match>, words: &Words, name: &str) -> impl Iterator<Item = i64> {
    let lead = |row: &Match| {
        let labels = format!("{} {}", row.category.as_deref().unwrap_or_default(), row.tags.join(" "));
        let summary =
            [format!("{} {}", row.name, row.display_name), labels, row.description.clone().unwrap_or_default()];
        Reverse((row.name == name, words.score(summary)))
    };
    let mut rows: Vec<_> = rows.into_iter().map(|row| (lead(&row), row)).collect();
    rows.sort_by(|(lead_a, a), (lead_b, b)| {
        let by_use = (Reverse(a.downloads), &a.name).cmp(&(Reverse(b.downloads), &b.name));
        lead_a.cmp(lead_b).then(a.sparseness.total_cmp(&b.sparseness)).then(by_use)
    });
    rows.into_iter().map(|(_, row)| row.id)
}

/// The first `wanted` ids that `rows` gives. It is asked within the lowest of `bounds` that is likely to hold them.
async fn first(
    db: &impl ConnectionTrait,
    bounds: &[usize],
    rows: impl Fn(Option<usize>) -> Select<skill::Entity>,
    wanted: usize,
) -> Result<Vec<i64>> {
    let ids = |bound| rows(bound).limit(wanted as u64).into_tuple::<i64>().all(db);
    let mut needed = wanted;
    while let Some(&bound) = bounds.iter().find(|bound| **bound >= needed) {
        let found = ids(Some(bound)).await?;
        if found.len() == wanted {
            return Ok(found);
        }
        needed = bound * wanted / (found.len() + 1) + 1;
    }
    Ok(ids(None).await?)
}

/// For a short word that is common, checking skills in order finds the first matches sooner than the index finds all.
async fn is_common(
    db: &impl ConnectionTrait,
    ids: &Select<skill::Entity>,
    words: &Words,
    within: Within,
) -> Result<bool> {
    if !words.is_short() {
        return Ok(false);
    }
    let (fewest, oldest) = COMMON;
    let found = ids.clone().filter(Column::Id.lte(oldest)).filter(words.on_skill(within)).order_by_asc(Column::Id);
    Ok(found.limit(fewest as u64).into_tuple::<i64>().all(db).await?.len() == fewest)
}

/// Whether it is a short word that too many of `skills` have to score them.
pub(super) async fn is_everywhere(
    db: &impl ConnectionTrait,
    skills: &Select<skill::Entity>,
    words: &Words,
) -> Result<bool> {
    let ids = skills.clone().select_only().column(Column::Id);
    if !is_common(db, &ids, words, Within::Everything).await? {
        return Ok(false);
    }
    let one_too_many =
        ids.filter(words.on_skill(Within::Everything)).order_by_asc(Column::Id).offset(MOST_SCORED as u64);
    Ok(!one_too_many.limit(1).into_tuple::<i64>().all(db).await?.is_empty())
}

/// The first `wanted` with a common short word, in the order of their tier.
async fn walk(
    db: &impl ConnectionTrait,
    ids: &Select<skill::Entity>,
    (words, name): (&Words, &str),
    within: Within,
    wanted: usize,
) -> Result<Vec<i64>> {
    let (mut rows, mut found) = (ids.clone().filter(words.on_skill(within)), Vec::new());
    if within == Within::Title {
        found = rows.clone().filter(Column::Name.eq(name)).into_tuple().all(db).await?;
        rows = rows.order_by_desc(Column::Downloads);
    }
    found.extend(rows.order_by_asc(Column::Id).limit(wanted as u64).into_tuple::<i64>().all(db).await?);
    Ok(found)
}

/// The ids of the best `wanted` of `skills` that have the words. One that is named `name` comes first.
pub(super) async fn best(
    db: &impl ConnectionTrait,
    skills: Select<skill::Entity>,
    (words, name): (&Words, &str),
    wanted: usize,
) -> Result<Vec<i64>> {
    let is_everywhere = is_everywhere(db, &skills, words).await?;
    let ids = skills.select_only().column(Column::Id);
    let matching = |tier, bound| words.matching(ids.clone(), tier, bound);

    // Whole words tell cheaply that there are too many matches to score. A sentence seldom has that many.
    let whole = |bound| matching((Within::Everything, Form::Whole), bound);
    if !is_everywhere
        && (words.is_sentence() || first(db, words.bounds(), whole, MOST_SCORED + 1).await?.len() <= MOST_SCORED)
    {
        let rows = matching((Within::Everything, Form::Prefix), None).columns(SCORED);
        let rows = rows.expr_as(words.sparseness(), "sparseness").limit(MOST_SCORED as u64 + 1);
        let rows: Vec<Match> = rows.into_model().all(db).await?;
        if rows.len() <= MOST_SCORED {
            return Ok(by_score(rows, words, name).take(wanted).collect());
        }
    }

    let (mut best, mut seen) = (Vec::new(), HashSet::new());
    for tier in TIERS {
        let is_by_age = tier.0 != Within::Title;
        let rows = |bound| {
            let mut rows = matching(tier, bound);
            if !is_by_age {
                rows = rows.order_by_desc(Column::Name.eq(name)).order_by_desc(Column::Downloads);
            }
            rows.order_by_asc(words.age())
        };
        let found = if tier.1 == Form::Prefix && is_common(db, &ids, words, tier.0).await? {
            walk(db, &ids, (words, name), tier.0, wanted).await?
        } else {
            first(db, if is_by_age { words.bounds() } else { &[] }, rows, wanted).await?
        };
        best.extend(found.into_iter().filter(|id| seen.insert(*id)));
        if best.len() >= wanted {
            break;
        }
    }
    best.truncate(wanted);
    Ok(best)
}
