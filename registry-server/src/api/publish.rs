//! Publishing and tagging.

use actix_web::http::StatusCode;
use actix_web::web::{Data, Json, Path, Payload, Query};
use actix_web::{HttpRequest, HttpResponse};
use registry_protocol::api::{Deprecation, NewName, PublishQuery, Published, Scope, SkillChange, TagTarget};
use registry_protocol::{SkillName, Tag};

use crate::error::Result;
use crate::ops;
use crate::ops::access::Viewer;
use crate::ops::publish::Arrival;
use crate::registry::Registry;

/// Publish a zip or a tar.gz
///
/// The upload is scanned, repacked, stored and signed, or held for review. Sending the same content again succeeds
/// and changes nothing, so a publish is always safe to retry. A rejection is a 422 that lists every finding.
#[utoipa::path(post, path = "/v1/skills", params(PublishQuery), request_body(content_type = "application/octet-stream"), responses(
    (status = CREATED, body = Published, description = "A new version"),
    (status = OK, body = Published, description = "The content was already there, or this was a dry run"),
))]
pub(super) async fn publish(
    request: HttpRequest,
    registry: Data<Registry>,
    viewer: Result<Viewer>,
    query: Query<PublishQuery>,
    body: Payload,
) -> Result<HttpResponse> {
    // A mirror knows none of the origin's tokens, and must still point their holders to it.
    registry.mode.require_origin()?;
    // Checked before the body is read, so that a stranger can't make the server hold one.
    let viewer = viewer?;
    let actor = viewer.actor()?;
    actor.require(Scope::Publish)?;
    let most = registry.policy.limits().archive_bytes() as usize;
    let (archive, _room) = crate::http::body::upload(&registry, &request, body, most).await?;
    let mut published = match query.upstream {
        Some(id) => ops::upstreams::publish_for(&registry, actor, id, &query, Arrival::Archive(archive)).await?,
        None => ops::publish::publish(&registry, actor, &query, Arrival::Archive(archive)).await?,
    };
    // The version is stored, so a failure of this advice must not look like one of the publish.
    if let Ok(hint) = ops::search::related::hint_at_publish(&registry, &viewer, &published).await {
        published.warnings.extend(hint);
    }
    let status = if published.unchanged || query.dry_run { StatusCode::OK } else { StatusCode::CREATED };
    Ok(HttpResponse::build(status).json(published))
}

/// Point a tag at a published version
#[utoipa::path(put, path = "/v1/skills/{name}/tags/{tag}", request_body = TagTarget, responses((status = NO_CONTENT)))]
pub(super) async fn set_tag(
    registry: Data<Registry>,
    viewer: Viewer,
    path: Path<(SkillName, Tag)>,
    body: Json<TagTarget>,
) -> Result<HttpResponse> {
    ops::catalog::tags::set(&registry, &viewer, &path.0, &path.1, Some(&body.version)).await.map(super::done)
}

/// Remove a tag
///
/// Removing `latest` returns it to the highest stable version.
#[utoipa::path(delete, path = "/v1/skills/{name}/tags/{tag}", responses((status = NO_CONTENT)))]
pub(super) async fn remove_tag(
    registry: Data<Registry>,
    viewer: Viewer,
    path: Path<(SkillName, Tag)>,
) -> Result<HttpResponse> {
    ops::catalog::tags::set(&registry, &viewer, &path.0, &path.1, None).await.map(super::done)
}

/// Transfer a skill, or change who can read it
///
/// Releases keep the owner that was signed into them. Clients ask before they take a version from the new owner.
#[utoipa::path(patch, path = "/v1/skills/{name}", request_body = SkillChange, responses((status = NO_CONTENT)))]
pub(super) async fn change(
    registry: Data<Registry>,
    viewer: Viewer,
    name: Path<SkillName>,
    body: Json<SkillChange>,
) -> Result<HttpResponse> {
    ops::catalog::ownership::change(&registry, &viewer, &name, &body).await.map(super::done)
}

/// Deprecate a skill
#[utoipa::path(put, path = "/v1/skills/{name}/deprecation", request_body = Deprecation, responses((status = NO_CONTENT)))]
pub(super) async fn deprecate(
    registry: Data<Registry>,
    viewer: Viewer,
    name: Path<SkillName>,
    body: Json<Deprecation>,
) -> Result<HttpResponse> {
    ops::catalog::deprecations::set(&registry, &viewer, &name, Some(body.into_inner())).await.map(super::done)
}

/// Undo a deprecation
#[utoipa::path(delete, path = "/v1/skills/{name}/deprecation", responses((status = NO_CONTENT)))]
pub(super) async fn undeprecate(
    registry: Data<Registry>,
    viewer: Viewer,
    name: Path<SkillName>,
) -> Result<HttpResponse> {
    ops::catalog::deprecations::set(&registry, &viewer, &name, None).await.map(super::done)
}

/// Rename a skill
///
/// Its latest version is published under the new name. The old name keeps its versions, and takes no more.
#[utoipa::path(post, path = "/v1/skills/{name}/rename", request_body = NewName, responses((status = OK, body = Published)))]
pub(super) async fn rename(
    registry: Data<Registry>,
    viewer: Viewer,
    name: Path<SkillName>,
    body: Json<NewName>,
) -> Result<Json<Published>> {
    ops::rename::rename(&registry, &viewer, &name, &body.name).await.map(Json)
}
