//! Secrets that stand for a user: API tokens, sessions and one-time links. Only their hashes are stored.

use std::sync::PoisonError;

use registry_protocol::api::{NewToken, Scope, Token};
use registry_protocol::{Handle, Hash, NamePattern};
use sea_orm::sea_query::{Expr, ExprTrait};
use sea_orm::{ActiveModelTrait, ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, QueryFilter, QueryOrder};

use super::users;
use crate::db::tables::{account, grant, membership, token};
use crate::db::{Json, Only, Text, Write, transact, transact_quietly};
use crate::error::{Error, Result};
use crate::identity::random;
use crate::ops::access::{Actor, role_for};
use crate::ops::input;
use crate::registry::Registry;
use crate::time::{HOUR, now};

/// A token's last use is saved at most this often.
const USE_PRECISION: i64 = HOUR / 6;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Api,
    Session,
    /// Sets a password, once.
    Invitation,
    /// Signs the first administrator in, once.
    Link,
}

impl Kind {
    pub(super) fn as_str(self) -> &'static str {
        match self {
            Self::Api => "api",
            Self::Session => "session",
            Self::Invitation => "invitation",
            Self::Link => "link",
        }
    }
}

pub(super) fn new_secret() -> String {
    format!("skr_{}", hex::encode(random::<24>()))
}

/// A row with every scope. The user's role still limits it.
pub(super) fn row(kind: Kind, secret: &str, account: &Handle, label: &str, expires_at: Option<i64>) -> token::Model {
    token::Model {
        id: hex::encode(random::<6>()),
        hash: Text(Hash::of(secret)),
        account: Text(account.clone()),
        label: label.to_owned(),
        kind: kind.as_str().to_owned(),
        scopes: Json(Scope::ALL.to_vec()),
        names: Json(Vec::new()),
        parent: None,
        provenance: None,
        created_at: now(),
        expires_at,
        last_used_at: None,
    }
}

/// Makes a secret that lasts `lifetime` milliseconds, and sweeps out those that have ended.
pub(super) async fn issue(write: &Write, kind: Kind, account: &Handle, label: &str, lifetime: i64) -> Result<String> {
    token::Entity::delete_many().filter(token::Column::ExpiresAt.lt(now())).exec(write).await?;
    let secret = new_secret();
    row(kind, &secret, account, label, Some(now() + lifetime)).into_active_model().insert(write).await?;
    Ok(secret)
}

pub(super) async fn end_all(write: &Write, account: &Handle, kinds: &[Kind]) -> Result<()> {
    let of_kind = token::Column::Kind.is_in(kinds.iter().map(|kind| kind.as_str()));
    end(write, token::Column::Account.eq(account.as_str()).and(of_kind)).await
}

pub(super) async fn end_made_by(write: &Write, parent: &str) -> Result<()> {
    end(write, token::Column::Parent.eq(parent)).await
}

/// The row stays until it expires, so that a restart doesn't bring back a token that `--admin-token` still names.
pub(super) async fn end(write: &Write, which: Expr) -> Result<()> {
    token::Entity::update_many()
        .col_expr(token::Column::Kind, Expr::value("revoked"))
        .filter(which)
        .exec(write)
        .await?;
    Ok(())
}

/// A secret of this kind that has not ended, with its user and their teams, unless they are disabled.
pub(super) async fn find(
    db: &impl ConnectionTrait,
    kind: Kind,
    secret: &str,
) -> Result<Option<(token::Model, account::Model, Vec<membership::Model>)>> {
    let token = token::Entity::find().filter(token::Column::Hash.eq(Text(Hash::of(secret))));
    let rows = token.find_also_related(account::Entity).find_also_related(membership::Entity);
    let mut rows = rows.order_by_asc(membership::Column::Team).all(db).await?;
    let teams = rows.iter_mut().filter_map(|(.., team)| team.take()).collect();
    let Some((token, Some(user), _)) = rows.pop() else { return Ok(None) };
    let is_live = token.kind == kind.as_str() && token.expires_at.is_none_or(|end| now() < end) && !user.disabled;
    if !is_live {
        return Ok(None);
    }
    Ok(Some((token, user, teams)))
}

