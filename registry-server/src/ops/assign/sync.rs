//! Answers a machine that asks what is new. Every machine asks three times a minute, and mostly nothing is.

use std::sync::{Arc, PoisonError};
use std::time::{Duration, Instant};

use registry_protocol::api::{SyncReply, SyncRequest};
use registry_protocol::{Audience, Hash, Revision};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QuerySelect};

use crate::db::tables::{leaf, skill};
use crate::error::{Error, Result};
use crate::mode::mirror_state;
use crate::ops::access::Viewer;
use crate::ops::log::proofs;
use crate::ops::statements::disclose::{self, Choice};
use crate::registry::{RecentHead, Registry};

const MOST_COLLECTIONS: usize = 200;
const MOST_SKILLS: usize = 2000;
const HEAD_LIFETIME: Duration = Duration::from_secs(1);

/// The head as it was signed within the last second, unless something has been written since.
async fn recent_head(registry: &Registry) -> Result<Arc<RecentHead>> {
    let (epoch, made_at) = (registry.db.epoch().await?, Instant::now());
    let kept = || registry.recent_head.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(recent) = kept().clone().filter(|it| it.epoch == epoch && it.made_at.elapsed() < HEAD_LIFETIME) {
        return Ok(recent);
    }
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
    view.revocations = None;
    let revision = Revision::in_checkpoint(&view.checkpoint).map_err(Error::internal)?;
    let (is_mirror, whole_to) = (whole_to.is_some(), whole_to.unwrap_or(head.size));
    let recent = Arc::new(RecentHead { epoch, made_at, view, head, revision, whole_to, imports, is_mirror });
    *kept() = Some(recent.clone());
    Ok(recent)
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

async fn has_changed(registry: &Registry, viewer: &Viewer, request: &SyncRequest) -> Result<bool> {
    let db = registry.db.read();
    let named = leaf::Entity::find().select_only().column(leaf::Column::Skill).distinct();
    let named = named.filter(leaf::Column::Skill.is_in(request.skills.iter().map(|name| name.as_str())));
    let since = i64::try_from(request.since).unwrap_or(i64::MAX);
    let named: Vec<String> = named.filter(leaf::Column::Position.gte(since)).into_tuple().all(db).await?;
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
    let (recent, seen) = (recent_head(registry).await?, &request.log);
    let mut reply = SyncReply::default();
    reply.audiences = disclose::audiences(registry, viewer).await?;
    reply.whole_to = recent.whole_to;
    reply.tag = Some(tag(&recent, recent.revision, viewer, &reply.audiences, request));

    let knows_log = (seen.since, seen.revocations) == (recent.head.size, Some(recent.head.revocations))
        && seen.hashes_from.is_none_or(|from| from >= seen.since);
    if reply.tag != request.tag {
        let choice = Choice::Assigned(&request.collections);
        let (shown, disclosed) = proofs::view_with_statements(registry, viewer, seen, &choice).await?;
        let revision = Revision::in_checkpoint(&shown.view.checkpoint).map_err(Error::internal)?;
        reply.tag = disclosed.is_some().then(|| tag(&recent, revision, viewer, &reply.audiences, request));
        reply.incomplete = disclosed.as_ref().is_some_and(|disclosed| disclosed.is_incomplete);
        (reply.log, reply.statements) = (shown.view, disclosed.map(|disclosed| disclosed.disclosure));
        reply.changed = recent.imports != 0;
    } else if knows_log {
        reply.log = recent.view.clone();
    } else {
        reply.log = proofs::view(registry, seen, &[]).await?.view;
    }
    if !reply.changed && request.since != recent.whole_to {
        reply.changed = request.since > recent.whole_to || has_changed(registry, viewer, request).await?;
    }
    Ok(reply)
}
