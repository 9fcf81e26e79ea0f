//! Trusted publishing.

use actix_web::web::{Data, Json, Path};
use actix_web::{HttpRequest, HttpResponse};
use registry_protocol::SkillName;
use registry_protocol::api::{CiLogin, CiToken, PublisherEntry, TrustedPublisher, WithLimits};

use crate::error::Result;
use crate::ops;
use crate::ops::access::Viewer;
use crate::ops::accounts::trusted_publishers;
use crate::registry::Registry;

/// List the CI workflows that may publish a skill
#[utoipa::path(get, path = "/v1/publishers/{name}", responses((status = OK, body = [WithLimits<PublisherEntry>])))]
pub(super) async fn list_publishers(
    registry: Data<Registry>,
    viewer: Viewer,
    name: Path<SkillName>,
) -> Result<Json<Vec<WithLimits<PublisherEntry>>>> {
    trusted_publishers::list(&registry, &viewer, &name).await.map(Json)
}

/// Let a CI workflow publish a skill
#[utoipa::path(post, path = "/v1/publishers/{name}", request_body = WithLimits<TrustedPublisher>, responses((status = OK, body = WithLimits<PublisherEntry>)))]
pub(super) async fn add_publisher(
    registry: Data<Registry>,
    viewer: Viewer,
    name: Path<SkillName>,
    body: Json<WithLimits<TrustedPublisher>>,
) -> Result<Json<WithLimits<PublisherEntry>>> {
    trusted_publishers::add(&registry, &viewer, &name, &body).await.map(Json)
}

/// Stop trusting a CI workflow
#[utoipa::path(delete, path = "/v1/publishers/{name}/{id}", responses((status = NO_CONTENT)))]
pub(super) async fn remove_publisher(
    registry: Data<Registry>,
    viewer: Viewer,
    path: Path<(SkillName, String)>,
) -> Result<HttpResponse> {
    trusted_publishers::remove(&registry, &viewer, &path.0, &path.1).await.map(super::done)
}

/// Trade a CI job's OpenID Connect token for one that publishes one skill, for 15 minutes
#[utoipa::path(post, path = "/v1/login/ci", request_body = CiLogin, responses((status = OK, body = CiToken)))]
pub(super) async fn trade(
    request: HttpRequest,
    registry: Data<Registry>,
    body: Json<CiLogin>,
) -> Result<Json<CiToken>> {
    ops::accounts::ci_login::trade(&registry, crate::http::sender::address(&registry.settings.load, &request), &body)
        .await
        .map(Json)
}
