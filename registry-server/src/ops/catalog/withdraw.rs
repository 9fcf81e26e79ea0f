//! Yanks and revokes versions.

use registry_protocol::api::{Scope, StateChange, Sweep, SweepTarget, Swept, VersionState, Withdrawal};
use registry_protocol::{ContentDigest, Event, Hash, Review, Revocation, SkillName, Version};
use sea_orm::{
    ActiveModelTrait, ColumnTrait, Condition, ConnectionTrait, EntityTrait, IntoActiveModel, QueryFilter, QueryOrder,
    QuerySelect, QueryTrait, Set,
};

use super::{reports, summary};
use crate::db::tables::{account, revocation, skill, version};
use crate::db::{Json, Only, Text, Write, transact};
use crate::error::{Error, ErrorKind, Result};
use crate::ops::access::{Actor, Viewer};
use crate::ops::memory::bans;
use crate::ops::{audit, catalog, input, log, webhooks};
use crate::registry::Registry;
use crate::time::now;

/// A revocation is for good, so neither a team's mere publisher nor a narrow token for CI can make one.
pub(crate) fn require_revoker(actor: &Actor, name: &SkillName, owner: &registry_protocol::Handle) -> Result<()> {
    if actor.require_on(Scope::Review, name).is_ok() || (actor.leads(owner) && actor.require_full().is_ok()) {
        return Ok(());
    }
    Err(Error::forbidden(format!(
        "only an owner of `{name}`, with a token for all their skills, or a reviewer can revoke it"
    ))
    .hint("ask one; if you publish it, you can yank it meanwhile"))
}

/// Asking for the state that a version has already succeeds, and changes nothing.
pub(crate) async fn set_state(
    registry: &Registry,
    viewer: &Viewer,
    name: &SkillName,
    number: &Version,
    change: &StateChange,
) -> Result<()> {
    registry.mode.require_origin()?;
    let (actor, state) = (viewer.actor()?, change.state);
    transact(&registry.db, async |write| {
        let skill = viewer.skill(write, name).await?;
        let version = catalog::version_of(write, viewer, &skill, number).await?;
        match state {
            VersionState::Revoked => require_revoker(actor, name, &skill.owner)?,
            VersionState::Yanked | VersionState::Published => actor.require_publisher(name, &skill.owner)?,
            _ => return Err(Error::invalid("the state must be `yanked`, `revoked` or `published`")),
        }
        // A yank meanwhile is no reason to put a revocation off.
        if state != VersionState::Revoked {
            audit::check_unchanged(write, actor, format!("{name}@{number}"), &["version.yank", "version.unyank"])
                .await?;
        }
        if !version.state.is_released() {
            return Err(Error::conflict(format!("{name}@{number} is {}, so nobody has installed it", *version.state))
                .hint("a reviewer decides on it with `registry review`"));
        }
        let reason =
            if state == VersionState::Published { None } else { Some(input::required("reason", &change.reason)?) };
        match (*version.state, reason) {
            (current, _) if current == state => return Ok(()),
            (VersionState::Revoked, _) => {
                return Err(Error::conflict(format!("{name}@{number} is revoked, which is for good"))
                    .hint("publish a new version"));
            }
            (_, Some(reason)) if state == VersionState::Revoked => {
                for version in with_twins(write, &[version]).await? {
                    // A confirmation named only the twins that there were then.
                    let label = format!("{name}@{}", *version.version);
                    audit::check_unchanged(write, actor, label, &["version.publish", "version.hold"]).await?;
                    revoke(registry, write, actor, version.clone(), &reason).await?;
                    revoke_under_other_names(registry, write, actor, &version, &reason).await?;
                }
            }
            (_, reason) => yank(write, actor, version, reason.map(|reason| Withdrawal { reason, at: now() })).await?,
        }
        summary::refresh(write, skill).await?;
        Ok(())
    })
    .await
}

/// A rename publishes one version again, with only its name changed.
async fn revoke_under_other_names(
    registry: &Registry,
    write: &Write,
    actor: &Actor,
    version: &version::Model,
    reason: &str,
) -> Result<()> {
    for name in catalog::deprecations::other_names(write, &version.skill, Some(&version.version)).await? {
        let mut copies = catalog::versions(write, &name).await?;
        copies.retain(|row| row.version == version.version && *row.state != VersionState::Revoked);
        for copy in with_twins(write, &copies).await? {
            revoke(registry, write, actor, copy, reason).await?;
        }
        if let Some(skill) = catalog::skill_named(write, &name).await? {
            summary::refresh(write, skill).await?;
        }
    }
    Ok(())
}

