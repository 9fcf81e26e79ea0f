//! Bearer tokens. Only their hashes are stored.

use registry_protocol::api::{Role, Scope};
use registry_protocol::{Handle, Hash};
use sea_orm::{ActiveModelTrait, ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter, QueryOrder};

use super::access::Actor;
use crate::db::tables::{account, membership, token};
use crate::db::{Json, Text};
use crate::error::{Error, Result};
use crate::identity::random;
use crate::registry::{Registry, now};

/// The id of the token that the first start makes, or that `--admin-token` sets.
const FIRST_TOKEN: &str = "first";

pub(crate) async fn authenticate(registry: &Registry, secret: &str) -> Result<Actor> {
    let db = registry.db.read();
    let refused = || Error::unauthenticated("the token is unknown, revoked or expired");
    let token = token::Entity::find().filter(token::Column::Hash.eq(Text(Hash::of(secret)))).one(db).await?;
    let token = token.filter(|token| token.expires_at.is_none_or(|end| now() < end)).ok_or_else(refused)?;
    let user = account::Entity::find_by_id(token.account.clone()).one(db).await?;
    let user = user.filter(|user| !user.disabled).ok_or_else(refused)?;
    let teams = membership::Entity::find().filter(membership::Column::Member.eq(token.account));
    let teams = teams.order_by_asc(membership::Column::Team).all(db).await?.into_iter().map(|row| row.team.0).collect();
    Ok(Actor { handle: user.handle.0, role: user.role.0, teams, scopes: token.scopes.0 })
}

/// Makes the first administrator. Gives their token if it was made here, and so is known to nobody yet.
pub(crate) async fn bootstrap(registry: &Registry, chosen: Option<String>) -> Result<Option<String>> {
    let write = registry.db.write().await?;
    let admin = Text("admin".parse::<Handle>()?);
    let is_first = account::Entity::find_by_id(admin.clone()).one(&*write).await?.is_none();
    if is_first {
        let row = account::Model {
            handle: admin.clone(),
            is_team: false,
            role: Text(Role::Admin),
            disabled: false,
            created_at: now(),
        };
        row.into_active_model().insert(&*write).await?;
    }
    let made = (is_first && chosen.is_none()).then(|| format!("skr_{}", hex::encode(random::<24>())));
    if let Some(secret) = chosen.as_ref().or(made.as_ref()) {
        token::Entity::delete_by_id(FIRST_TOKEN).exec(&*write).await?;
        let row = token::Model {
            id: FIRST_TOKEN.to_owned(),
            hash: Text(Hash::of(secret)),
            account: admin,
            label: "first administrator".to_owned(),
            scopes: Json(Scope::ALL.to_vec()),
            created_at: now(),
            expires_at: None,
        };
        row.into_active_model().insert(&*write).await?;
    }
    write.commit().await?;
    Ok(made)
}
