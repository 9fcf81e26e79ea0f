//! Finds a new account that publishes many skills at once.

use registry_protocol::SkillName;
use registry_protocol::api::Role;
use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait};

use super::Subject;
use crate::db::tables::{account, skill, version};
use crate::db::{Only, Text};
use crate::error::Result;
use crate::time::DAY;

const NEW_ACCOUNT_AGE: i64 = 7 * DAY;
/// How many new skills in a day are not yet a burst.
const MOST_IN_A_DAY: usize = 5;
const MOST_LISTED: u64 = 30;

/// Reviewers and administrators are never newcomers, since they are the ones who fill a new registry.
pub(super) async fn is_newcomer(db: &impl ConnectionTrait, subject: &Subject<'_>) -> Result<bool> {
    let is_new =
        |row: account::Model| *row.role < Role::Reviewer && subject.created_at - row.created_at < NEW_ACCOUNT_AGE;
    Ok(subject.is_first
        && account::Entity::find_by_id(Text(subject.publisher.clone())).only(db).await?.is_some_and(is_new))
}

/// The publisher's other new skills of the last day, if with this one they are a burst.
pub(super) async fn around(db: &impl ConnectionTrait, subject: &Subject<'_>) -> Result<Vec<SkillName>> {
    let theirs = version::Entity::find()
        .select_only()
        .column(version::Column::Skill)
        .filter(version::Column::Publisher.eq(subject.publisher.as_str()))
        .filter(version::Column::Id.lt(subject.id));
    let recent = skill::Entity::find()
        .select_only()
        .column(skill::Column::Name)
        .filter(skill::Column::CreatedAt.between(subject.created_at - DAY, subject.created_at))
        .filter(skill::Column::Private.eq(false))
        .filter(skill::Column::Name.in_subquery(theirs.into_query()))
        .order_by_desc(skill::Column::CreatedAt);
    let names: Vec<Text<SkillName>> = recent.limit(MOST_LISTED).into_tuple().all(db).await?;
    Ok(if names.len() < MOST_IN_A_DAY { Vec::new() } else { names.into_iter().map(|name| name.0).collect() })
}
