//! The registry's identity and health.

use actix_web::HttpResponse;
use actix_web::web::{Data, Json};
use registry_protocol::api::RegistryInfo;

use crate::error::{Error, Result};
use crate::mode::Mode;
use crate::ops::access::Viewer;
use crate::registry::Registry;

/// Show the registry's key, limits and severity overrides
///
/// Compare the key with one that the operator gave you before you pin it: whoever answers this request chooses it.
#[utoipa::path(get, path = "/v1/registry", responses((status = OK, body = RegistryInfo)))]
pub(super) async fn registry(registry: Data<Registry>) -> Result<Json<RegistryInfo>> {
    let policy = &registry.policy;
    Ok(Json(RegistryInfo {
        key: registry.key().await?,
        limits: *policy.limits(),
        overrides: policy.overrides().clone(),
        mirror_of: registry.mode.mirror_of().map(str::to_owned),
    }))
}

pub(super) async fn health() -> &'static str {
    "ok\n"
}

pub(super) async fn ready(registry: Data<Registry>) -> Result<&'static str> {
    registry.db.read().ping().await.map_err(|error| Error::unavailable("database", error))?;
    if let Mode::Origin(key_file) = &registry.mode {
        key_file.signer(&registry.key().await?)?;
    }
    registry.storage.ping().await.map(|()| "ok\n")
}

pub(super) async fn metrics(registry: Data<Registry>, _: Viewer) -> Result<HttpResponse> {
    let text = crate::metrics::render(&registry).await?;
    Ok(HttpResponse::Ok().content_type("application/openmetrics-text; version=1.0.0; charset=utf-8").body(text))
}
