//! Signing in to the web pages, with a password or a one-time link. Each gives a session's secret.

use std::net::IpAddr;

use argon2::Argon2;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use registry_protocol::Handle;
use sea_orm::{ActiveModelTrait, EntityTrait, Set};

use super::tokens::{self, Kind};
use super::users;
use crate::db::tables::{account, token};
use crate::db::{Only, Text, Write, transact};
use crate::error::{Error, Result};
use crate::identity::random;
use crate::ops::access::Actor;
use crate::registry::Registry;
use crate::time::HOUR;

pub(super) async fn start(write: &Write, user: &Handle, how: &str) -> Result<String> {
    let secret = tokens::issue(write, Kind::Session, user, "browser", 12 * HOUR).await?;
    write.audit(user, "user.sign-in", user, how);
    Ok(secret)
}

async fn hash(registry: &Registry, password: &str) -> Result<String> {
    let password = password.to_owned();
    let hash = move || {
        Argon2::default().hash_password_with_salt(password.as_bytes(), &random::<16>()).map(|hash| hash.to_string())
    };
    registry.compute(hash).await?.map_err(Error::internal)
}

async fn hash_new(registry: &Registry, password: &str) -> Result<String> {
    if !(12..=256).contains(&password.chars().count()) {
        return Err(Error::invalid("a password needs 12 to 256 characters"));
    }
    hash(registry, password).await
}

async fn is_right(registry: &Registry, known: Option<String>, password: &str) -> Result<bool> {
    // Hashed all the same, so that the time taken doesn't tell which users exist.
    let Some(known) = known else { return hash(registry, password).await.map(|_| false) };
    let password = password.to_owned();
    registry.compute(move || Argon2::default().verify_password(password.as_bytes(), known.as_str()).is_ok()).await
}

pub(crate) async fn sign_in(registry: &Registry, from: Option<IpAddr>, name: &str, password: &str) -> Result<String> {
    let name = name.trim().to_lowercase();
    registry.throttle.attempt(from, Some(&name))?;
    let user = match name.parse() {
        Ok(handle) => {
            account::Entity::find_by_id(Text(handle)).only(registry.db.read()).await?.filter(|user| !user.disabled)
        }
        Err(_) => None,
    };
    let is_right = is_right(registry, user.as_ref().and_then(|user| user.password_hash.clone()), password).await?;
    let known = user.as_ref().map_or_else(|| "an unknown user".to_owned(), |user| user.handle.to_string());
    let user = match user {
        Some(user) if is_right => user,
        _ => {
            tracing::warn!(address = from.map(tracing::field::display), "a sign-in as {known} failed");
            return Err(Error::forbidden("that name and password don't match")
                .hint("if you forgot it, an administrator can send you a new link"));
        }
    };
    transact(&registry.db, async |write| start(write, &user.handle, "password").await).await
}

fn used_link() -> Error {
    Error::not_found("this link has been used or has expired")
        .hint("ask an administrator for a new one, or run `registry-server admin-link`")
}

async fn use_up(write: &Write, kind: Kind, secret: &str) -> Result<account::Model> {
    let (token, user, _) = tokens::find(write, kind, secret).await?.ok_or_else(used_link)?;
    token::Entity::delete_by_id(token.id).exec(write).await?;
    Ok(user)
}

pub(crate) async fn follow_link(registry: &Registry, secret: &str) -> Result<String> {
    transact(&registry.db, async |write| {
        let user = use_up(write, Kind::Link, secret).await?;
        start(write, &user.handle, "link").await
    })
    .await
}

/// Whom a link is for. Looking doesn't use it up, since mail and chat programs open links by themselves.
pub(crate) async fn holder(registry: &Registry, kind: Kind, secret: &str) -> Result<Handle> {
    Ok(tokens::find(registry.db.read(), kind, secret).await?.ok_or_else(used_link)?.1.handle.0)
}

/// Ends the user's other sessions, and starts a new one.
async fn store_password(write: &Write, user: account::Model, hash: String) -> Result<String> {
    let user = account::ActiveModel { password_hash: Set(Some(hash)), ..user.into() }.update(write).await?;
    tokens::end_all(write, &user.handle, &[Kind::Session, Kind::Invitation]).await?;
    write.audit(&*user.handle, "user.password", &*user.handle, "");
    start(write, &user.handle, "password").await
}

pub(crate) async fn accept_invitation(registry: &Registry, secret: &str, password: &str) -> Result<String> {
    holder(registry, Kind::Invitation, secret).await?;
    let hash = hash_new(registry, password).await?;
    transact(&registry.db, async |write| {
        let user = use_up(write, Kind::Invitation, secret).await?;
        store_password(write, user, hash).await
    })
    .await
}

/// Whether the actor has a password, or `None` if they use single sign-on and so may not.
pub(crate) async fn has_password(registry: &Registry, actor: &Actor) -> Result<Option<bool>> {
    let user = users::find(registry.db.read(), &actor.handle).await?;
    Ok(user.oidc_subject.is_none().then_some(user.password_hash.is_some()))
}

pub(crate) async fn change_password(
    registry: &Registry,
    actor: &Actor,
    from: Option<IpAddr>,
    old: &str,
    new: &str,
) -> Result<String> {
    registry.throttle.attempt(from, Some(&format!("SIGNED IN {}", actor.handle)))?;
    let user = users::find(registry.db.read(), &actor.handle).await?;
    if user.oidc_subject.is_some() {
        return Err(Error::conflict("you use single sign-on").hint("change your password at your provider"));
    }
    if user.password_hash.is_some() && !is_right(registry, user.password_hash.clone(), old).await? {
        return Err(Error::invalid("the current password is wrong"));
    }
    let hash = hash_new(registry, new).await?;
    transact(&registry.db, async |write| store_password(write, user, hash).await).await
}
