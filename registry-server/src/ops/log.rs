//! Appends to the log, in the transaction that makes the change.

use registry_protocol::{Event, Leaf, SkillName};
use sea_orm::{ActiveModelTrait, EntityTrait, IntoActiveModel, Set};

use crate::db::tables::{identity, leaf};
use crate::db::{Text, Write};
use crate::error::{Error, Result};
use crate::identity::random;
use crate::registry::now;

/// Gives the new leaf's index.
pub(super) async fn append(write: &Write<'_>, skill: &SkillName, event: Event) -> Result<i64> {
    let state =
        identity::Entity::find().one(&**write).await?.ok_or_else(|| Error::internal("the identity row is missing"))?;
    let position = state.log_size;
    let body = serde_json::to_string(&Leaf::new(event, now(), random())).map_err(Error::internal)?;
    let row = leaf::Model { position, skill: Text(skill.clone()), hash: Text(Leaf::hash(body.as_bytes())), body };
    leaf::Entity::insert(row.into_active_model()).exec_without_returning(&**write).await?;
    identity::ActiveModel { log_size: Set(position + 1), ..state.into() }.update(&**write).await?;
    Ok(position)
}
