//! What the registry remembers across skills, searches of it, and banned hosts.

use actix_web::HttpResponse;
use actix_web::web::{Data, Json, Path, Query};
use registry_protocol::api::{HostBan, Likeness, NewHostBan, TraceQuery, Traced};
use registry_protocol::{SkillName, Version};

use super::done;
use super::log::Preview;
use crate::error::Result;
use crate::ops::access::Viewer;
use crate::ops::memory::bans;
use crate::ops::review::campaigns;
use crate::registry::Registry;

/// Show what other public skills say about a version
#[utoipa::path(get, path = "/v1/review/{name}/{version}/likeness", responses((status = OK, body = Likeness)))]
pub(super) async fn likeness(
    registry: Data<Registry>,
    viewer: Viewer,
    path: Path<(SkillName, Version)>,
) -> Result<Json<Likeness>> {
    campaigns::likeness(&registry, &viewer, &path.0, &path.1).await.map(Json)
}

/// Search the stored versions by host, secret, rule or passage
#[utoipa::path(get, path = "/v1/traces", params(TraceQuery), responses((status = OK, body = Traced)))]
pub(super) async fn traces(registry: Data<Registry>, viewer: Viewer, query: Query<TraceQuery>) -> Result<Json<Traced>> {
    campaigns::search(&registry, &viewer, &query).await.map(Json)
}

/// List the banned hosts
#[utoipa::path(get, path = "/v1/banned-hosts", responses((status = OK, body = Vec<HostBan>)))]
pub(super) async fn banned_hosts(registry: Data<Registry>, viewer: Viewer) -> Result<Json<Vec<HostBan>>> {
    bans::list(&registry, viewer.actor()?).await.map(Json)
}

/// Ban a host, and list or revoke the stored versions that name it
#[utoipa::path(post, path = "/v1/banned-hosts", params(Preview), request_body = NewHostBan, responses((status = OK, body = Traced)))]
pub(super) async fn ban_host(
    registry: Data<Registry>,
    viewer: Viewer,
    preview: Query<Preview>,
    body: Json<NewHostBan>,
) -> Result<Json<Traced>> {
    campaigns::ban(&registry, viewer.actor()?, &body, preview.listed).await.map(Json)
}

/// Lift a host's ban
#[utoipa::path(delete, path = "/v1/banned-hosts/{host}", responses((status = NO_CONTENT)))]
pub(super) async fn unban_host(registry: Data<Registry>, viewer: Viewer, host: Path<String>) -> Result<HttpResponse> {
    bans::lift(&registry, viewer.actor()?, &host).await.map(done)
}
