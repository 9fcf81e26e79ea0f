//! Puts the results of a search in order, without scoring all of a great many.

use std::cmp::Reverse;
use std::collections::HashSet;

use sea_orm::sea_query::{Expr, ExprTrait};
use sea_orm::{
    ColumnTrait, ConnectionTrait, DbBackend, FromQueryResult, QueryFilter, QueryOrder, QuerySelect, QueryTrait, Select,
};

use super::words::{Form, Within, Words};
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

/// The ids of the best `wanted` of `skills` that have the words. One that is named `name` comes first.
pub(super) async fn best(
    db: &impl ConnectionTrait,
    skills: Select<skill::Entity>,
    (words, name): (&Words, &str),
    wanted: usize,
) -> Result<Vec<i64>> {
    let ids = skills.select_only().column(Column::Id);
    let matching = |within, form| {
        let mut rows = ids.clone().filter(words.found(within, form));
        // SQLite joins tables in this order. In the other, it would search once for each skill of a category.
        QueryTrait::query(&mut rows).from_clear().from("search").cross_join("skills");
        rows.filter(Expr::col(("search", "rowid")).equals(("skills", "id")))
    };

    let one_more = matching(Within::Everything, Form::Whole).offset(MOST_SCORED as u64);
    if one_more.into_tuple::<i64>().one(db).await?.is_none() {
        let rows = matching(Within::Everything, Form::Prefix).columns(SCORED).expr_as(words.sparseness(), "sparseness");
        let rows: Vec<Match> = rows.limit(MOST_SCORED as u64 + 1).into_model().all(db).await?;
        if rows.len() <= MOST_SCORED {
            return Ok(by_score(rows, words, name).take(wanted).collect());
        }
    }

    // Asked for few rows in order, PostgreSQL would walk the whole table for a rare word instead of using its index.
    let asked = if db.get_database_backend() == DbBackend::Postgres { wanted.max(MOST_SCORED) } else { wanted };
    let (mut best, mut seen) = (Vec::new(), HashSet::new());
    for (within, form) in TIERS {
        let rows = match within {
            Within::Title => {
                matching(within, form).order_by_desc(Column::Name.eq(name)).order_by_desc(Column::Downloads)
            }
            _ => matching(within, form),
        };
        let rows = rows.order_by_asc(Expr::col(("search", "rowid"))).limit(asked as u64);
        best.extend(rows.into_tuple::<i64>().all(db).await?.into_iter().filter(|id| seen.insert(*id)));
        if best.len() >= wanted {
            break;
        }
    }
    best.truncate(wanted);
    Ok(best)
}
