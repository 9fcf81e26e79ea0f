//! Assignments, the served policy and central approvals, and the request that machines poll.

use actix_web::HttpResponse;
use actix_web::web::{Data, Json, Path, Query};
use registry_protocol::api::{
    Assignment, AudienceMapping, Effect, Endorsement, NewPolicy, ServedPolicy, SyncReply, SyncRequest,
};
use registry_protocol::{Audience, Handle, SkillName, Version};

use crate::error::Result;
use crate::ops::access::Viewer;
use crate::ops::assign::{self, approvals, mappings, policy};
use crate::registry::Registry;

/// Ask what is new for a machine: the log's head, the policy, and your assignments
#[utoipa::path(post, path = "/v1/sync", request_body = SyncRequest, responses((status = OK, body = SyncReply)))]
pub(super) async fn sync(registry: Data<Registry>, viewer: Viewer, body: Json<SyncRequest>) -> Result<Json<SyncReply>> {
    assign::sync::answer(&registry, &viewer, &body).await.map(Json)
}

/// List your assignments, or as an administrator, all of them
#[utoipa::path(get, path = "/v1/assignments", responses((status = OK, body = Vec<Assignment>)))]
pub(super) async fn assignments(registry: Data<Registry>, viewer: Viewer) -> Result<Json<Vec<Assignment>>> {
    assign::list(&registry, &viewer).await.map(Json)
}

#[derive(Default, serde::Deserialize, utoipa::IntoParams)]
#[serde(default, rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub(super) struct Trial {
    /// Checks everything, and changes nothing.
    dry_run: bool,
}

type Target = Path<(SkillName, Audience)>;

/// Assign a collection to everyone, a team or a user
#[utoipa::path(put, path = "/v1/assignments/{name}/{audience}", params(Trial), responses((status = OK, body = Effect)))]
pub(super) async fn assign(
    registry: Data<Registry>,
    viewer: Viewer,
    target: Target,
    trial: Query<Trial>,
) -> Result<Json<Effect>> {
    assign::assign(&registry, &viewer, (&target.0, &target.1), trial.dry_run).await.map(Json)
}

/// Take an assignment back
#[utoipa::path(delete, path = "/v1/assignments/{name}/{audience}", params(Trial), responses((status = OK, body = Effect)))]
pub(super) async fn unassign(
    registry: Data<Registry>,
    viewer: Viewer,
    target: Target,
    trial: Query<Trial>,
) -> Result<Json<Effect>> {
    assign::unassign(&registry, &viewer, (&target.0, &target.1), trial.dry_run).await.map(Json)
}

/// Show the served policy, and to an administrator, the ones before it
#[utoipa::path(get, path = "/v1/policy", responses((status = OK, body = Vec<ServedPolicy>)))]
pub(super) async fn policies(registry: Data<Registry>, viewer: Viewer) -> Result<Json<Vec<ServedPolicy>>> {
    policy::history(&registry, viewer.actor()?).await.map(Json)
}

/// Replace the served policy
#[utoipa::path(put, path = "/v1/policy", request_body = NewPolicy, responses((status = OK, body = Effect)))]
pub(super) async fn set_policy(
    registry: Data<Registry>,
    viewer: Viewer,
    body: Json<NewPolicy>,
) -> Result<Json<Effect>> {
    policy::set(&registry, viewer.actor()?, &body).await.map(Json)
}

/// Approve a published version for those who let reviewers approve for them
#[utoipa::path(put, path = "/v1/review/{name}/{version}/endorsement", request_body = Endorsement, responses((status = NO_CONTENT)))]
pub(super) async fn endorse(
    registry: Data<Registry>,
    viewer: Viewer,
    path: Path<(SkillName, Version)>,
    body: Json<Endorsement>,
) -> Result<HttpResponse> {
    approvals::endorse(&registry, &viewer, &path.0, &path.1, Some(&body.reason)).await.map(super::done)
}

/// Take a central approval back
#[utoipa::path(delete, path = "/v1/review/{name}/{version}/endorsement", responses((status = NO_CONTENT)))]
pub(super) async fn unendorse(
    registry: Data<Registry>,
    viewer: Viewer,
    path: Path<(SkillName, Version)>,
) -> Result<HttpResponse> {
    approvals::endorse(&registry, &viewer, &path.0, &path.1, None).await.map(super::done)
}

/// List which of the origin's audiences a mirror's users and teams are in
#[utoipa::path(get, path = "/v1/mirror/audiences", responses((status = OK, body = Vec<AudienceMapping>)))]
pub(super) async fn audience_mappings(registry: Data<Registry>, viewer: Viewer) -> Result<Json<Vec<AudienceMapping>>> {
    mappings::list(&registry, viewer.actor()?).await.map(Json)
}

type Mapping = Path<(Handle, Audience)>;

async fn set_mapping(registry: &Registry, viewer: Viewer, target: Mapping, is_mapped: bool) -> Result<HttpResponse> {
    let (account, audience) = target.into_inner();
    mappings::set(registry, viewer.actor()?, AudienceMapping { account, audience }, is_mapped).await.map(super::done)
}

/// Give a mirror's user or team what the origin assigns to an audience
#[utoipa::path(put, path = "/v1/mirror/audiences/{account}/{audience}", responses((status = NO_CONTENT)))]
pub(super) async fn map_audience(registry: Data<Registry>, viewer: Viewer, target: Mapping) -> Result<HttpResponse> {
    set_mapping(&registry, viewer, target, true).await
}

/// Take a mirror's user or team out of an audience
#[utoipa::path(delete, path = "/v1/mirror/audiences/{account}/{audience}", responses((status = NO_CONTENT)))]
pub(super) async fn unmap_audience(registry: Data<Registry>, viewer: Viewer, target: Mapping) -> Result<HttpResponse> {
    set_mapping(&registry, viewer, target, false).await
}
