//! Who owns a skill, and who can read it.

use registry_protocol::api::{Scope, SkillChange};
use registry_protocol::{Event, Handle, SkillName};
use sea_orm::{ActiveModelTrait, ConnectionTrait, EntityTrait, Set};

use crate::db::tables::{account, skill};
use crate::db::{Only, Text, Write, transact};
use crate::error::{Error, Result};
use crate::ops::access::{Actor, Viewer};
use crate::ops::accounts::{quota, teams, trusted_publishers};
use crate::ops::statements;
use crate::ops::{audit, catalog, log};
use crate::registry::Registry;

/// Nobody is given a skill unasked: it would then be shown under their name.
pub(in crate::ops) async fn check_recipient(db: &impl ConnectionTrait, actor: &Actor, owner: &Handle) -> Result<()> {
    if actor.acts_for(owner) {
        return Ok(());
    }
    if !actor.is_admin() {
        return Err(Error::forbidden(format!("you are in no team named `{owner}`"))
            .hint("`registry whoami` lists your teams; an administrator can choose any owner")
            .on_a_page("choose one of your teams, or ask an administrator"));
    }
    let account = account::Entity::find_by_id(Text(owner.clone())).only(db).await?;
    account.map(drop).ok_or_else(|| Error::invalid(format!("there is no user or team named `{owner}`")))
}

/// The owner that was asked for, or the team that reserved the name's prefix, or the actor.
pub(in crate::ops) async fn owner_for_new(
    db: &impl ConnectionTrait,
    actor: &Actor,
    name: &SkillName,
    asked: Option<&Handle>,
) -> Result<Handle> {
    actor.require_on(Scope::Publish, name)?;
    let reserved = teams::reservation(db, name.as_str()).await?;
    let owner = asked.or(reserved.as_ref().map(|row| &*row.team)).unwrap_or(&actor.handle);
    if let Some(row) =
        reserved.as_ref().filter(|row| !actor.is_admin() && (*row.team != *owner || !actor.acts_for(owner)))
    {
        return Err(Error::forbidden(format!(
            "names that start with `{}-` are reserved for {}",
            *row.prefix, *row.team
        ))
        .hint("choose another name with --name")
        .on_a_page("type another name, or choose that team as the owner"));
    }
    check_recipient(db, actor, owner).await?;
    Ok(owner.clone())
}

/// Checks that the actor may change who owns or reads a skill, by whichever route they ask.
pub(in crate::ops) fn require_owner(actor: &Actor, skill: &skill::Model) -> Result<()> {
    actor.require_full()?;
    if actor.leads(&skill.owner) {
        return Ok(());
    }
    Err(Error::forbidden(format!("only the owner of `{}` can change who owns or reads it", *skill.name))
        .hint("ask an owner, or an administrator"))
}

pub(in crate::ops) async fn set_private(
    write: &Write,
    actor: &Actor,
    skill: skill::Model,
    private: bool,
) -> Result<skill::Model> {
    if skill.private == private {
        return Ok(skill);
    }
    require_owner(actor, &skill)?;
    log::append(write, Event::Visibility { name: skill.name.0.clone(), private }).await?;
    statements::restate_skill(write, &skill.name).await?;
    write.audit(&actor.handle, "skill.visibility", &*skill.name, if private { "private" } else { "public" });
    Ok(skill::ActiveModel { private: Set(private), ..skill.into() }.update(write).await?)
}

pub(crate) async fn change(registry: &Registry, viewer: &Viewer, name: &SkillName, change: &SkillChange) -> Result<()> {
    registry.mode.require_origin()?;
    let actor = viewer.actor()?;
    actor.require_full()?;
    transact(&registry.db, async |write| {
        let skill = viewer.skill(write, name).await?;
        require_owner(actor, &skill)?;
        audit::check_unchanged(write, actor, name, &["skill."]).await?;
        apply(registry, write, actor, skill, change).await?;
        // It is one skill under all of its names.
        for other in catalog::deprecations::other_names(write, name, None).await? {
            if let Some(skill) = catalog::skill_named(write, &other).await? {
                apply(registry, write, actor, skill, change).await?;
            }
        }
        Ok(())
    })
    .await
}

async fn apply(
    registry: &Registry,
    write: &Write,
    actor: &Actor,
    mut skill: skill::Model,
    change: &SkillChange,
) -> Result<()> {
    let name = &skill.name.0.clone();
    if let Some(private) = change.private {
        skill = set_private(write, actor, skill, private).await?;
    }
    if let Some(owner) = change.owner.as_ref().filter(|owner| **owner != *skill.owner) {
        check_recipient(write, actor, owner).await?;
        let bytes = catalog::versions(write, name).await?.iter().map(|row| row.size).sum();
        quota::charge(registry, write, owner, bytes).await?;
        quota::charge(registry, write, &skill.owner, -bytes).await?;
        log::append(write, Event::Owner { name: name.clone(), owner: owner.clone() }).await?;
        statements::restate_skill(write, name).await?;
        for row in trusted_publishers::of(write, name).await? {
            trusted_publishers::end(write, row).await?;
        }
        write.audit(&actor.handle, "skill.transfer", name, format!("{} -> {owner}", *skill.owner));
        skill::ActiveModel { owner: Set(Text(owner.clone())), ..skill.into() }.update(write).await?;
    }
    Ok(())
}
