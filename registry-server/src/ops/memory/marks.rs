//! Finds the versions that have something in common with another, by index.

use registry_protocol::api::VersionState;
use registry_protocol::{Handle, Hash, SkillName, Version};
use sea_orm::sea_query::{Asterisk, Expr, ExprTrait, OnConflict, Order, Query, UnionType};
use sea_orm::{
    ColumnTrait, Condition, ConnectionTrait, EntityTrait, FromQueryResult, IntoActiveModel, QueryFilter, QuerySelect,
};

use crate::db::tables::{mark, skill, version};
use crate::db::{Text, Write};
use crate::error::Result;

/// For each mark. This bounds the work, however common a mark is.
const MOST_HOLDERS: u64 = 30;

/// A mark is stored, so this must never change.
pub(super) fn of(kind: &str, value: &str) -> i64 {
    let hash = Hash::of(format!("{kind}\0{value}"));
    // Small enough for any reader of a backup's JSON to keep exactly.
    hash.as_bytes()[..6].iter().fold(0, |number, byte| number << 8 | i64::from(*byte))
}

pub(super) async fn store(write: &Write, version: i64, values: impl IntoIterator<Item = i64>) -> Result<()> {
    let rows: Vec<_> = values.into_iter().map(|value| mark::Model { value, version }.into_active_model()).collect();
    if !rows.is_empty() {
        let known = OnConflict::columns([mark::Column::Value, mark::Column::Version]).do_nothing().to_owned();
        mark::Entity::insert_many(rows).on_conflict(known).exec_without_returning(write).await?;
    }
    Ok(())
}

/// A version of a public skill that has a mark.
#[derive(FromQueryResult)]
pub(super) struct Holder {
    pub(super) value: i64,
    pub(super) id: i64,
    pub(super) skill: Text<SkillName>,
    pub(super) version: Text<Version>,
    pub(super) owner: Text<Handle>,
}

/// The versions that are published, and that a reviewer has approved or acknowledged.
pub(super) fn is_accepted() -> Condition {
    let is_published = version::Column::State.eq(Text(VersionState::Published));
    Condition::all()
        .add(is_published)
        .add(version::Column::InQueue.eq(false))
        .add(version::Column::Review.is_not_null())
}

/// For each of `values`, the first versions in this order that have it and pass `filter`.
pub(super) async fn holders(
    db: &impl ConnectionTrait,
    values: &[i64],
    filter: Condition,
    order: Order,
) -> Result<Vec<Holder>> {
    if values.is_empty() {
        return Ok(Vec::new());
    }
    // Most marks are new, and the query below takes longer to compile than this one takes to say so.
    let known = mark::Entity::find().select_only().column(mark::Column::Value).distinct();
    let values: Vec<i64> = known.filter(mark::Column::Value.is_in(values.iter().copied())).into_tuple().all(db).await?;
    let of_one = |value: &i64| {
        let rows = Query::select()
            .column((mark::Entity, mark::Column::Value))
            .columns(
                [version::Column::Id, version::Column::Skill, version::Column::Version].map(|it| (version::Entity, it)),
            )
            .column((skill::Entity, skill::Column::Owner))
            .from(mark::Entity)
            .inner_join(
                version::Entity,
                Expr::col((version::Entity, version::Column::Id)).equals((mark::Entity, mark::Column::Version)),
            )
            .inner_join(
                skill::Entity,
                Expr::col((skill::Entity, skill::Column::Name)).equals((version::Entity, version::Column::Skill)),
            )
            .cond_where(
                Condition::all()
                    .add(mark::Column::Value.eq(*value))
                    .add(skill::Column::Private.eq(false))
                    .add(filter.clone()),
            )
            .order_by((mark::Entity, mark::Column::Version), order.clone())
            .limit(MOST_HOLDERS)
            .take();
        Query::select().column(Asterisk).from_subquery(rows, "holders").take()
    };
    let Some(all) = values.iter().map(of_one).reduce(|mut all, more| all.union(UnionType::All, more).take()) else {
        return Ok(Vec::new());
    };
    let rows = db.query_all(&all).await?;
    Ok(rows.iter().map(|row| Holder::from_query_result(row, "")).collect::<Result<_, _>>()?)
}
