//! Puts the results of a search in order, at a cost that doesn't grow with their number.

use std::collections::HashSet;

use sea_orm::sea_query::{Expr, ExprTrait};
use sea_orm::{ColumnTrait, ConnectionTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait, Select};

use super::words::{Form, Within, Words};
use crate::db::tables::skill;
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

/// The ids of the best `wanted` of `skills` that have the words. One that is named `name` comes first.
pub(super) async fn best(
    db: &impl ConnectionTrait,
    skills: Select<skill::Entity>,
    (words, name): (&Words, &str),
    wanted: usize,
) -> Result<Vec<i64>> {
    let ids = skills.select_only().column(skill::Column::Id);
    let matching = |within, form| {
        let mut rows = ids.clone().filter(words.found(within, form));
        // SQLite joins tables in this order. In the other, it would search once for each skill of a category.
        QueryTrait::query(&mut rows).from_clear().from("search").cross_join("skills");
        rows.filter(Expr::col(("search", "rowid")).equals(("skills", "id")))
    };

    let one_more = matching(Within::Everything, Form::Whole).offset(MOST_SCORED as u64);
    if one_more.into_tuple::<i64>().one(db).await?.is_none() {
        let rows = matching(Within::Everything, Form::Prefix).column(skill::Column::Name).expr(words.rank());
        let mut rows: Vec<(i64, String, f64)> = rows.limit(MOST_SCORED as u64 + 1).into_tuple().all(db).await?;
        if rows.len() <= MOST_SCORED {
            rows.sort_by(|a, b| (b.1 == name).cmp(&(a.1 == name)).then(a.2.total_cmp(&b.2)).then(a.1.cmp(&b.1)));
            return Ok(rows.into_iter().take(wanted).map(|(id, ..)| id).collect());
        }
    }

    let (mut best, mut seen) = (Vec::new(), HashSet::new());
    for (within, form) in TIERS {
        let rows = match within {
            Within::Title => matching(within, form)
                .order_by_desc(skill::Column::Name.eq(name))
                .order_by_desc(skill::Column::Downloads),
            _ => matching(within, form),
        };
        let rows = rows.order_by_asc(Expr::col(("search", "rowid"))).limit(wanted as u64);
        best.extend(rows.into_tuple::<i64>().all(db).await?.into_iter().filter(|id| seen.insert(*id)));
        if best.len() >= wanted {
            break;
        }
    }
    best.truncate(wanted);
    Ok(best)
}