/// What any of a user's accounts, their own and their teams', was granted.
async fn mirror_grants(db: &impl ConnectionTrait, accounts: Vec<Text<Handle>>) -> Result<Vec<NamePattern>> {
    let rows = grant::Entity::find().filter(grant::Column::Account.is_in(accounts)).all(db).await?;
    Ok(rows.into_iter().map(|row| row.name.0).collect())
}

/// It is not cached, so a revocation, a new role or a disabled user counts from the next request.
pub(crate) async fn authenticate(registry: &Registry, kind: Kind, secret: &str) -> Result<Option<Actor>> {
    let db = registry.db.read();
    let Some((token, user, teams)) = find(db, kind, secret).await? else { return Ok(None) };
    registry.throttle.recognise(*token.hash, &user.handle);
    if kind == Kind::Api && token.last_used_at.is_none_or(|last| last < now() - USE_PRECISION) {
        registry.used_tokens.lock().unwrap_or_else(PoisonError::into_inner).insert(token.id.clone());
    }
    let accounts = teams.iter().map(|row| row.team.clone()).chain([user.handle.clone()]).collect();
    let granted = match registry.mode.mirror_of() {
        Some(_) => Some(mirror_grants(db, accounts).await?),
        None => None,
    };
    Ok(Some(Actor {
        granted,
        led_teams: teams.iter().filter(|row| row.is_owner).map(|row| row.team.0.clone()).collect(),
        teams: teams.into_iter().map(|row| row.team.0).collect(),
        scopes: token.scopes.iter().copied().filter(|scope| role_for(*scope) <= *user.role).collect(),
        handle: user.handle.0,
        role: user.role.0,
        names: token.names.0,
        token_id: token.id,
        provenance: token.provenance.map(|job| job.0),
        token_expiry: if kind == Kind::Api { token.expires_at } else { None },
        seen: None,
    }))
}

/// Saves which tokens have been used lately. A job does this, so that no read waits for the write lock.
pub(crate) async fn save_uses(registry: &Registry) -> Result<()> {
    let ids = std::mem::take(&mut *registry.used_tokens.lock().unwrap_or_else(PoisonError::into_inner));
    for ids in Vec::from_iter(ids).chunks(1000) {
        let used = token::Entity::update_many().col_expr(token::Column::LastUsedAt, Expr::value(now()));
        transact_quietly(&registry.db, async |write| used.filter(token::Column::Id.is_in(ids)).exec(write).await)
            .await?;
    }
    Ok(())
}

fn describe(row: token::Model, secret: Option<String>) -> Token {
    let token::Model { id, account, label, scopes, names, created_at, expires_at, .. } = row;
    Token { id, user: account.0, label, scopes: scopes.0, names: names.0, created_at, expires_at, secret }
}

/// The user whose tokens are meant, if the actor may manage them.
fn managed<'a>(actor: &'a Actor, user: Option<&'a Handle>) -> Result<&'a Handle> {
    match user.filter(|user| **user != actor.handle) {
        Some(other) => actor.require(Scope::Admin).map(|()| other),
        None => actor.require_full().map(|()| &actor.handle),
    }
}

/// A token that works, and what the API doesn't say of it.
pub(crate) struct Listed {
    pub(crate) token: Token,
    pub(crate) last_used_at: Option<i64>,
    /// The id of the token that made it.
    pub(crate) parent: Option<String>,
}

