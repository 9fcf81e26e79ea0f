//! Named sets of skills, each with a range. Their names are apart from those of skills.

use registry_protocol::api::{Collection, CollectionChange, CollectionSummary, Member, NewCollection, Role, Scope};
use registry_protocol::{Audience, Selector, SkillName};
use sea_orm::{
    ActiveModelTrait, ColumnTrait, Condition, ConnectionTrait, EntityTrait, IntoActiveModel, PaginatorTrait,
    QueryFilter, QueryOrder, Set,
};

use super::installable::Installable;
use super::ownership;
use crate::db::tables::{assignment, collection, member};
use crate::db::{Only, Text, Write, transact};
use crate::error::{Error, Result};
use crate::ops::access::{Actor, Viewer};
use crate::ops::{audit, input, statements};
use crate::registry::Registry;
use crate::time::now;

const MOST_MEMBERS: u64 = 500;
const MOST_FOR_ONE_OWNER: u64 = 200;

/// A token that is limited to some skills is not for private collections.
fn readable(viewer: &Viewer) -> Condition {
    let public = Condition::any().add(collection::Column::Private.eq(false));
    match viewer.0.as_ref().filter(|actor| actor.names.is_empty()) {
        Some(actor) if actor.role == Role::Admin => public.add(collection::Column::Private.eq(true)),
        Some(actor) => {
            public.add(collection::Column::Owner.is_in(actor.teams.iter().chain([&actor.handle]).map(|it| it.as_str())))
        }
        None => public,
    }
}

pub(in crate::ops) async fn find(
    db: &impl ConnectionTrait,
    viewer: &Viewer,
    name: &SkillName,
) -> Result<collection::Model> {
    let row = collection::Entity::find_by_id(Text(name.clone())).filter(readable(viewer)).only(db).await?;
    row.ok_or_else(|| {
        Error::not_found(format!("there is no collection named `{name}`")).hint("`registry collection list` shows them")
    })
}

fn summary(row: collection::Model) -> CollectionSummary {
    let collection::Model { name, owner, private, description, updated_at } = row;
    CollectionSummary { name: name.0, owner: owner.0, private, description, updated_at }
}

pub(crate) async fn list(registry: &Registry, viewer: &Viewer) -> Result<Vec<CollectionSummary>> {
    let rows = collection::Entity::find().filter(readable(viewer)).order_by_asc(collection::Column::Name);
    Ok(rows.all(registry.db.read()).await?.into_iter().map(summary).collect())
}

/// A collection, and the installable versions of each member.
pub(crate) async fn show(
    registry: &Registry,
    viewer: &Viewer,
    name: &SkillName,
) -> Result<(Collection, Vec<Installable>)> {
    let db = registry.db.read();
    if let Some(origin) = registry.mode.mirror_of() {
        return Err(Error::not_found("a mirror has no collections")
            .hint(format!("see its skills at {origin}/collections/{name}")));
    }
    let summary = summary(find(db, viewer, name).await?);
    let rows = member::Entity::find().filter(member::Column::Collection.eq(name.as_str()));
    let rows = rows.order_by_asc(member::Column::Skill).all(db).await?;
    let installables =
        Installable::named(registry, viewer, &rows.iter().map(|row| &*row.skill).collect::<Vec<_>>()).await?;
    let describe = |installable: &Installable| {
        let range = rows.iter().find(|row| row.skill == installable.skill.name)?.selector.0.clone();
        let version = installable.pick(&range).ok().map(|row| row.version.0.clone());
        Some(Member {
            name: installable.skill.name.0.clone(),
            range,
            version,
            description: installable.skill.description.clone(),
        })
    };
    let skills = installables.iter().filter_map(describe).collect();
    Ok((Collection { summary, skills, incomplete: installables.len() < rows.len() }, installables))
}

/// A member that keeps somebody who reads a collection from installing it.
pub(crate) struct Obstacle {
    pub(crate) collection: SkillName,
    pub(crate) skill: SkillName,
    pub(crate) cause: &'static str,
}

