//! The log, and taking versions back.

use actix_web::HttpResponse;
use actix_web::web::{Data, Json, Path, Query};
use registry_protocol::api::{HeadQuery, LeavesQuery, LogEntry, StateChange, Sweep, Swept};
use registry_protocol::{LogView, SkillName, Version};

use crate::error::Result;
use crate::ops;
use crate::ops::access::Viewer;
use crate::registry::Registry;

/// Show the log's signed head, its key rotations and the revocation list
///
/// It names no skill, and needs no token even where everything else does.
#[utoipa::path(get, path = "/v1/log/head", params(HeadQuery), responses((status = OK, body = LogView)))]
pub(super) async fn head(registry: Data<Registry>, query: Query<HeadQuery>) -> Result<Json<LogView>> {
    Ok(Json(ops::log::proofs::view(&registry, &query, &[]).await?.view))
}

/// List the log's leaves in order
#[utoipa::path(get, path = "/v1/log/leaves", params(LeavesQuery), responses((status = OK, body = Vec<LogEntry>)))]
pub(super) async fn leaves(
    registry: Data<Registry>,
    viewer: Viewer,
    query: Query<LeavesQuery>,
) -> Result<Json<Vec<LogEntry>>> {
    ops::log::proofs::leaves(&registry, &viewer, &query).await.map(Json)
}

/// Yank a version, put it back, or revoke it for good
#[utoipa::path(put, path = "/v1/skills/{name}/{version}/state", request_body = StateChange, responses((status = NO_CONTENT)))]
pub(super) async fn set_state(
    registry: Data<Registry>,
    viewer: Viewer,
    path: Path<(SkillName, Version)>,
    body: Json<StateChange>,
) -> Result<HttpResponse> {
    ops::catalog::withdraw::set_state(&registry, &viewer, &path.0, &path.1, &body).await.map(super::done)
}

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Preview {
    /// The SHA-256 of the `NAME@VERSION` lines that a dry run gave. If the sweep would hit any other list, it is refused.
    #[param(value_type = Option<String>)]
    pub(super) listed: Option<registry_protocol::Hash>,
}

/// Revoke everything from one publisher, or ban content under every name
#[utoipa::path(post, path = "/v1/revocations", params(Preview), request_body = Sweep, responses((status = OK, body = Vec<Swept>)))]
pub(super) async fn sweep(
    registry: Data<Registry>,
    viewer: Viewer,
    preview: Query<Preview>,
    body: Json<Sweep>,
) -> Result<Json<Vec<Swept>>> {
    ops::catalog::withdraw::sweep(&registry, viewer.actor()?, &body, preview.listed).await.map(Json)
}
