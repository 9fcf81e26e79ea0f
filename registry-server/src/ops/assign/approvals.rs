//! Central approvals: a reviewer's word on a release, which counts for the users who have said that it may.

use registry_protocol::api::{Scope, VersionState};
use registry_protocol::{CentralApproval, Review, SkillName, Version};
use sea_orm::{EntityTrait, IntoActiveModel};

use crate::db::tables::{central_approval, version};
use crate::db::{Json, Only, Write, transact};
use crate::error::{Error, Result};
use crate::ops::access::Viewer;
use crate::ops::{catalog, input, statements};
use crate::registry::Registry;
use crate::time::now;

/// Records it for a version that has just been signed or was so already, unless the reviewer published it.
pub(in crate::ops) async fn record(write: &Write, version: &version::Model, review: Review) -> Result<()> {
    if review.reviewer == *version.publisher {
        return Ok(());
    }
    let release = catalog::content(write, version).await?.release;
    let statement = release.ok_or_else(|| Error::internal("the version has no release"))?.statement_hash();
    let details = Json(CentralApproval { version: version.version.0.clone(), statement, review });
    central_approval::Entity::delete_by_id(version.id).exec(write).await?;
    let row = central_approval::Model { id: version.id, skill: version.skill.clone(), details };
    central_approval::Entity::insert(row.into_active_model()).exec_without_returning(write).await?;
    statements::restate_skill(write, &version.skill).await
}

pub(crate) async fn of(
    registry: &Registry,
    viewer: &Viewer,
    name: &SkillName,
    number: &Version,
) -> Result<Option<CentralApproval>> {
    let (_, version) = catalog::find(registry, viewer, name, number).await?;
    Ok(central_approval::Entity::find_by_id(version.id).only(registry.db.read()).await?.map(|row| row.details.0))
}

/// Approves a published version. With no reason, takes that back, which leaves it where it is installed.
pub(crate) async fn endorse(
    registry: &Registry,
    viewer: &Viewer,
    name: &SkillName,
    number: &Version,
    reason: Option<&str>,
) -> Result<()> {
    registry.mode.require_origin()?;
    let (actor, label) = (viewer.actor()?, format!("{name}@{number}"));
    actor.require_on(Scope::Review, name)?;
    let reason = reason.map(|reason| input::required("reason", reason)).transpose()?;
    let (_, seen) = catalog::find(registry, viewer, name, number).await?;
    transact(&registry.db, async |write| {
        let (_, version) = catalog::reread(write, &seen).await?;
        let Some(reason) = reason else {
            if central_approval::Entity::delete_by_id(version.id).exec(write).await?.rows_affected == 0 {
                return Err(Error::not_found(format!("{label} has no central approval")));
            }
            write.audit(&actor.handle, "version.unendorse", &label, "");
            return statements::restate_skill(write, name).await;
        };
        if *version.state != VersionState::Published {
            return Err(Error::conflict(format!("{label} is {}", *version.state))
                .hint("only a published version can be endorsed; approving a held one endorses it too"));
        }
        if *version.publisher == actor.handle {
            return Err(Error::forbidden("you can't approve your own upload for others").hint("ask another reviewer"));
        }
        write.audit(&actor.handle, "version.endorse", &label, &reason);
        record(write, &version, Review { reviewer: actor.handle.clone(), reason, decided_at: now() }).await
    })
    .await
}