/// Yanks every published version. With no reason it undoes that, and leaves the versions that were yanked earlier.
pub(crate) async fn yank_all(
    registry: &Registry,
    viewer: &Viewer,
    name: &SkillName,
    reason: Option<&str>,
) -> Result<()> {
    registry.mode.require_origin()?;
    let actor = viewer.actor()?;
    transact(&registry.db, async |write| {
        let skill = viewer.skill_to_edit(write, name).await?;
        let versions = catalog::versions(write, name).await?;
        let yanked_at = |row: &version::Model| {
            if *row.state != VersionState::Yanked {
                return None;
            }
            row.withdrawal.as_ref().map(|withdrawal| withdrawal.at)
        };
        let last = versions.iter().filter_map(yanked_at).max();
        if !skill.offered && last.is_none() {
            return Err(Error::conflict(format!("`{name}` has no published or yanked version")));
        }
        let reason = reason.map(|reason| input::required("reason", reason)).transpose()?;
        let withdrawal = reason.map(|reason| Withdrawal { reason, at: now() });
        for version in versions.into_iter().rev() {
            let is_meant = match withdrawal {
                Some(_) => *version.state == VersionState::Published,
                None => !skill.offered && yanked_at(&version) == last,
            };
            if is_meant {
                yank(write, actor, version, withdrawal.clone()).await?;
            }
        }
        summary::refresh(write, skill).await?;
        Ok(())
    })
    .await
}

/// With no `withdrawal`, undoes a yank.
async fn yank(write: &Write, actor: &Actor, version: version::Model, withdrawal: Option<Withdrawal>) -> Result<()> {
    let (name, number) = (version.skill.0.clone(), version.version.0.clone());
    let reason = withdrawal.as_ref().map(|withdrawal| withdrawal.reason.clone());
    if reason.is_none() {
        bans::check_stored(write, version.id).await?;
    }
    let (action, state) = match reason {
        Some(_) => ("version.yank", VersionState::Yanked),
        None => ("version.unyank", VersionState::Published),
    };
    write.audit(&actor.handle, action, format!("{name}@{number}"), reason.as_deref().unwrap_or_default());
    log::append(write, Event::Yank { name, version: number, reason }).await?;
    let row = version::ActiveModel { state: Set(Text(state)), withdrawal: Set(withdrawal.map(Json)), ..version.into() };
    Ok(row.update(write).await.map(drop)?)
}

async fn append_revocation(write: &Write, event: Event, reason: &str) -> Result<()> {
    let line = event.revocation().ok_or_else(|| Error::internal("the event revokes nothing"))?.to_string();
    let row = revocation::Model { position: log::append(write, event).await?, line, reason: reason.to_owned() };
    Ok(revocation::Entity::insert(row.into_active_model()).exec_without_returning(write).await.map(drop)?)
}

/// These versions of one skill, and its others that have a released one's files, which an update would only move to.
async fn with_twins(write: &Write, hit: &[version::Model]) -> Result<Vec<version::Model>> {
    let mut versions = catalog::versions(write, &hit[0].skill).await?;
    versions.retain(|row| {
        let is_open = row.in_queue || !matches!(*row.state, VersionState::Revoked | VersionState::Rejected);
        let is_twin = |own: &version::Model| own.state.is_released() && own.content_digest == row.content_digest;
        hit.iter().any(|own| own.id == row.id || (is_open && is_twin(own)))
    });
    versions.reverse();
    Ok(versions)
}

/// A version that was never signed is rejected instead.
async fn revoke(
    registry: &Registry,
    write: &Write,
    actor: &Actor,
    version: version::Model,
    reason: &str,
) -> Result<()> {
    let (name, number) = (version.skill.0.clone(), version.version.0.clone());
    let signed = version.leaf_index.zip(catalog::content(write, &version).await?.release);
    let action = if signed.is_some() { "version.revoke" } else { "version.reject" };
    write.audit(&actor.handle, action, format!("{name}@{number}"), reason);
    if signed.is_none() {
        reports::end_waivers_of(write, actor, &version).await?;
    }
    let mut row = version::ActiveModel { in_queue: Set(false), ..version.into() };
    if let Some((index, envelope)) = signed {
        let statement = envelope.statement_hash();
        let event =
            Event::Revoke { name, version: number, release: index as u64, statement, reason: reason.to_owned() };
        append_revocation(write, event, reason).await?;
        row.state = Set(Text(VersionState::Revoked));
        row.withdrawal = Set(Some(Json(Withdrawal { reason: reason.to_owned(), at: now() })));
    } else {
        row.state = Set(Text(VersionState::Rejected));
        row.review =
            Set(Some(Json(Review { reviewer: actor.handle.clone(), reason: reason.to_owned(), decided_at: now() })));
    }
    let row = row.update(write).await?;
    if *row.state == VersionState::Revoked { webhooks::announce(registry, write, &row).await } else { Ok(()) }
}

async fn ban_of(db: &impl ConnectionTrait, content: ContentDigest) -> Result<Option<revocation::Model>> {
    let line = Revocation::Content(content).to_string();
    Ok(revocation::Entity::find().filter(revocation::Column::Line.eq(line)).only(db).await?)
}

