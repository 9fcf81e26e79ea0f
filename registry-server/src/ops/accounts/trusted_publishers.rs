//! The CI workflows that an owner trusts to publish a skill.

use registry_protocol::SkillName;
use registry_protocol::api::{PublisherEntry, PublisherLimits, TrustedPublisher, WithLimits};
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
/// They run with the repository's rights, though a stranger's pull request can start them.
pub(super) const RISKY_EVENTS: [&str; 2] = ["pull_request_target", "workflow_run"];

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

/// One from release 0.1.0 has no limits, and keeps every event.
pub(super) fn limits_of(row: &publisher::Model) -> PublisherLimits {
    row.limits.as_deref().cloned().unwrap_or_else(|| {
        let mut limits = PublisherLimits::default();
        limits.allowed_events = RISKY_EVENTS.map(str::to_owned).into();
        limits
    })
}

fn checked(limits: &PublisherLimits) -> Result<PublisherLimits> {
    if let Some(event) = limits.allowed_events.iter().find(|event| !RISKY_EVENTS.contains(&event.as_str())) {
        return Err(Error::invalid(format!("`{event:.100}` is not one of {}", RISKY_EVENTS.join(" and ")))
            .hint("leave it out; every other event is allowed"));
    }
    let mut limits = limits.clone();
    limits.environment = limits.environment.map(|name| input::required("environment", &name)).transpose()?;
    Ok(limits)
}

fn describe(row: publisher::Model) -> WithLimits<PublisherEntry> {
    let limits = limits_of(&row);
    WithLimits::new(PublisherEntry { id: row.id, user: row.account.0, publisher: row.rule.0 }, limits)
}

pub(crate) async fn list(
    registry: &Registry,
    viewer: &Viewer,
    name: &SkillName,
) -> Result<Vec<WithLimits<PublisherEntry>>> {
    registry.mode.require_origin()?;
    managed(registry.db.read(), viewer, name).await?;
    Ok(of(registry.db.read(), name).await?.into_iter().map(describe).collect())
}

pub(crate) async fn add(
    registry: &Registry,
    viewer: &Viewer,
    name: &SkillName,
    WithLimits { body: wanted, limits, .. }: &WithLimits<TrustedPublisher>,
) -> Result<WithLimits<PublisherEntry>> {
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
            limits: Some(Json(checked(limits)?)),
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
