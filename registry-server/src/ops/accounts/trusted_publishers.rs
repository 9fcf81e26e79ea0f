//! The CI workflows that an owner trusts to publish a skill.

use registry_protocol::SkillName;
use registry_protocol::api::{PublisherEntry, TrustedPublisher};
use sea_orm::{ActiveModelTrait, ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, QueryFilter, QueryOrder};

use super::tokens;
use crate::db::tables::{publisher, skill};
use crate::db::{Json, Text, Write, transact};
use crate::error::{Error, Result};
use crate::identity::random;
use crate::ops::access::Viewer;
use crate::ops::input;
use crate::registry::Registry;

const MOST_FOR_A_SKILL: usize = 20;

pub(in crate::ops) async fn of(db: &impl ConnectionTrait, name: &SkillName) -> Result<Vec<publisher::Model>> {
    let rows = publisher::Entity::find().filter(publisher::Column::Skill.eq(name.as_str()));
    Ok(rows.order_by_asc(publisher::Column::Id).all(db).await?)
}

async fn managed(db: &impl ConnectionTrait, viewer: &Viewer, name: &SkillName) -> Result<skill::Model> {
    let actor = viewer.actor()?;
    actor.require_full()?;
    let skill = viewer.skill(db, name).await?;
    if !actor.leads(&skill.owner) {
        return Err(
            Error::forbidden(format!("only the owner of `{name}` chooses its trusted publishers")).hint("ask an owner")
        );
    }
    Ok(skill)
}

fn describe(row: publisher::Model) -> PublisherEntry {
    PublisherEntry { id: row.id, user: row.account.0, publisher: row.rule.0 }
}

pub(crate) async fn list(registry: &Registry, viewer: &Viewer, name: &SkillName) -> Result<Vec<PublisherEntry>> {
    registry.mode.require_origin()?;
    managed(registry.db.read(), viewer, name).await?;
    Ok(of(registry.db.read(), name).await?.into_iter().map(describe).collect())
}

pub(crate) async fn add(
    registry: &Registry,
    viewer: &Viewer,
    name: &SkillName,
    wanted: &TrustedPublisher,
) -> Result<PublisherEntry> {
    registry.mode.require_origin()?;
    let actor = viewer.actor()?;
    transact(&registry.db, async |write| {
        let skill = managed(write, viewer, name).await?;
        if !actor.acts_for(&skill.owner) {
            return Err(Error::forbidden(format!("the job would publish as you, and `{name}` is not yours"))
                .hint("ask an owner"));
        }
        let rule = TrustedPublisher {
            issuer: input::required("issuer", &wanted.issuer)?,
            audience: input::required("audience", &wanted.audience)?,
            repository: input::required("repository", &wanted.repository)?,
            workflow: input::required("workflow", &wanted.workflow)?,
            git_ref: wanted.git_ref.as_deref().map(|pattern| input::required("ref", pattern)).transpose()?,
        };
        if !registry.settings.ci_issuer.contains(&rule.issuer) {
            return Err(Error::invalid(format!("this registry takes no tokens from {}", rule.issuer))
                .hint("ask the operator to start it with that --ci-issuer"));
        }
        if !rule.repository.contains('/') || rule.repository.contains(':') {
            return Err(Error::invalid("write the repository as OWNER/NAME, with no host"));
        }
        if rule.git_ref.as_ref().is_some_and(|pattern| !pattern.starts_with("refs/")) {
            return Err(Error::invalid("write the whole ref, as in refs/heads/main or refs/tags/v*"));
        }
        if of(write, name).await?.len() >= MOST_FOR_A_SKILL {
            return Err(Error::conflict(format!("a skill has at most {MOST_FOR_A_SKILL} trusted publishers"))
                .hint("remove one"));
        }
        let id = hex::encode(random::<6>());
        write.audit(&actor.handle, "publisher.add", name, format!("{id}: {} of {}", rule.workflow, rule.repository));
        let row = publisher::Model {
            id,
            skill: skill.name,
            account: Text(actor.handle.clone()),
            rule: Json(rule),
            repository_id: None,
        };
        let row = row.into_active_model().insert(write).await?;
        Ok(describe(row))
    })
    .await
}

/// Also ends the tokens that its jobs hold.
pub(in crate::ops) async fn end(write: &Write, row: publisher::Model) -> Result<()> {
    tokens::end_made_by(write, &row.id).await?;
    Ok(publisher::Entity::delete_by_id(row.id).exec(write).await.map(drop)?)
}

pub(crate) async fn remove(registry: &Registry, viewer: &Viewer, name: &SkillName, id: &str) -> Result<()> {
    registry.mode.require_origin()?;
    transact(&registry.db, async |write| {
        managed(write, viewer, name).await?;
        let row = of(write, name).await?.into_iter().find(|row| row.id == id).ok_or_else(|| {
            Error::not_found(format!("`{name}` has no such trusted publisher"))
                .hint(format!("`registry publisher list {name}` shows their ids"))
        })?;
        write.audit(&viewer.actor()?.handle, "publisher.remove", name, id);
        end(write, row).await?;
        Ok(())
    })
    .await
}
