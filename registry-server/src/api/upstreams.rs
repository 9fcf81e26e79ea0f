//! The outside sources that the registry follows.

use actix_web::HttpResponse;
use actix_web::web::{Data, Json, Path, Payload};
use registry_protocol::api::{Batch, Scope, Upstream, UpstreamRun, UpstreamSettings};

use crate::error::{Error, Result};
use crate::ops::access::Viewer;
use crate::ops::upstreams::{self, batches};
use crate::registry::Registry;

const LARGEST_RUN: usize = 16 << 20;

/// List the upstreams, each with its last run
#[utoipa::path(get, path = "/v1/upstreams", responses((status = OK, body = Vec<Upstream>)))]
pub(super) async fn list_upstreams(registry: Data<Registry>, viewer: Viewer) -> Result<Json<Vec<Upstream>>> {
    upstreams::list(&registry, viewer.actor()?).await.map(Json)
}

/// Follow a source, or change how one is followed
#[utoipa::path(post, path = "/v1/upstreams", request_body = UpstreamSettings, responses((status = OK, body = Upstream)))]
pub(super) async fn add_upstream(
    registry: Data<Registry>,
    viewer: Viewer,
    body: Json<UpstreamSettings>,
) -> Result<Json<Upstream>> {
    upstreams::add(&registry, viewer.actor()?, body.into_inner()).await.map(Json)
}

/// Stop following a source
#[utoipa::path(delete, path = "/v1/upstreams/{id}", responses((status = NO_CONTENT)))]
pub(super) async fn remove_upstream(registry: Data<Registry>, viewer: Viewer, id: Path<i64>) -> Result<HttpResponse> {
    upstreams::remove(&registry, viewer.actor()?, *id).await.map(super::done)
}

/// Record a run that was made on your machine
#[utoipa::path(post, path = "/v1/upstreams/{id}/runs", request_body = UpstreamRun, responses((status = OK, body = UpstreamRun)))]
pub(super) async fn record_run(
    request: actix_web::HttpRequest,
    registry: Data<Registry>,
    viewer: Viewer,
    id: Path<i64>,
    body: Payload,
) -> Result<Json<UpstreamRun>> {
    // It can be larger than other bodies, so it is read only for an administrator.
    viewer.actor()?.require(Scope::Admin)?;
    let (bytes, _room) = crate::http::body::upload(&registry, &request, body, LARGEST_RUN).await?;
    batches::record(&registry, viewer.actor()?, *id, serde_json::from_slice(&bytes).map_err(Error::invalid)?)
        .await
        .map(Json)
}

/// Show what one run brought, with its differences
#[utoipa::path(get, path = "/v1/batches/{id}", responses((status = OK, body = Batch)))]
pub(super) async fn batch(registry: Data<Registry>, viewer: Viewer, id: Path<i64>) -> Result<Json<Batch>> {
    batches::show(&registry, &viewer, *id).await.map(Json)
}
