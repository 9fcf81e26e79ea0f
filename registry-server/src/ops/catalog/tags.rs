//! Moves the tags that point at versions.

use registry_protocol::api::VersionState;
use registry_protocol::{Event, SkillName, Tag, Version};
use sea_orm::{ActiveModelTrait, EntityTrait, IntoActiveModel};

use super::summary;
use crate::db::tables::dist_tag;
use crate::db::{Only, Text, Write, transact};
use crate::error::{Error, Result};
use crate::ops::access::Viewer;
use crate::ops::{catalog, log};
use crate::registry::Registry;

/// Points a tag at a published version, or removes it. Without its row, `latest` is the highest stable version.
pub(crate) async fn set(
    registry: &Registry,
    viewer: &Viewer,
    name: &SkillName,
    tag: &Tag,
    target: Option<&Version>,
) -> Result<()> {
    registry.mode.require_origin()?;
    let actor = viewer.actor()?;
    transact(&registry.db, async |write| {
        let skill = viewer.skill_to_edit(write, name).await?;
        if let Some(number) = target {
            let state = *catalog::version_of(write, viewer, &skill, number).await?.state;
            if state != VersionState::Published {
                return Err(Error::conflict(format!("{name}@{number} is {state}")).hint("tag a published version"));
            }
        } else if *tag != Tag::latest()
            && dist_tag::Entity::find_by_id((Text(name.clone()), Text(tag.clone()))).only(write).await?.is_none()
        {
            return Err(Error::not_found(format!("`{name}` has no tag `{tag}`"))
                .hint(format!("`registry tag {name}` lists them")));
        }
        point(write, name, tag, target).await?;
        write.audit(
            &actor.handle,
            "tag.move",
            name,
            format!("{tag}: {}", target.map_or_else(|| "removed".to_owned(), Version::to_string)),
        );
        summary::refresh(write, skill).await?;
        Ok(())
    })
    .await
}

/// Records the move, unless the tag is there already.
pub(in crate::ops) async fn point(write: &Write, name: &SkillName, tag: &Tag, target: Option<&Version>) -> Result<()> {
    let (skill, key) = (Text(name.clone()), Text(tag.clone()));
    let current = dist_tag::Entity::find_by_id((skill.clone(), key.clone())).only(write).await?;
    if current.as_ref().map(|row| &*row.version) == target {
        return Ok(());
    }
    dist_tag::Entity::delete_by_id((skill.clone(), key.clone())).exec(write).await?;
    if let Some(number) = target {
        dist_tag::Model { skill, tag: key, version: Text(number.clone()) }.into_active_model().insert(write).await?;
    }
    log::append(write, Event::Tag { name: name.clone(), tag: tag.clone(), version: target.cloned() }).await.map(drop)
}
