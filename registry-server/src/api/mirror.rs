//! Bundles and mirrors.

use actix_web::HttpResponse;
use actix_web::http::header::ContentDisposition;
use actix_web::web::{Bytes, Data, Json, Path, Payload};
use futures_util::TryStreamExt;
use registry_protocol::api::{ExportRequest, ImportReply, MirrorGrant, MirrorStatus};
use registry_protocol::{Handle, NamePattern};

use crate::error::{Error, Result};
use crate::ops::access::Viewer;
use crate::ops::mirror;
use crate::registry::Registry;

/// Export a bundle of what you may read
///
/// Every bundle has the log's head, its key rotations and the revocation list. If the server fails partway, the reply
/// breaks off, and no reader accepts it.
#[utoipa::path(post, path = "/v1/mirror/export", request_body = ExportRequest, responses(
    (status = OK, content_type = "application/x-tar", description = "The bundle"),
))]
pub(super) async fn export(
    registry: Data<Registry>,
    viewer: Viewer,
    body: Json<ExportRequest>,
) -> Result<HttpResponse> {
    let pieces = mirror::export::export(registry.into_inner(), viewer, body.into_inner()).await?;
    let mut reply = HttpResponse::Ok();
    reply.content_type("application/x-tar").insert_header(ContentDisposition::attachment("skills.bundle"));
    Ok(reply.streaming(pieces.map_ok(Bytes::from)))
}

/// Load a bundle into an offline mirror, all or nothing
#[utoipa::path(post, path = "/v1/mirror/import", request_body(content_type = "application/x-tar"), responses((status = OK, body = ImportReply)))]
pub(super) async fn import(registry: Data<Registry>, viewer: Viewer, body: Payload) -> Result<Json<ImportReply>> {
    mirror::import::import(&registry, &viewer, body.map_err(Error::invalid)).await.map(Json)
}

/// Show how far behind a mirror is
#[utoipa::path(get, path = "/v1/mirror/status", responses((status = OK, body = MirrorStatus)))]
pub(super) async fn status(registry: Data<Registry>, viewer: Viewer) -> Result<Json<MirrorStatus>> {
    mirror::status(&registry, &viewer).await.map(Json)
}

/// List who may read a mirror's private skills
#[utoipa::path(get, path = "/v1/mirror/grants", responses((status = OK, body = Vec<MirrorGrant>)))]
pub(super) async fn grants(registry: Data<Registry>, viewer: Viewer) -> Result<Json<Vec<MirrorGrant>>> {
    mirror::grants::list(&registry, viewer.actor()?).await.map(Json)
}

type Target = Path<(Handle, NamePattern)>;

async fn set_grant(registry: &Registry, viewer: Viewer, target: Target, is_granted: bool) -> Result<HttpResponse> {
    let (account, name) = target.into_inner();
    mirror::grants::set(registry, viewer.actor()?, MirrorGrant { account, name }, is_granted).await.map(super::done)
}

/// Let a mirror's user or team read a private skill, or those with a prefix
#[utoipa::path(put, path = "/v1/mirror/grants/{account}/{name}", responses((status = NO_CONTENT)))]
pub(super) async fn grant(registry: Data<Registry>, viewer: Viewer, target: Target) -> Result<HttpResponse> {
    set_grant(&registry, viewer, target, true).await
}

/// Take a grant back
#[utoipa::path(delete, path = "/v1/mirror/grants/{account}/{name}", responses((status = NO_CONTENT)))]
pub(super) async fn ungrant(registry: Data<Registry>, viewer: Viewer, target: Target) -> Result<HttpResponse> {
    set_grant(&registry, viewer, target, false).await
}
