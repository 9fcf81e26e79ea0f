//! Who may read a mirror's private skills. Its accounts are its own, so sharing an owner's name gives nothing.

use registry_protocol::api::{MirrorGrant, Scope};
use sea_orm::{EntityTrait, IntoActiveModel, QueryOrder};

use crate::db::tables::grant;
use crate::db::{Text, transact};
use crate::error::{Error, Result};
use crate::ops::access::Actor;
use crate::ops::accounts::users;
use crate::registry::Registry;

pub(crate) async fn list(registry: &Registry, actor: &Actor) -> Result<Vec<MirrorGrant>> {
    actor.require(Scope::Admin)?;
    registry.mode.mirror()?;
    let rows = grant::Entity::find().order_by_asc(grant::Column::Account).order_by_asc(grant::Column::Name);
    let rows = rows.all(registry.db.read()).await?;
    Ok(rows.into_iter().map(|row| MirrorGrant { account: row.account.0, name: row.name.0 }).collect())
}

pub(crate) async fn set(registry: &Registry, actor: &Actor, wanted: MirrorGrant, is_granted: bool) -> Result<()> {
    actor.require(Scope::Admin)?;
    registry.mode.mirror()?;
    let (account, name) = (Text(wanted.account), Text(wanted.name));
    transact(&registry.db, async |write| {
        users::require_on_mirror(write, &account).await?;
        let removed = grant::Entity::delete_by_id((account.clone(), name.clone())).exec(write).await?.rows_affected;
        if !is_granted && removed == 0 {
            return Err(Error::not_found(format!("{} has no grant for {}", *account, *name))
                .hint("`registry mirror grants` lists them"));
        }
        write.audit(&actor.handle, if is_granted { "mirror.grant" } else { "mirror.ungrant" }, &*account, &*name);
        if is_granted {
            grant::Entity::insert(grant::Model { account, name }.into_active_model())
                .exec_without_returning(write)
                .await?;
        }
        Ok(())
    })
    .await
}
