//! Answers a machine that asks what is new. Every machine asks three times a minute, and mostly nothing is.

use std::sync::Arc;
use std::time::{Duration, Instant};

use registry_protocol::api::{SyncReply, SyncRequest};
use registry_protocol::{Audience, Hash, LogView, Revision};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QuerySelect};

use crate::db::tables::{leaf, skill};
use crate::error::{Error, Result};
use crate::mode::mirror_state;
use crate::ops::access::Viewer;
use crate::ops::fleet::check_in;
use crate::ops::log::proofs;
use crate::ops::statements::disclose::{self, Choice};
use crate::polls::{RecentHead, Step};
use crate::registry::Registry;

const MOST_COLLECTIONS: usize = 200;
const MOST_SKILLS: usize = 2000;
const HEAD_LIFETIME: Duration = Duration::from_secs(2);
const MOST_STEPS: usize = 32;
const MOST_HASHES_IN_A_STEP: u64 = 100;
const MOST_LEAVES_IN_A_STEP: u64 = 10_000;

/// A head from the last two seconds. Unless the machine is patient, nothing has been written since.
async fn recent_head(registry: &Registry, request: &SyncRequest) -> Result<Arc<RecentHead>> {
    let epoch = if request.patient { None } else { Some(registry.db.epoch().await?) };
    let mut kept = registry.polls.recent_head.lock().await;
    if let Some(recent) = &*kept
        && recent.made_at.elapsed() < HEAD_LIFETIME
        && epoch.is_none_or(|epoch| epoch == recent.epoch)
        && request.log.since <= recent.head.size
    {
        return Ok(recent.clone());
    }
    let (epoch, made_at) = (registry.db.epoch().await?, Instant::now());
    // Read before the head, which must not be older than it.
    let (mut whole_to, mut imports) = (None, 0);
    if let Ok(mirror) = registry.mode.mirror() {
        whole_to = Some(mirror_state(registry.db.read()).await?.since());
        if mirror.settings.offline {
            // A bundle of chosen skills can bring releases and statements without making the log longer.
            imports = crate::db::clock(registry.db.read()).await?.generation;
        }
    }
    let proofs::Shown { mut view, head, .. } = proofs::view(registry, &Default::default(), &[]).await?;
    let recent = RecentHead {
        revision: Revision::in_checkpoint(&view.checkpoint).map_err(Error::internal)?,
        revocations: view.revocations.take(),
        is_mirror: whole_to.is_some(),
        whole_to: whole_to.unwrap_or(head.size),
        steps: Default::default(),
        epoch,
        made_at,
        view,
        head,
        imports,
    };
    Ok(kept.insert(Arc::new(recent)).clone())
}

/// None for a size that is too far back, or one of too many, to be worth sharing.
async fn step(registry: &Registry, recent: &RecentHead, since: u64) -> Result<Option<Arc<Step>>> {
    let (db, size, mut steps) = (registry.db.read(), recent.head.size, recent.steps.lock().await);
    if steps.contains_key(&since) || steps.len() >= MOST_STEPS || since > size {
        return Ok(steps.get(&since).cloned());
    }
    let mut step = Step { consistency: proofs::consistency(db, since, size).await?, hashes: None, skills: None };
    if size - since <= MOST_HASHES_IN_A_STEP {
        step.hashes = Some(proofs::hashes(db, since..size).await?);
    }
    if size - since <= MOST_LEAVES_IN_A_STEP {
        let named =
            leaf::Entity::find().select_only().column(leaf::Column::Skill).filter(leaf::Column::Skill.is_not_null());
        let named = named.filter(leaf::Column::Position.between(since as i64, size as i64 - 1));
        step.skills = Some(named.into_tuple::<String>().all(db).await?.into_iter().collect());
    }
    Ok(Some(steps.entry(since).or_insert(Arc::new(step)).clone()))
}

