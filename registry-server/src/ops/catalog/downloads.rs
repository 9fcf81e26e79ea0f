//! Counts downloads in memory and saves them in batches, so that a download never waits for the write lock.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use registry_protocol::SkillName;
use sea_orm::sea_query::{Expr, ExprTrait, OnConflict};
use sea_orm::{ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter};

use crate::db::Text;
use crate::db::tables::{download, skill};
use crate::error::Result;
use crate::ops::access::Viewer;
use crate::registry::{DAY, Registry, now};

#[derive(Default)]
pub(crate) struct Tally(Mutex<HashMap<SkillName, i64>>);

impl Tally {
    fn counts(&self) -> MutexGuard<'_, HashMap<SkillName, i64>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn add(&self, name: &SkillName, count: i64) {
        let mut counts = self.counts();
        match counts.get_mut(name) {
            Some(known) => *known += count,
            None => _ = counts.insert(name.clone(), count),
        }
    }
}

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
    let counts = std::mem::take(&mut *registry.downloads.counts());
    if !counts.is_empty() && save(registry, &counts).await.is_err() {
        counts.into_iter().for_each(|(name, count)| registry.downloads.add(&name, count));
    }
}

async fn save(registry: &Registry, counts: &HashMap<SkillName, i64>) -> Result<()> {
    let write = registry.db.write().await?;
    for (name, &count) in counts {
        let total = skill::Entity::update_many()
            .col_expr(skill::Column::Downloads, Expr::col(skill::Column::Downloads).add(count));
        total.filter(skill::Column::Name.eq(name.as_str())).exec(&*write).await?;
        let row = download::Model { skill: Text(name.clone()), day: now() / DAY, count };
        let add = OnConflict::columns([download::Column::Skill, download::Column::Day])
            .value(download::Column::Count, Expr::col((download::Entity, download::Column::Count)).add(count))
            .to_owned();
        download::Entity::insert(row.into_active_model()).on_conflict(add).exec_without_returning(&*write).await?;
    }
    Ok(write.commit_quietly().await?)
}
