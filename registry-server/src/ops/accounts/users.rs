//! Users, their roles, and the first administrator.

use registry_protocol::Handle;
use registry_protocol::api::{Invitation, NewUser, Role, Scope, User, UserChange};
use sea_orm::{
    ActiveModelTrait, ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, PaginatorTrait, QueryFilter,
    QueryOrder, Set,
};

use super::tokens::{self, Kind};
use crate::db::tables::{account, site, token};
use crate::db::{Only, Text, Write, transact, transact_quietly};
use crate::error::{Error, Result};
use crate::ops::access::{Actor, UPSTREAM_SYNC};
use crate::ops::audit;
use crate::registry::Registry;
use crate::time::{DAY, HOUR, now};

/// The id of the token that the first start makes, or that `--admin-token` sets.
const FIRST_TOKEN: &str = "first";

pub(super) async fn find(db: &impl ConnectionTrait, handle: &Handle) -> Result<account::Model> {
    let user = account::Entity::find_by_id(Text(handle.clone())).only(db).await?.filter(|account| !account.is_team);
    user.ok_or_else(|| Error::not_found(format!("there is no user named `{handle}`")))
}

pub(in crate::ops) async fn insert(
    write: &Write,
    handle: &Handle,
    role: Role,
    is_team: bool,
) -> Result<account::Model> {
    if handle.as_str() == UPSTREAM_SYNC
        || account::Entity::find_by_id(Text(handle.clone())).only(write).await?.is_some()
    {
        return Err(Error::conflict(format!("a user or team is named `{handle}` already")).hint("choose another name"));
    }
    let (handle, role) = (Text(handle.clone()), Text(role));
    let row = account::Model {
        handle,
        is_team,
        role,
        disabled: false,
        password_hash: None,
        oidc_subject: None,
        stored_bytes: 0,
        created_at: now(),
    };
    Ok(row.into_active_model().insert(write).await?)
}

fn describe(row: account::Model) -> User {
    User { handle: row.handle.0, role: row.role.0, disabled: row.disabled, single_sign_on: row.oidc_subject.is_some() }
}

pub(crate) async fn list(registry: &Registry, actor: &Actor) -> Result<Vec<User>> {
    actor.require(Scope::Admin)?;
    let users = account::Entity::find().filter(account::Column::IsTeam.eq(false)).order_by_asc(account::Column::Handle);
    Ok(users.all(registry.db.read()).await?.into_iter().map(describe).collect())
}

async fn issue_invitation(registry: &Registry, write: &Write, handle: &Handle) -> Result<Invitation> {
    tokens::end_all(write, handle, &[Kind::Invitation]).await?;
    let secret = tokens::issue(write, Kind::Invitation, handle, "invitation", 7 * DAY).await?;
    Ok(Invitation {
        handle: handle.clone(),
        url: format!("{}/invitation/{secret}", registry.settings.base_url()),
        expires_at: now() + 7 * DAY,
    })
}

pub(crate) async fn add(registry: &Registry, actor: &Actor, user: &NewUser) -> Result<Invitation> {
    actor.require(Scope::Admin)?;
    transact(&registry.db, async |write| {
        insert(write, &user.handle, user.role, false).await?;
        write.audit(&actor.handle, "user.add", &user.handle, user.role);
        issue_invitation(registry, write, &user.handle).await
    })
    .await
}

/// A new link, which is also how a forgotten password is reset.
pub(crate) async fn invite(registry: &Registry, actor: &Actor, handle: &Handle) -> Result<Invitation> {
    actor.require(Scope::Admin)?;
    transact(&registry.db, async |write| {
        let user = find(write, handle).await?;
        if user.oidc_subject.is_some() || user.disabled {
            let state = if user.disabled { "is disabled" } else { "uses single sign-on" };
            return Err(Error::conflict(format!("{handle} {state}, and so can't set a password")));
        }
        write.audit(&actor.handle, "user.invite", handle, "");
        issue_invitation(registry, write, handle).await
    })
    .await
}