/// The log as this machine needs it.
async fn view(registry: &Registry, recent: &RecentHead, request: &SyncRequest) -> Result<LogView> {
    let seen = &request.log;
    let wants_hashes = seen.hashes_from.is_some_and(|from| from < recent.head.size);
    if let Some(step) = step(registry, recent, seen.since).await? {
        let hashes = step.hashes.clone().filter(|_| seen.hashes_from == Some(seen.since));
        if request.patient || hashes.is_some() || !wants_hashes {
            let mut view = recent.view.clone();
            (view.consistency, view.hashes) = (step.consistency.clone(), hashes);
            if seen.revocations != Some(recent.head.revocations) {
                view.revocations.clone_from(&recent.revocations);
            }
            return Ok(view);
        }
    }
    Ok(proofs::view(registry, seen, &[]).await?.view)
}

/// Changes with all that decides which statements a viewer is shown.
fn tag(
    recent: &RecentHead,
    revision: Option<Revision>,
    viewer: &Viewer,
    audiences: &[Audience],
    request: &SyncRequest,
) -> Hash {
    let rights = viewer.0.as_ref().map(|it| (&it.handle, it.role, &it.teams, &it.scopes, &it.names, &it.granted));
    // On a mirror, a member is shown only once its skill has arrived.
    let arrived = (recent.imports, recent.is_mirror.then_some(recent.whole_to));
    Hash::of(serde_json::json!([revision, rights, audiences, request.collections, arrived]).to_string())
}

async fn has_changed(registry: &Registry, recent: &RecentHead, viewer: &Viewer, request: &SyncRequest) -> Result<bool> {
    if request.since >= recent.whole_to {
        return Ok(request.since > recent.whole_to);
    }
    let (db, own) = (registry.db.read(), request.skills.iter().map(|name| name.as_str()));
    let named: Vec<String> =
        match step(registry, recent, request.since).await?.as_ref().and_then(|step| step.skills.as_ref()) {
            Some(changed) => own.filter(|name| changed.contains(*name)).map(str::to_owned).collect(),
            None => {
                let named = leaf::Entity::find().select_only().column(leaf::Column::Skill).distinct();
                let named = named
                    .filter(leaf::Column::Skill.is_in(own))
                    .filter(leaf::Column::Position.gte(request.since as i64));
                named.into_tuple().all(db).await?
            }
        };
    if named.is_empty() {
        return Ok(false);
    }
    let readable = skill::Entity::find().filter(skill::Column::Name.is_in(named)).filter(viewer.readable());
    Ok(readable.one(db).await?.is_some())
}

pub(crate) async fn answer(registry: &Registry, viewer: &Viewer, request: &SyncRequest) -> Result<SyncReply> {
    if request.collections.len() > MOST_COLLECTIONS || request.skills.len() > MOST_SKILLS {
        return Err(Error::invalid(format!("name at most {MOST_COLLECTIONS} collections and {MOST_SKILLS} skills")));
    }
    let (recent, mut reply) = (recent_head(registry, request).await?, SyncReply::default());
    reply.audiences = disclose::audiences(registry, viewer).await?;
    reply.whole_to = recent.whole_to;
    reply.tag = Some(tag(&recent, recent.revision, viewer, &reply.audiences, request));
    if reply.tag == request.tag {
        reply.log = view(registry, &recent, request).await?;
    } else {
        let choice = Choice::Assigned(&request.collections);
        let (shown, disclosed) = proofs::view_with_statements(registry, viewer, &request.log, &choice).await?;
        let revision = Revision::in_checkpoint(&shown.view.checkpoint).map_err(Error::internal)?;
        reply.tag = disclosed.is_some().then(|| tag(&recent, revision, viewer, &reply.audiences, request));
        reply.incomplete = disclosed.as_ref().is_some_and(|disclosed| disclosed.is_incomplete);
        (reply.log, reply.statements) = (shown.view, disclosed.map(|disclosed| disclosed.disclosure));
        reply.changed = recent.imports != 0;
    }
    reply.changed = reply.changed || has_changed(registry, &recent, viewer, request).await?;

    if let Some(actor) = viewer.0.as_ref().filter(|_| registry.settings.fleet.is_on) {
        reply.fleet = true;
        if let Some(check_in) = &request.check_in {
            reply.wants_report = !check_in::note(registry, actor, check_in).await?;
        }
    }
    Ok(reply)
}
