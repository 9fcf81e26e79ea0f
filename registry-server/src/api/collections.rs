//! Curated sets of skills.

use actix_web::HttpResponse;
use actix_web::web::{Data, Json, Path};
use registry_protocol::SkillName;
use registry_protocol::api::{Collection, CollectionChange, CollectionSummary, MemberRange, NewCollection};

use crate::error::Result;
use crate::ops::access::Viewer;
use crate::ops::catalog::collections;
use crate::registry::Registry;

/// List collections
#[utoipa::path(get, path = "/v1/collections", operation_id = "collections", responses((status = OK, body = Vec<CollectionSummary>)))]
pub(super) async fn list(registry: Data<Registry>, viewer: Viewer) -> Result<Json<Vec<CollectionSummary>>> {
    collections::list(&registry, &viewer).await.map(Json)
}

/// Make an empty collection
#[utoipa::path(post, path = "/v1/collections", operation_id = "create_collection", request_body = NewCollection, responses((status = NO_CONTENT)))]
pub(super) async fn create(
    registry: Data<Registry>,
    viewer: Viewer,
    body: Json<NewCollection>,
) -> Result<HttpResponse> {
    collections::create(&registry, viewer.actor()?, &body).await.map(super::done)
}

/// Show a collection's skills, and the version that each range gives now
#[utoipa::path(get, path = "/v1/collections/{name}", operation_id = "collection", responses((status = OK, body = Collection)))]
pub(super) async fn show(registry: Data<Registry>, viewer: Viewer, name: Path<SkillName>) -> Result<Json<Collection>> {
    Ok(Json(collections::show(&registry, &viewer, &name).await?.0))
}

/// Describe or transfer a collection, or change who can read it
#[utoipa::path(patch, path = "/v1/collections/{name}", operation_id = "change_collection", request_body = CollectionChange, responses((status = NO_CONTENT)))]
pub(super) async fn change(
    registry: Data<Registry>,
    viewer: Viewer,
    name: Path<SkillName>,
    body: Json<CollectionChange>,
) -> Result<HttpResponse> {
    collections::change(&registry, &viewer, &name, &body).await.map(super::done)
}

/// Delete a collection
#[utoipa::path(delete, path = "/v1/collections/{name}", operation_id = "delete_collection", responses((status = NO_CONTENT)))]
pub(super) async fn delete(registry: Data<Registry>, viewer: Viewer, name: Path<SkillName>) -> Result<HttpResponse> {
    collections::delete(&registry, &viewer, &name).await.map(super::done)
}

/// Put a skill in a collection, or change its range
#[utoipa::path(put, path = "/v1/collections/{name}/skills/{skill}", request_body = MemberRange, responses((status = NO_CONTENT)))]
pub(super) async fn add_skill(
    registry: Data<Registry>,
    viewer: Viewer,
    path: Path<(SkillName, SkillName)>,
    body: Json<MemberRange>,
) -> Result<HttpResponse> {
    collections::set_member(&registry, &viewer, &path.0, &path.1, Some(&body.range)).await.map(super::done)
}

/// Take a skill out of a collection
#[utoipa::path(delete, path = "/v1/collections/{name}/skills/{skill}", responses((status = NO_CONTENT)))]
pub(super) async fn remove_skill(
    registry: Data<Registry>,
    viewer: Viewer,
    path: Path<(SkillName, SkillName)>,
) -> Result<HttpResponse> {
    collections::set_member(&registry, &viewer, &path.0, &path.1, None).await.map(super::done)
}