pub(in crate::ops) async fn check_not_banned(db: &impl ConnectionTrait, content: ContentDigest) -> Result<()> {
    ban_of(db, content).await?.map_or(Ok(()), |ban| {
        Err(Error::conflict(format!("an operator banned this content under every name: {}", ban.reason)))
    })
}

/// `versions` are all those of one skill.
pub(in crate::ops) fn check_not_revoked(versions: &[version::Model], content: ContentDigest) -> Result<()> {
    let revoked = versions.iter().find(|row| *row.content_digest == content && *row.state == VersionState::Revoked);
    revoked.map_or(Ok(()), |row| {
        let reason = row.withdrawal.as_ref().map_or("", |withdrawal| &withdrawal.reason);
        let detail = format!("this content was revoked as {}@{}: {reason}", *row.skill, *row.version);
        Err(Error::conflict(detail).hint("mend it and publish a new version"))
    })
}

/// Lists the versions among `hits` that are not yet revoked or rejected, and with a `reason` revokes them.
pub(in crate::ops) async fn revoke_all(
    registry: &Registry,
    write: &Write,
    actor: &Actor,
    hits: Condition,
    reason: Option<&str>,
    previewed: Option<Hash>,
) -> Result<Vec<Swept>> {
    let is_done = version::Column::State.is_in([VersionState::Revoked, VersionState::Rejected].map(Text));
    let open = Condition::any().add(Condition::all().add(is_done).not()).add(version::Column::InQueue.eq(true));
    let versions = version::Entity::find()
        .filter(hits)
        .filter(open)
        .order_by_asc(version::Column::Skill)
        .order_by_asc(version::Column::Id);
    let versions = versions.all(write).await?;

    let (mut swept, mut by_skill) = (Vec::new(), Vec::new());
    for of_one_skill in versions.chunk_by(|a, b| a.skill == b.skill) {
        let (skill, _) = catalog::reread(write, &of_one_skill[0]).await?;
        let rows = with_twins(write, of_one_skill).await?;
        swept.extend(rows.iter().map(|row| Swept {
            name: row.skill.0.clone(),
            version: row.version.0.clone(),
            owner: skill.owner.0.clone(),
            state: *row.state,
        }));
        by_skill.push((skill, rows));
    }
    let Some(reason) = reason else { return Ok(swept) };
    if previewed.is_some_and(|previewed| previewed != Swept::digest_of(&swept)) {
        return Err(Error::new(ErrorKind::Stale, "the list has changed since it was shown, so nothing was revoked")
            .hint("look at it again"));
    }
    for (skill, rows) in by_skill {
        for row in rows {
            revoke(registry, write, actor, row, reason).await?;
        }
        summary::refresh(write, skill).await?;
    }
    Ok(swept)
}

/// Revokes everything from one publisher, or bans content, and lists what that hits. With `previewed`, from
/// [`Swept::digest_of`], it does nothing unless it hits just those.
pub(crate) async fn sweep(
    registry: &Registry,
    actor: &Actor,
    sweep: &Sweep,
    previewed: Option<Hash>,
) -> Result<Vec<Swept>> {
    registry.mode.require_origin()?;
    actor.require(Scope::Admin)?;
    let reason = input::required("reason", &sweep.reason)?;
    transact(&registry.db, async |write| {
        let (hits, target) = match &sweep.target {
            SweepTarget::Content(content) => {
                (Condition::all().add(version::Column::ContentDigest.eq(Text(*content))), content.to_string())
            }
            SweepTarget::Publisher(handle) => {
                let known = account::Entity::find_by_id(Text(handle.clone())).only(write).await?;
                known.ok_or_else(|| Error::not_found(format!("there is no user or team named `{handle}`")))?;
                let owned = skill::Entity::find()
                    .select_only()
                    .column(skill::Column::Name)
                    .filter(skill::Column::Owner.eq(handle.as_str()));
                let theirs = Condition::any().add(version::Column::Publisher.eq(handle.as_str()));
                (theirs.add(version::Column::Skill.in_subquery(owned.into_query())), handle.to_string())
            }
        };
        let swept =
            revoke_all(registry, write, actor, hits, Some(reason.as_str()).filter(|_| !sweep.dry_run), previewed)
                .await?;
        if sweep.dry_run {
            return Ok(swept);
        }
        let action = match sweep.target {
            SweepTarget::Content(content) if ban_of(write, content).await?.is_none() => {
                append_revocation(write, Event::Ban { content }, &reason).await?;
                "content.ban"
            }
            SweepTarget::Content(_) => return Ok(swept),
            SweepTarget::Publisher(_) => "publisher.revoke",
        };
        write.audit(&actor.handle, action, target, &reason);
        Ok(swept)
    })
    .await
}