/// The obstacles in the collections of the viewer and their teams, or in the one that is named, if they curate it.
pub(crate) async fn obstacles(registry: &Registry, viewer: &Viewer, only: Option<&SkillName>) -> Result<Vec<Obstacle>> {
    let (db, actor) = (registry.db.read(), viewer.actor()?);
    let wanted = match only {
        Some(name) => collection::Column::Name.eq(name.as_str()),
        None => collection::Column::Owner.is_in(actor.teams.iter().chain([&actor.handle]).map(|it| it.as_str())),
    };
    let mut found = Vec::new();
    for row in collection::Entity::find().filter(wanted).order_by_asc(collection::Column::Name).all(db).await? {
        if require_curator(actor, &row.name, &row.owner).is_err() {
            continue;
        }
        let members = member::Entity::find().filter(member::Column::Collection.eq(row.name.clone())).all(db).await?;
        let names: Vec<_> = members.iter().map(|member| &*member.skill).collect();
        let skills = Installable::named(registry, viewer, &names).await?;
        for member in members {
            let cause = match skills.iter().find(|it| it.skill.name == member.skill) {
                None => "is now private",
                Some(it) if it.skill.private && !(row.private && it.skill.owner == row.owner) => {
                    "is private, so only its owner can install it"
                }
                Some(it) if it.pick(&member.selector).is_err() => "has no version left that fits its range",
                Some(_) => continue,
            };
            found.push(Obstacle { collection: member.collection.0, skill: member.skill.0, cause });
        }
    }
    Ok(found)
}

pub(crate) fn require_curator(actor: &Actor, name: &SkillName, owner: &registry_protocol::Handle) -> Result<()> {
    actor.require(Scope::Publish)?;
    actor.require_full()?;
    if actor.acts_for(owner) || actor.is_admin() {
        return Ok(());
    }
    Err(Error::forbidden(format!("the collection `{name}` belongs to {owner}")).hint("ask them, or make your own"))
}

/// Administrators assign to anybody, and a team's owners to that team.
pub(crate) fn may_assign(actor: &Actor, audience: &Audience) -> bool {
    let leads_it = matches!(audience, Audience::Team(team) if actor.led_teams.contains(team));
    actor.is_admin() || (leads_it && actor.require_full().is_ok())
}

pub(crate) async fn audiences_of(db: &impl ConnectionTrait, name: &SkillName) -> Result<Vec<Audience>> {
    let rows = assignment::Entity::find().filter(assignment::Column::Collection.eq(name.as_str()));
    Ok(rows.all(db).await?.into_iter().map(|row| row.audience.0).collect())
}

/// A collection that the viewer may change, marked as changed now.
async fn edit(write: &Write, viewer: &Viewer, name: &SkillName) -> Result<collection::Model> {
    let row = find(write, viewer, name).await?;
    let actor = viewer.actor()?;
    require_curator(actor, name, &row.owner)?;
    if !audiences_of(write, name).await?.iter().all(|audience| may_assign(actor, audience)) {
        return Err(Error::forbidden(format!("`{name}` is assigned, so only those who may assign it can change it"))
            .hint("ask an administrator"));
    }
    Ok(collection::ActiveModel { updated_at: Set(now()), ..row.into() }.update(write).await?)
}

fn description_in(change: &CollectionChange) -> Result<Option<String>> {
    let check =
        |text: &str| if text.trim().is_empty() { Ok(String::new()) } else { input::required("description", text) };
    change.description.as_deref().map(check).transpose()
}

fn standing(row: &collection::Model) -> String {
    format!("{}, owned by {}", if row.private { "private" } else { "public" }, *row.owner)
}

pub(crate) async fn create(
    registry: &Registry,
    actor: &Actor,
    NewCollection { name, settings }: &NewCollection,
) -> Result<()> {
    registry.mode.require_origin()?;
    actor.require_full()?;
    transact(&registry.db, async |write| {
        let owner = ownership::owner_for_new(write, actor, name, settings.owner.as_ref()).await?;
        if collection::Entity::find_by_id(Text(name.clone())).only(write).await?.is_some() {
            return Err(
                Error::conflict(format!("there is already a collection named `{name}`")).hint("choose another name")
            );
        }
        let theirs = collection::Entity::find().filter(collection::Column::Owner.eq(owner.as_str()));
        if theirs.count(write).await? >= MOST_FOR_ONE_OWNER {
            return Err(
                Error::conflict(format!("{owner} has {MOST_FOR_ONE_OWNER} collections")).hint("delete one first")
            );
        }
        let row = collection::Model {
            name: Text(name.clone()),
            owner: Text(owner),
            private: settings.private.unwrap_or(false),
            description: description_in(settings)?.unwrap_or_default(),
            updated_at: now(),
        };
        write.audit(&actor.handle, "collection.create", name, standing(&row));
        collection::Entity::insert(row.into_active_model()).exec_without_returning(write).await?;
        statements::restate_collection(write, name).await
    })
    .await
}

