//! Stars, which only sort lists.

use registry_protocol::SkillName;
use sea_orm::{ActiveModelTrait, EntityTrait, IntoActiveModel, Set};

use crate::db::tables::{skill, star};
use crate::db::{Text, transact};
use crate::error::Result;
use crate::ops::access::Viewer;
use crate::registry::Registry;

/// Says whether that changed anything.
pub(crate) async fn set(registry: &Registry, viewer: &Viewer, name: &SkillName, is_starred: bool) -> Result<bool> {
    let account = Text(viewer.actor()?.handle.clone());
    transact(&registry.db, async |write| {
        let skill = viewer.skill(write, name).await?;
        let had = star::Entity::delete_by_id((skill.name.clone(), account.clone())).exec(write).await?.rows_affected;
        if is_starred {
            let row = star::Model { skill: skill.name.clone(), account };
            star::Entity::insert(row.into_active_model()).exec_without_returning(write).await?;
        }
        let gained = i64::from(is_starred) - had as i64;
        skill::ActiveModel { stars: Set(skill.stars + gained), ..skill.into() }.update(write).await?;
        Ok(gained != 0)
    })
    .await
}
