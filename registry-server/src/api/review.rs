//! The review queue, decisions and waivers.

use actix_web::HttpResponse;
use actix_web::web::{Data, Json, Path, Query};
use registry_protocol::api::{Appeal, AuditEvent, Case, Decision, NewWaiver, Queue, QueueQuery};
use registry_protocol::{Hash, SkillName, Version};

use super::done;
use crate::error::Result;
use crate::ops;
use crate::ops::access::Viewer;
use crate::registry::Registry;

type Target = Path<(SkillName, Version)>;

/// List what waits for a reviewer
#[utoipa::path(get, path = "/v1/review", params(QueueQuery), responses((status = OK, body = Queue)))]
pub(super) async fn queue(registry: Data<Registry>, viewer: Viewer, query: Query<QueueQuery>) -> Result<Json<Queue>> {
    ops::review::queue::list(&registry, &viewer, &query).await.map(Json)
}

/// Show what is new in a version
#[utoipa::path(get, path = "/v1/review/{name}/{version}", responses((status = OK, body = Case)))]
pub(super) async fn case(registry: Data<Registry>, viewer: Viewer, path: Target) -> Result<Json<Case>> {
    ops::review::queue::case(&registry, &viewer, &path.0, &path.1).await.map(Json)
}

/// List the decisions and appeals on a version
///
/// Oldest first. The list is empty for anyone but the skill's owners and reviewers.
#[utoipa::path(get, path = "/v1/skills/{name}/{version}/history", responses((status = OK, body = Vec<AuditEvent>)))]
pub(super) async fn history(registry: Data<Registry>, viewer: Viewer, path: Target) -> Result<Json<Vec<AuditEvent>>> {
    Ok(Json(ops::review::history::of(&registry, &viewer, &path.0, &path.1).await?.events))
}

/// Approve or reject a held version, or acknowledge a published one
///
/// Approving signs and publishes it. If another reviewer was first, the reply is a 409 with their decision.
#[utoipa::path(post, path = "/v1/review/{name}/{version}", request_body = Decision, responses((status = NO_CONTENT)))]
pub(super) async fn decide(
    registry: Data<Registry>,
    viewer: Viewer,
    path: Target,
    body: Json<Decision>,
) -> Result<HttpResponse> {
    ops::review::decide(&registry, &viewer, &path.0, &path.1, &body).await.map(done)
}

/// Accept one finding for this skill, in later versions too
#[utoipa::path(post, path = "/v1/review/{name}/{version}/waivers", request_body = NewWaiver, responses((status = NO_CONTENT)))]
pub(super) async fn waive(
    registry: Data<Registry>,
    viewer: Viewer,
    path: Target,
    body: Json<NewWaiver>,
) -> Result<HttpResponse> {
    ops::review::waivers::grant(&registry, &viewer, &path.0, &path.1, &body).await.map(done)
}

/// Withdraw a waiver
#[utoipa::path(delete, path = "/v1/waivers/{name}/{fingerprint}", responses((status = NO_CONTENT)))]
pub(super) async fn withdraw(
    registry: Data<Registry>,
    viewer: Viewer,
    path: Path<(SkillName, Hash)>,
) -> Result<HttpResponse> {
    ops::review::waivers::withdraw(&registry, &viewer, &path.0, path.1).await.map(done)
}

/// Ask for a second look at your held or rejected version
#[utoipa::path(post, path = "/v1/skills/{name}/{version}/appeal", request_body = Appeal, responses((status = NO_CONTENT)))]
pub(super) async fn appeal(
    registry: Data<Registry>,
    viewer: Viewer,
    path: Target,
    body: Json<Appeal>,
) -> Result<HttpResponse> {
    ops::review::appeal(&registry, &viewer, &path.0, &path.1, &body.message).await.map(done)
}
