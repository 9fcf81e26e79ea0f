//! Skills that should no longer be used, and the names that skills had before.

use std::collections::BTreeMap;

use registry_protocol::api::Deprecation;
use registry_protocol::{Event, SkillName, Version};
use sea_orm::sea_query::OnConflict;
use sea_orm::{ColumnTrait, Condition, ConnectionTrait, EntityTrait, IntoActiveModel, QueryFilter};

use crate::db::tables::{deprecation, skill};
use crate::db::{Json, Only, Text, Write, transact};
use crate::error::{Error, Result};
use crate::ops::access::{Actor, Viewer};
use crate::ops::{input, log};
use crate::registry::Registry;

/// Those of skills that the viewer may read. A successor that they may not read is left out.
pub(crate) async fn of(
    registry: &Registry,
    viewer: &Viewer,
    names: impl Iterator<Item = &SkillName>,
) -> Result<BTreeMap<SkillName, Deprecation>> {
    let (db, mut all) = (registry.db.read(), BTreeMap::new());
    let rows = deprecation::Entity::find()
        .filter(deprecation::Column::Skill.is_in(names.map(SkillName::as_str)))
        .all(db)
        .await?;
    for deprecation::Model { skill, notice: Json(mut notice), .. } in rows {
        // A skill that was renamed twice is known by its last name.
        while let Some(later) = renamed_to(db, notice.successor.as_ref()).await? {
            notice.successor = Some(later);
        }
        if let Some(successor) = &notice.successor {
            let readable =
                skill::Entity::find().filter(skill::Column::Name.eq(successor.as_str())).filter(viewer.readable());
            notice.successor = readable.only(db).await?.map(|skill| skill.name.0);
        }
        all.insert(skill.0, notice);
    }
    Ok(all)
}

async fn renamed_to(db: &impl ConnectionTrait, name: Option<&SkillName>) -> Result<Option<SkillName>> {
    let Some(name) = name else { return Ok(None) };
    Ok(deprecation::Entity::find_by_id(Text(name.clone())).only(db).await?.and_then(|row| Some(row.renamed_to?.0)))
}

/// An old name is closed for good, so that no lockfile with it ever leads to another skill.
pub(in crate::ops) async fn check_not_renamed(db: &impl ConnectionTrait, name: &SkillName) -> Result<()> {
    match renamed_to(db, Some(name)).await? {
        Some(new) => Err(Error::conflict(format!("`{name}` has been renamed to `{new}`"))
            .hint(format!("use `{new}`, also as `name` in SKILL.md"))),
        None => Ok(()),
    }
}

/// The skill's other names, earlier and later. With a version, only those under which a rename has that very version.
pub(super) async fn other_names(
    db: &impl ConnectionTrait,
    name: &SkillName,
    version: Option<&Version>,
) -> Result<Vec<SkillName>> {
    let (mut names, mut next) = (vec![name.clone()], 0);
    while let Some(name) = names.get(next).cloned() {
        let is_about_it = Condition::any()
            .add(deprecation::Column::Skill.eq(name.as_str()))
            .add(deprecation::Column::RenamedTo.eq(name.as_str()));
        for row in deprecation::Entity::find().filter(is_about_it).all(db).await? {
            let Some(new) =
                row.renamed_to.filter(|_| version.is_none_or(|version| row.copied.as_deref() == Some(version)))
            else {
                continue;
            };
            names.extend([row.skill.0, new.0].into_iter().filter(|other| !names.contains(other)).collect::<Vec<_>>());
        }
        next += 1;
    }
    Ok(names.split_off(1))
}

/// Also for a mirror, which has it from the log.
pub(in crate::ops) async fn store(
    write: &Write,
    name: &SkillName,
    notice: Option<Deprecation>,
    copied: Option<Version>,
) -> Result<()> {
    let Some(notice) = notice else {
        return Ok(deprecation::Entity::delete_by_id(Text(name.clone())).exec(write).await.map(drop)?);
    };
    let renamed_to = notice.successor.clone().filter(|_| notice.renamed).map(Text);
    let row =
        deprecation::Model { skill: Text(name.clone()), notice: Json(notice), renamed_to, copied: copied.map(Text) };
    let again = OnConflict::column(deprecation::Column::Skill)
        .update_columns([deprecation::Column::Notice, deprecation::Column::RenamedTo, deprecation::Column::Copied])
        .to_owned();
    Ok(deprecation::Entity::insert(row.into_active_model())
        .on_conflict(again)
        .exec_without_returning(write)
        .await
        .map(drop)?)
}

pub(in crate::ops) fn require_owner(actor: &Actor, skill: &skill::Model) -> Result<()> {
    actor.require_full()?;
    if actor.leads(&skill.owner) {
        return Ok(());
    }
    Err(Error::forbidden(format!("only the owner of `{}` can deprecate or rename it", *skill.name))
        .hint("ask an owner, or an administrator"))
}

/// With no notice, undoes a deprecation.
pub(crate) async fn set(
    registry: &Registry,
    viewer: &Viewer,
    name: &SkillName,
    mut notice: Option<Deprecation>,
) -> Result<()> {
    registry.mode.require_origin()?;
    let actor = viewer.actor()?;
    transact(&registry.db, async |write| {
        let skill = viewer.skill(write, name).await?;
        require_owner(actor, &skill)?;
        check_not_renamed(write, name).await?;
        if let Some(notice) = &mut notice {
            (notice.reason, notice.renamed) = (input::required("reason", &notice.reason)?, false);
            if let Some(successor) = &notice.successor {
                let other = viewer.skill(write, successor).await?;
                if successor == name || !other.offered {
                    return Err(Error::invalid("its successor must be another skill, with a published version"));
                }
                if other.private && !(skill.private && skill.owner == other.owner) {
                    return Err(Error::invalid(format!(
                        "`{successor}` is private, and the readers of `{name}` would learn of it"
                    )));
                }
            }
        }
        if deprecation::Entity::find_by_id(Text(name.clone())).only(write).await?.map(|row| row.notice.0) == notice {
            return Ok(());
        }
        let detail = notice.as_ref().map(|notice| notice.in_words(name)).unwrap_or_default();
        write.audit(
            &actor.handle,
            if notice.is_some() { "skill.deprecate" } else { "skill.undeprecate" },
            name,
            detail,
        );
        log::append(write, Event::Deprecation { name: name.clone(), notice: notice.clone() }).await?;
        store(write, name, notice, None).await
    })
    .await
}
