//! What machines are to have: assignments, the served policy and central approvals, and how a machine asks for them.

pub(crate) mod approvals;
pub(crate) mod mappings;
pub(crate) mod policy;
pub(crate) mod sync;

use registry_protocol::api::{Assignment, Effect};
use registry_protocol::{Audience, SkillName, Statement};
use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, PaginatorTrait, QueryFilter};

use crate::db::tables::{account, assignment, member, membership, skill, statement};
use crate::db::{Only, Text, Write, transact};
use crate::error::{Error, Result};
use crate::ops::access::{Actor, Viewer};
use crate::ops::catalog::collections;
use crate::ops::fleet::forecast;
use crate::ops::statements::{self, disclose};
use crate::registry::Registry;
use crate::time::now;

const MOST_FOR_ONE_AUDIENCE: u64 = 20;

/// An administrator sees them all, and anybody else their own.
pub(crate) async fn list(registry: &Registry, viewer: &Viewer) -> Result<Vec<Assignment>> {
    let (db, mut all) = (registry.db.read(), Vec::new());
    if registry.mode.mirror_of().is_some() {
        let rows = statement::Entity::find().filter(statement::Column::MemberOf.is_null());
        for row in rows.filter(statement::Column::Subject.not_like("collection:%")).all(db).await? {
            let Ok(Statement::Assignment { audience, collections }) = Statement::parse(&row.body) else { continue };
            for collection in collections {
                all.push(Assignment { collection, audience: audience.clone(), assigned_by: None, assigned_at: None });
            }
        }
    }
    for row in assignment::Entity::find().all(db).await? {
        let (assigned_by, assigned_at) = (Some(row.assigned_by.0), Some(row.assigned_at));
        all.push(Assignment { collection: row.collection.0, audience: row.audience.0, assigned_by, assigned_at });
    }
    if !viewer.actor()?.is_admin() {
        let own = disclose::audiences(registry, viewer).await?;
        all.retain(|assignment| own.contains(&assignment.audience));
    }
    all.sort_by(|a, b| (&a.audience, &a.collection).cmp(&(&b.audience, &b.collection)));
    Ok(all)
}

fn require_assigner(registry: &Registry, actor: &Actor, audience: &Audience) -> Result<()> {
    registry.mode.require_origin()?;
    if collections::may_assign(actor, audience) {
        return Ok(());
    }
    Err(Error::forbidden(format!("you may not change what is assigned to {audience}"))
        .hint("administrators may, and a team's owners for that team"))
}

async fn check_exists(db: &impl ConnectionTrait, audience: &Audience) -> Result<()> {
    let (handle, is_team, what) = match audience {
        Audience::Team(team) => (team, true, "team"),
        Audience::User(user) => (user, false, "user"),
        _ => return Ok(()),
    };
    match account::Entity::find_by_id(Text(handle.clone())).only(db).await? {
        Some(row) if row.is_team == is_team => Ok(()),
        _ => Err(Error::not_found(format!("there is no {what} named `{handle}`"))
            .hint(format!("`registry {what} list` shows them"))
            .on_a_page("the People page lists them")),
    }
}

/// An assignment lets its audience read the collection, but none of its private skills.
async fn unreadable(write: &Write, viewer: &Viewer, name: &SkillName, audience: &Audience) -> Result<Vec<String>> {
    let members = member::Entity::find().filter(member::Column::Collection.eq(name.as_str())).all(write).await?;
    let skills = skill::Entity::find().filter(skill::Column::Name.is_in(members.into_iter().map(|row| row.skill)));
    let mut warnings = Vec::new();
    for skill in skills.filter(skill::Column::Private.eq(true)).filter(viewer.readable()).all(write).await? {
        let may_read = match audience {
            Audience::Team(handle) | Audience::User(handle) if *handle == *skill.owner => true,
            Audience::User(user) => {
                membership::Entity::find_by_id((Text(user.clone()), skill.owner.clone())).only(write).await?.is_some()
            }
            _ => false,
        };
        if !may_read {
            warnings.push(format!("`{}` is private, so only {} will get it", *skill.name, *skill.owner));
        }
    }
    Ok(warnings)
}

pub(crate) async fn assign(
    registry: &Registry,
    viewer: &Viewer,
    (name, audience): (&SkillName, &Audience),
    dry_run: bool,
) -> Result<Effect> {
    let actor = viewer.actor()?;
    require_assigner(registry, actor, audience)?;
    let effect = transact(&registry.db, async |write| {
        // Its curators can no longer change it by themselves, so nobody else may do that to them.
        let owner = collections::find(write, viewer, name).await?.owner;
        if !actor.is_admin() {
            collections::require_curator(actor, name, &owner)?;
        }
        check_exists(write, audience).await?;
        let (audience_key, collection) = (Text(audience.clone()), Text(name.clone()));
        let mut effect = Effect::default();
        effect.warnings = unreadable(write, viewer, name, audience).await?;
        effect.changed =
            assignment::Entity::find_by_id((audience_key.clone(), collection.clone())).only(write).await?.is_none();
        let theirs = assignment::Entity::find().filter(assignment::Column::Audience.eq(audience_key.clone()));
        if effect.changed && theirs.count(write).await? >= MOST_FOR_ONE_AUDIENCE {
            return Err(Error::conflict(format!("{audience} has {MOST_FOR_ONE_AUDIENCE} collections"))
                .hint("take one back first"));
        }
        if effect.changed && !dry_run {
            let assigned_by = Text(actor.handle.clone());
            let row = assignment::Model { audience: audience_key, collection, assigned_by, assigned_at: now() };
            assignment::Entity::insert(row.into_active_model()).exec_without_returning(write).await?;
            write.audit(&actor.handle, "collection.assign", name, audience);
            statements::restate_audience(write, audience).await?;
        }
        Ok::<_, Error>(effect)
    });
    with_forecast(registry, viewer, (name, audience), effect.await?, dry_run.then_some(true)).await
}

/// For a dry run, `would_give` says whether the collection would be given or taken back.
async fn with_forecast(
    registry: &Registry,
    viewer: &Viewer,
    target: (&SkillName, &Audience),
    mut effect: Effect,
    would_give: Option<bool>,
) -> Result<Effect> {
    if let Some(is_given) = would_give {
        let policy = policy::in_force(registry).await?;
        effect.machines = forecast::of_assignment(registry, viewer, target, is_given, &policy).await?;
    }
    Ok(effect)
}

pub(crate) async fn unassign(
    registry: &Registry,
    viewer: &Viewer,
    (name, audience): (&SkillName, &Audience),
    dry_run: bool,
) -> Result<Effect> {
    let actor = viewer.actor()?;
    require_assigner(registry, actor, audience)?;
    let effect = transact(&registry.db, async |write| {
        let key = (Text(audience.clone()), Text(name.clone()));
        if assignment::Entity::find_by_id(key.clone()).only(write).await?.is_none() {
            return Err(Error::not_found(format!("`{name}` is not assigned to {audience}"))
                .hint("`registry assignments` lists what is")
                .on_a_page("somebody may have taken it back already"));
        }
        if !dry_run {
            assignment::Entity::delete_by_id(key).exec(write).await?;
            write.audit(&actor.handle, "collection.unassign", name, audience);
            statements::restate_audience(write, audience).await?;
        }
        let mut effect = Effect::default();
        effect.changed = true;
        Ok(effect)
    });
    with_forecast(registry, viewer, (name, audience), effect.await?, dry_run.then_some(false)).await
}
