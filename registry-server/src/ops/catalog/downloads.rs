//! Saves the download counts, and reads them back by day.

use std::collections::HashMap;

use registry_protocol::SkillName;
use sea_orm::sea_query::{Expr, ExprTrait, OnConflict};
use sea_orm::{ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter};

use crate::db::tables::{download, skill};
use crate::db::{Text, transact_quietly};
use crate::error::Result;
use crate::ops::access::Viewer;
use crate::registry::Registry;
use crate::time::{DAY, now};

/// A skill's downloads on each of the last `days` days, oldest first, with each day's start.
pub(crate) async fn recent(
    registry: &Registry,
    viewer: &Viewer,
    name: &SkillName,
    days: i64,
) -> Result<Vec<(i64, i64)>> {
    let (db, today) = (registry.db.read(), now() / DAY);
    let skill = viewer.skill(db, name).await?;
    let rows = download::Entity::find()
        .filter(download::Column::Skill.eq(skill.name))
        .filter(download::Column::Day.gt(today - days))
        .all(db)
        .await?;
    Ok((today - days + 1..=today)
        .map(|day| (day * DAY, rows.iter().find(|row| row.day == day).map_or(0, |row| row.count)))
        .collect())
}

/// Counts that can't be saved are kept for the next time.
pub(crate) async fn flush(registry: &Registry) {
    let counts = registry.downloads.take();
    if !counts.is_empty() && save(registry, &counts).await.is_err() {
        for (name, count) in counts {
            registry.downloads.add(&name, count);
        }
    }
}

async fn save(registry: &Registry, counts: &HashMap<SkillName, i64>) -> Result<()> {
    transact_quietly(&registry.db, async |write| {
        for (name, &count) in counts {
            let total = skill::Entity::update_many()
                .col_expr(skill::Column::Downloads, Expr::col(skill::Column::Downloads).add(count));
            total.filter(skill::Column::Name.eq(name.as_str())).exec(write).await?;
            let row = download::Model { skill: Text(name.clone()), day: now() / DAY, count };
            let add = OnConflict::columns([download::Column::Skill, download::Column::Day])
                .value(download::Column::Count, Expr::col((download::Entity, download::Column::Count)).add(count))
                .to_owned();
            download::Entity::insert(row.into_active_model()).on_conflict(add).exec_without_returning(write).await?;
        }
        Ok(())
    })
    .await
}