fn require_owner(actor: &Actor, row: &collection::Model) -> Result<()> {
    if actor.leads(&row.owner) {
        return Ok(());
    }
    Err(Error::forbidden(format!(
        "only an owner of {} can delete `{}`, or change who owns or reads it",
        *row.owner, *row.name
    )))
}

pub(crate) async fn change(
    registry: &Registry,
    viewer: &Viewer,
    name: &SkillName,
    change: &CollectionChange,
) -> Result<()> {
    registry.mode.require_origin()?;
    let actor = viewer.actor()?;
    transact(&registry.db, async |write| {
        let mut row = edit(write, viewer, name).await?;
        audit::check_unchanged(write, actor, name, &["collection.change", "collection.create"]).await?;
        if let Some(private) = change.private.filter(|private| *private != row.private) {
            require_owner(actor, &row)?;
            row.private = private;
        }
        if let Some(owner) = change.owner.as_ref().filter(|owner| **owner != *row.owner) {
            require_owner(actor, &row)?;
            ownership::check_recipient(write, actor, owner).await?;
            row.owner = Text(owner.clone());
        }
        row.description = description_in(change)?.unwrap_or(row.description);
        write.audit(&actor.handle, "collection.change", name, standing(&row));
        row.into_active_model().reset_all().update(write).await?;
        statements::restate_collection(write, name).await
    })
    .await
}

pub(crate) async fn delete(registry: &Registry, viewer: &Viewer, name: &SkillName) -> Result<()> {
    registry.mode.require_origin()?;
    let actor = viewer.actor()?;
    transact(&registry.db, async |write| {
        let row = edit(write, viewer, name).await?;
        require_owner(actor, &row)?;
        audit::check_unchanged(write, actor, name, &["collection."]).await?;
        if let Some(audience) = audiences_of(write, name).await?.first() {
            return Err(Error::conflict(format!("`{name}` is assigned to {audience}"))
                .hint(format!("first run `registry unassign {name} --to {audience}`"))
                .on_a_page("first take that back, on the Assignments page"));
        }
        member::Entity::delete_many().filter(member::Column::Collection.eq(name.as_str())).exec(write).await?;
        collection::Entity::delete_by_id(row.name).exec(write).await?;
        write.audit(&actor.handle, "collection.delete", name, "");
        statements::restate_collection(write, name).await
    })
    .await
}

/// With no range, takes the skill out.
pub(crate) async fn set_member(
    registry: &Registry,
    viewer: &Viewer,
    name: &SkillName,
    skill: &SkillName,
    range: Option<&Selector>,
) -> Result<()> {
    let actor = viewer.actor()?;
    registry.mode.require_origin()?;
    let installable = match range {
        Some(range) => Some((Installable::of(registry, viewer, skill).await, range)),
        None => None,
    };
    transact(&registry.db, async |write| {
        let row = edit(write, viewer, name).await?;
        let had =
            member::Entity::delete_by_id((row.name.clone(), Text(skill.clone()))).exec(write).await?.rows_affected;
        if let Some((installable, range)) = installable {
            installable?.pick(range)?;
            let members = member::Entity::find().filter(member::Column::Collection.eq(name.as_str()));
            if members.count(write).await? >= MOST_MEMBERS {
                return Err(Error::conflict(format!("a collection may have at most {MOST_MEMBERS} skills")));
            }
            let member =
                member::Model { collection: row.name, skill: Text(skill.clone()), selector: Text(range.clone()) };
            member::Entity::insert(member.into_active_model()).exec_without_returning(write).await?;
        } else if had == 0 {
            return Err(Error::not_found(format!("`{skill}` is not in `{name}`")));
        }
        let detail = format!("{skill}: {}", range.map_or_else(|| "removed".to_owned(), Selector::to_string));
        write.audit(&actor.handle, "collection.member", name, detail);
        statements::restate_collection(write, name).await
    })
    .await
}
