//! Teams, their members, and the prefixes that they reserve.

use registry_protocol::Handle;
use registry_protocol::api::{Role, Scope, Team};
use sea_orm::{
    ActiveModelTrait, ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, QueryFilter, QueryOrder, QuerySelect,
    QueryTrait,
};

use super::users;
use crate::db::tables::{account, membership, prefix};
use crate::db::{Only, Text, Write, transact};
use crate::error::{Error, Result};
use crate::ops::access::Actor;
use crate::ops::audit;
use crate::registry::Registry;

/// The actor's teams, or for an administrator, all.
pub(crate) async fn list(registry: &Registry, actor: &Actor) -> Result<Vec<Team>> {
    let db = registry.db.read();
    let teams = account::Entity::find()
        .filter(account::Column::IsTeam.eq(true))
        .order_by_asc(account::Column::Handle)
        .all(db)
        .await?;
    let members = membership::Entity::find().order_by_asc(membership::Column::Member).all(db).await?;
    let prefixes = prefix::Entity::find().order_by_asc(prefix::Column::Prefix).all(db).await?;
    let describe = |team: account::Model| {
        let those = |is_owner| {
            members
                .iter()
                .filter(|row| row.team == team.handle && row.is_owner == is_owner)
                .map(|row| row.member.0.clone())
                .collect()
        };
        let prefixes = prefixes.iter().filter(|row| row.team == team.handle).map(|row| row.prefix.0.clone()).collect();
        Team { owners: those(true), publishers: those(false), prefixes, handle: team.handle.0 }
    };
    Ok(teams
        .into_iter()
        .filter(|team| actor.role == Role::Admin || actor.acts_for(&team.handle))
        .map(describe)
        .collect())
}

/// Only administrators make teams, since a team's name is a claim to be somebody.
pub(crate) async fn create(registry: &Registry, actor: &Actor, team: &Handle) -> Result<()> {
    actor.require(Scope::Admin)?;
    transact(&registry.db, async |write| {
        users::insert(write, team, Role::Member, true).await?;
        write.audit(&actor.handle, "team.create", team, "");
        Ok(())
    })
    .await
}

fn require_manager(actor: &Actor, team: &Handle, is_leaving: bool) -> Result<()> {
    actor.require_full()?;
    if actor.leads(team) || is_leaving {
        return Ok(());
    }
    Err(Error::forbidden(format!("only an owner of {team} can change it")).hint("ask one, or an administrator"))
}

async fn check_exists(write: &Write, team: &Handle) -> Result<()> {
    if account::Entity::find_by_id(Text(team.clone())).only(write).await?.is_some_and(|account| account.is_team) {
        return Ok(());
    }
    Err(Error::not_found(format!("there is no team named `{team}`"))
        .hint("an administrator can make it with `registry team create`"))
}

/// Whether `user` owns `team`, and no other user who can sign in does.
pub(crate) async fn is_last_owner(db: &impl ConnectionTrait, team: &Handle, user: &Handle) -> Result<bool> {
    let enabled = account::Entity::find()
        .select_only()
        .column(account::Column::Handle)
        .filter(account::Column::Disabled.eq(false));
    let owners = membership::Entity::find()
        .filter(membership::Column::Team.eq(team.as_str()))
        .filter(membership::Column::IsOwner.eq(true))
        .filter(membership::Column::Member.in_subquery(enabled.into_query()));
    Ok(matches!(&owners.all(db).await?[..], [only] if *only.member == *user))
}

/// Makes a user an owner or a publisher, or with `None` takes them out.
pub(crate) async fn set_member(
    registry: &Registry,
    actor: &Actor,
    team: &Handle,
    member: &Handle,
    is_owner: Option<bool>,
) -> Result<()> {
    require_manager(actor, team, *member == actor.handle && is_owner.is_none())?;
    transact(&registry.db, async |write| {
        check_exists(write, team).await?;
        let key = (users::find(write, member).await?.handle, Text(team.clone()));
        audit::check_unchanged(write, actor, team, &["team.join", "team.leave"]).await?;
        if is_owner != Some(true) && is_last_owner(write, team, member).await? {
            return Err(Error::conflict(format!("{member} is the last owner of {team}")).hint("make another one first"));
        }
        let removed = membership::Entity::delete_by_id(key.clone()).exec(write).await?.rows_affected;
        match is_owner {
            Some(is_owner) => {
                membership::Model { member: key.0, team: key.1, is_owner, from_oidc: false }
                    .into_active_model()
                    .insert(write)
                    .await?;
                let standing = if is_owner { "an owner" } else { "a publisher" };
                write.audit(&actor.handle, "team.join", team, format!("{member} as {standing}"));
            }
            None if removed == 0 => return Err(Error::not_found(format!("{member} is not in {team}"))),
            None => write.audit(&actor.handle, "team.leave", team, member),
        }
        Ok(())
    })
    .await
}

/// The longest reserved prefix that `name` starts with.
pub(in crate::ops) async fn reservation(db: &impl ConnectionTrait, name: &str) -> Result<Option<prefix::Model>> {
    let starts = name.match_indices('-').map(|(end, _)| &name[..end]);
    let rows = prefix::Entity::find().filter(prefix::Column::Prefix.is_in(starts)).all(db).await?;
    Ok(rows.into_iter().max_by_key(|row| row.prefix.as_str().len()))
}

/// A team's owners can reserve its own name. Any other prefix takes an administrator. Existing skills are unaffected.
pub(crate) async fn set_prefix(
    registry: &Registry,
    actor: &Actor,
    team: &Handle,
    prefix: &Handle,
    is_reserved: bool,
) -> Result<()> {
    require_manager(actor, team, false)?;
    transact(&registry.db, async |write| {
        check_exists(write, team).await?;
        let row = prefix::Model { prefix: Text(prefix.clone()), team: Text(team.clone()) };
        let holder = reservation(write, &format!("{prefix}-")).await?;
        match (is_reserved, holder) {
            (true, Some(holder)) if holder == row => return Ok(()),
            (true, Some(holder)) if holder.prefix == row.prefix || (holder.team != row.team && !actor.is_admin()) => {
                return Err(Error::conflict(format!("{}-* is reserved for {}", *holder.prefix, *holder.team)));
            }
            (true, _) if prefix != team && !actor.is_admin() => {
                return Err(
                    Error::forbidden(format!("a team's owners can reserve only {team}-*")).hint("ask an administrator")
                );
            }
            (true, _) => drop(row.into_active_model().insert(write).await?),
            (false, Some(holder)) if holder == row => _ = prefix::Entity::delete_by_id(row.prefix).exec(write).await?,
            (false, _) => return Err(Error::not_found(format!("{team} has not reserved {prefix}-*"))),
        }
        write.audit(
            &actor.handle,
            if is_reserved { "team.reserve" } else { "team.release" },
            team,
            format!("{prefix}-*"),
        );
        Ok(())
    })
    .await
}
