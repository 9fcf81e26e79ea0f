//! Publishing, deleting and starring.

use actix_web::HttpRequest;
use actix_web::web::{Bytes, Data, Json, Path, Payload};
use registry_protocol::api::{PublishQuery, StateChange, VersionState};
use registry_protocol::{Handle, Hash, SkillName, Tag, Version};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::error::{Error, Result};
use crate::ops::access::Viewer;
use crate::ops::catalog::{self, stars, withdraw};
use crate::ops::publish::tickets;
use crate::registry::Registry;

const NO_REASON: &str = "Deleted with clawhub";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct File {
    path: String,
    size: u64,
    sha256: Hash,
    upload_ticket: Option<Hash>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Submission {
    slug: SkillName,
    version: Version,
    owner_handle: Option<Handle>,
    changelog: Option<String>,
    #[serde(default)]
    tags: Vec<Tag>,
    #[serde(default)]
    categories: Vec<String>,
    files: Vec<File>,
}

pub(super) async fn ticket(registry: Data<Registry>, viewer: Viewer, file: Json<File>) -> Result<Json<Value>> {
    let id = tickets::issue(&registry, viewer.actor()?, &file.path, file.size, file.sha256).await?;
    let url = format!("{}/api/v1/skills/-/uploads/{id}", registry.settings.base_url());
    Ok(Json(json!({ "uploadUrl": url, "uploadTicket": id })))
}

pub(super) async fn upload(
    request: HttpRequest,
    registry: Data<Registry>,
    viewer: Viewer,
    id: Path<Hash>,
    body: Payload,
) -> Result<Json<Value>> {
    let ticket = tickets::find(&registry, viewer.actor()?, &[*id]).await?.remove(0);
    let (bytes, _room) = crate::http::body::upload(&registry, &request, body, ticket.size as usize).await?;
    tickets::fill(&registry, &ticket, bytes).await?;
    Ok(Json(json!({ "storageId": *id })))
}

impl Submission {
    fn query(&self, user: &Handle) -> Result<PublishQuery> {
        let mut tags = self.tags.iter().filter(|tag| **tag != Tag::latest());
        let mut query = PublishQuery::default();
        (query.name, query.version) = (Some(self.slug.clone()), Some(self.version.to_string()));
        // The client names its user by default, also for a skill or a prefix that is their team's.
        query.owner = self.owner_handle.clone().filter(|owner| owner != user);
        (query.changelog, query.category) = (self.changelog.clone(), self.categories.first().cloned());
        query.tag = tags.next().cloned();
        match tags.next() {
            Some(_) => {
                Err(Error::invalid("a publish can set one tag beside `latest`").hint("set others with `registry tag`"))
            }
            None => Ok(query),
        }
    }

    /// The state of the version, if it has these files. The client sends a publish again when its reply was lost.
    async fn earlier(&self, registry: &Registry, viewer: &Viewer) -> Option<VersionState> {
        let stored = catalog::version_detail(registry, viewer, &self.slug, &self.version).await.ok()?;
        let is_stored = |sent: &File| {
            stored
                .files
                .iter()
                .any(|file| file.sha256 == sent.sha256 && file.path.as_str().eq_ignore_ascii_case(&sent.path))
        };
        let is_same = stored.files.len() == self.files.len() && self.files.iter().all(is_stored);
        Some(stored.summary.state)
            .filter(|state| is_same && matches!(state, VersionState::Published | VersionState::Held))
    }
}

pub(super) async fn publish(registry: Data<Registry>, viewer: Viewer, body: Json<Submission>) -> Result<Json<Value>> {
    let actor = viewer.actor()?;
    let ids: Option<Vec<_>> = body.files.iter().map(|file| file.upload_ticket).collect();
    let ids = ids.ok_or_else(|| Error::invalid("a file has no `uploadTicket`").hint("use clawhub 0.23 or later"))?;
    let state = match tickets::find(&registry, actor, &ids).await {
        Ok(tickets) => tickets::publish(&registry, actor, &body.query(&actor.handle)?, tickets).await?.state,
        Err(error) if error.kind.is_not_found() => body.earlier(&registry, &viewer).await.ok_or(error)?,
        Err(error) => return Err(error),
    };
    let label = format!("{}@{}", body.slug, body.version);
    let status = match state {
        VersionState::Published => "published",
        VersionState::Held => "pending",
        _ => {
            return Err(Error::conflict(format!("{label} has these files, and is {state}"))
                .hint("undelete it, or choose another --version"));
        }
    };
    Ok(Json(json!({ "ok": true, "skillId": body.slug, "versionId": label, "publicationStatus": status })))
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Removal {
    reason: Option<String>,
    owner_handle: Option<Handle>,
}

/// Checks the owner that the body names, if there is a body, and gives its reason.
async fn reason(registry: &Registry, viewer: &Viewer, slug: &SkillName, body: &[u8]) -> Result<String> {
    viewer.actor()?;
    let removal =
        if body.is_empty() { Removal::default() } else { serde_json::from_slice(body).map_err(Error::invalid)? };
    let owner = viewer.skill(registry.db.read(), slug).await?.owner;
    if !super::is_owner_as_named(viewer, &owner, removal.owner_handle.as_ref()) {
        return Err(Error::not_found(format!("`{slug}` belongs to {}", *owner)));
    }
    Ok(removal.reason.filter(|text| !text.trim().is_empty()).unwrap_or_else(|| NO_REASON.to_owned()))
}

fn done((): ()) -> Json<Value> {
    Json(json!({ "ok": true }))
}

pub(super) async fn delete(
    registry: Data<Registry>,
    viewer: Viewer,
    slug: Path<SkillName>,
    body: Bytes,
) -> Result<Json<Value>> {
    let reason = reason(&registry, &viewer, &slug, &body).await?;
    withdraw::yank_all(&registry, &viewer, &slug, Some(&reason)).await.map(done)
}

pub(super) async fn undelete(
    registry: Data<Registry>,
    viewer: Viewer,
    slug: Path<SkillName>,
    body: Bytes,
) -> Result<Json<Value>> {
    reason(&registry, &viewer, &slug, &body).await?;
    withdraw::yank_all(&registry, &viewer, &slug, None).await.map(done)
}

type Target = Path<(SkillName, Version)>;

async fn set_state(
    registry: &Registry,
    viewer: Viewer,
    path: Target,
    body: Bytes,
    state: VersionState,
) -> Result<Json<Value>> {
    let change = StateChange { state, reason: reason(registry, &viewer, &path.0, &body).await? };
    withdraw::set_state(registry, &viewer, &path.0, &path.1, &change).await.map(done)
}

pub(super) async fn delete_version(
    registry: Data<Registry>,
    viewer: Viewer,
    path: Target,
    body: Bytes,
) -> Result<Json<Value>> {
    set_state(&registry, viewer, path, body, VersionState::Yanked).await
}

pub(super) async fn restore_version(
    registry: Data<Registry>,
    viewer: Viewer,
    path: Target,
    body: Bytes,
) -> Result<Json<Value>> {
    set_state(&registry, viewer, path, body, VersionState::Published).await
}

pub(super) async fn star(registry: Data<Registry>, viewer: Viewer, slug: Path<SkillName>) -> Result<Json<Value>> {
    let is_new = stars::set(&registry, &viewer, &slug, true).await?;
    Ok(Json(json!({ "ok": true, "starred": true, "alreadyStarred": !is_new })))
}

pub(super) async fn unstar(registry: Data<Registry>, viewer: Viewer, slug: Path<SkillName>) -> Result<Json<Value>> {
    let was_starred = stars::set(&registry, &viewer, &slug, false).await?;
    Ok(Json(json!({ "ok": true, "unstarred": was_starred, "alreadyUnstarred": !was_starred })))
}
