//! Which of the origin's audiences a mirror's own users and teams are in.

use registry_protocol::Audience;
use registry_protocol::api::{AudienceMapping, Scope};
use sea_orm::{EntityTrait, IntoActiveModel, QueryOrder};

use crate::db::tables::audience_mapping;
use crate::db::{Text, transact};
use crate::error::{Error, Result};
use crate::ops::access::Actor;
use crate::ops::accounts::users;
use crate::registry::Registry;

pub(crate) async fn list(registry: &Registry, actor: &Actor) -> Result<Vec<AudienceMapping>> {
    actor.require(Scope::Admin)?;
    registry.mode.mirror()?;
    let rows = audience_mapping::Entity::find().order_by_asc(audience_mapping::Column::Account);
    let rows = rows.order_by_asc(audience_mapping::Column::Audience).all(registry.db.read()).await?;
    Ok(rows.into_iter().map(|row| AudienceMapping { account: row.account.0, audience: row.audience.0 }).collect())
}

pub(crate) async fn set(registry: &Registry, actor: &Actor, wanted: AudienceMapping, is_mapped: bool) -> Result<()> {
    actor.require(Scope::Admin)?;
    registry.mode.mirror()?;
    if wanted.audience == Audience::Everyone {
        return Err(
            Error::invalid("all of a mirror's users get what is assigned to everyone").hint("name a team or a user")
        );
    }
    let (account, audience) = (Text(wanted.account), Text(wanted.audience));
    transact(&registry.db, async |write| {
        users::require_on_mirror(write, &account).await?;
        let removed = audience_mapping::Entity::delete_by_id((account.clone(), audience.clone())).exec(write).await?;
        if !is_mapped && removed.rows_affected == 0 {
            return Err(Error::not_found(format!("{} is not in {}", *account, *audience))
                .hint("`registry mirror maps` lists who is"));
        }
        write.audit(&actor.handle, if is_mapped { "mirror.map" } else { "mirror.unmap" }, &*account, &*audience);
        if is_mapped {
            let row = audience_mapping::Model { account, audience };
            audience_mapping::Entity::insert(row.into_active_model()).exec_without_returning(write).await?;
        }
        Ok(())
    })
    .await
}