/// Newest first, so a token comes before the one that made it.
pub(crate) async fn list(registry: &Registry, actor: &Actor, user: Option<&Handle>) -> Result<Vec<Listed>> {
    let theirs = token::Entity::find().filter(token::Column::Account.eq(managed(actor, user)?.as_str()));
    let theirs = theirs.filter(token::Column::Kind.eq(Kind::Api.as_str())).order_by_desc(token::Column::CreatedAt);
    let listed = |row: token::Model| Listed {
        last_used_at: row.last_used_at,
        parent: row.parent.clone(),
        token: describe(row, None),
    };
    let rows = theirs.all(registry.db.read()).await?.into_iter();
    Ok(rows.filter(|row| row.expires_at.is_none_or(|end| now() < end)).map(listed).collect())
}

pub(crate) async fn create(registry: &Registry, actor: &Actor, wanted: &NewToken) -> Result<Token> {
    let handle = managed(actor, wanted.user.as_ref())?;
    transact(&registry.db, async |write| {
        let user = users::find(write, handle).await?;
        let scopes: Vec<_> =
            Scope::ALL.iter().copied().filter(|scope| *scope == Scope::Read || wanted.scopes.contains(scope)).collect();
        for scope in &scopes[1..] {
            actor.require(*scope)?;
            if role_for(*scope) > *user.role {
                return Err(Error::invalid(format!(
                    "the `{scope}` scope needs the {} role, which {handle} lacks",
                    role_for(*scope)
                )));
            }
        }
        if wanted.names.len() > 100 {
            return Err(Error::invalid("a token can name at most 100 skills").hint("use a prefix, as in acme-*"));
        }
        let expires_at = Ord::min(input::expiry(wanted.days.unwrap_or(90))?, actor.token_expiry.unwrap_or(i64::MAX));
        let (secret, label) = (new_secret(), input::required("label", &wanted.label)?);
        let words = scopes
            .iter()
            .map(|scope| scope.as_str())
            .chain(wanted.names.iter().map(|name| name.as_str()))
            .collect::<Vec<_>>()
            .join(" ");
        let token = token::Model {
            scopes: Json(scopes),
            names: Json(wanted.names.clone()),
            parent: Some(actor.token_id.clone()),
            ..row(Kind::Api, &secret, handle, &label, Some(expires_at))
        };
        let token = token.into_active_model().insert(write).await?;
        write.audit(&actor.handle, "token.create", handle, format!("{} ({words}): {label}", token.id));
        Ok(describe(token, Some(secret)))
    })
    .await
}

/// Any token may revoke itself, but none a token with a scope that it lacks. The user's tokens that were made with a
/// revoked token end too, or a thief could keep one.
pub(crate) async fn revoke(registry: &Registry, actor: &Actor, id: &str) -> Result<()> {
    transact(&registry.db, async |write| {
        let token = token::Entity::find_by_id(id.replace('\0', "")).only(write).await?;
        let token = token.filter(|token| {
            token.id == actor.token_id
                || (token.kind == Kind::Api.as_str() && managed(actor, Some(&token.account)).is_ok())
        });
        let token = token
            .ok_or_else(|| Error::not_found("you have no such token").hint("`registry token list` shows their ids"))?;
        for scope in token.scopes.iter() {
            if role_for(*scope) <= actor.role && !actor.is_admin() && !actor.scopes.contains(scope) {
                actor.require(*scope)?;
            }
        }
        let mut ids = vec![token.id.clone()];
        while !ids.is_empty() {
            end(write, token::Column::Id.is_in(ids.clone())).await?;
            let made = token::Entity::find()
                .filter(token::Column::Parent.is_in(ids))
                .filter(token::Column::Account.eq(token.account.clone()));
            let children = made.all(write).await?;
            if token.kind != Kind::Api.as_str() {
                break;
            }
            ids = children.into_iter().map(|row| row.id).collect();
        }
        let action = if token.kind == Kind::Session.as_str() { "user.sign-out" } else { "token.revoke" };
        write.audit(&actor.handle, action, &*token.account, format!("{}: {}", token.id, token.label));
        Ok(())
    })
    .await
}