pub(crate) async fn change(registry: &Registry, actor: &Actor, handle: &Handle, change: &UserChange) -> Result<User> {
    actor.require(Scope::Admin)?;
    transact(&registry.db, async |write| {
        let old = find(write, handle).await?;
        if change.disabled != Some(true) {
            audit::check_unchanged(write, actor, handle, &["user.role", "user.disable", "user.enable"]).await?;
        }
        let (role, disabled) = (change.role.unwrap_or(*old.role), change.disabled.unwrap_or(old.disabled));
        if role != *old.role {
            write.audit(&actor.handle, "user.role", handle, format!("{} -> {role}", *old.role));
        }
        if disabled != old.disabled {
            // For good: enabling a user again must not bring back a token that was stolen.
            tokens::end_all(write, handle, &[Kind::Api, Kind::Session, Kind::Invitation, Kind::Link]).await?;
            write.audit(&actor.handle, if disabled { "user.disable" } else { "user.enable" }, handle, "");
        }
        let user =
            account::ActiveModel { role: Set(Text(role)), disabled: Set(disabled), ..old.into() }.update(write).await?;
        let admins = account::Entity::find()
            .filter(account::Column::Role.eq(Text(Role::Admin)))
            .filter(account::Column::Disabled.eq(false));
        if admins.count(write).await? == 0 {
            return Err(Error::conflict(format!("{handle} is the last administrator")).hint("make another one first"));
        }
        Ok(describe(user))
    })
    .await
}

fn first_admin() -> Result<Handle> {
    Ok("admin".parse()?)
}

/// Makes the first administrator. Says whether this is the first start, and gives their token if it was made here.
pub(crate) async fn bootstrap(registry: &Registry, chosen: Option<String>) -> Result<(bool, Option<String>)> {
    let admin = first_admin()?;
    transact_quietly(&registry.db, async |write| {
        let is_first = account::Entity::find_by_id(Text(admin.clone())).only(write).await?.is_none();
        if is_first {
            insert(write, &admin, Role::Admin, false).await?;
        }
        let made = if is_first && chosen.is_none() { Some(tokens::new_secret()) } else { None };
        if let Some(secret) = chosen.as_ref().or(made.as_ref()) {
            let row = token::Model {
                id: FIRST_TOKEN.to_owned(),
                ..tokens::row(Kind::Api, secret, &admin, "first administrator", None)
            };
            if token::Entity::find_by_id(FIRST_TOKEN).only(write).await?.is_none_or(|old| old.hash != row.hash) {
                token::Entity::delete_by_id(FIRST_TOKEN).exec(write).await?;
                row.into_active_model().insert(write).await?;
                write.audit(audit::SERVER, "token.create", &admin, FIRST_TOKEN);
            }
        }
        Ok((is_first, made))
    })
    .await
}

/// Notes the public URL for `admin-link`, which is often run without the server's flags.
pub(crate) async fn remember_address(registry: &Registry) -> Result<()> {
    let row = site::Model { id: 1, url: registry.settings.base_url().to_owned() };
    transact_quietly(&registry.db, async |write| {
        site::Entity::delete_many().exec(write).await?;
        Ok(site::Entity::insert(row.into_active_model()).exec_without_returning(write).await.map(drop)?)
    })
    .await
}

pub(crate) async fn last_address(registry: &Registry) -> Result<Option<String>> {
    Ok(site::Entity::find().only(registry.db.read()).await?.map(|row| row.url))
}

/// A link that signs `admin` in once, within an hour. It is the way back in, so it also restores that user's role.
pub(crate) async fn admin_link(registry: &Registry) -> Result<String> {
    let admin = first_admin()?;
    transact(&registry.db, async |write| {
        let user = find(write, &admin).await?;
        account::ActiveModel { role: Set(Text(Role::Admin)), disabled: Set(false), ..user.into() }
            .update(write)
            .await?;
        let secret = tokens::issue(write, Kind::Link, &admin, "link", HOUR).await?;
        write.audit(audit::SERVER, "user.link", &admin, "");
        Ok(format!("{}/login/link/{secret}", registry.settings.base_url()))
    })
    .await
}

pub(in crate::ops) async fn require_on_mirror(write: &Write, handle: &Handle) -> Result<()> {
    account::Entity::find_by_id(Text(handle.clone())).only(write).await?.map(drop).ok_or_else(|| {
        Error::not_found(format!("this mirror has no user or team named `{handle}`"))
            .hint("make one with `registry user add` or `registry team create`")
    })
}
