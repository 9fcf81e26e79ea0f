//! Browsing, resolving and downloading.

use actix_web::web::{Data, Json, Path, Query};
use actix_web::{HttpRequest, HttpResponse};
use registry_protocol::api::Wanted;
use registry_protocol::api::{
    Category, Found, Page, Resolution, ResolveReply, ResolveRequest, SearchQuery, SkillDetail, VersionDetail,
    WithDeprecations,
};
use registry_protocol::{ContentDigest, SkillName, Version};

use crate::error::{Error, Result};
use crate::http::{errors, files};
use crate::ops;
use crate::ops::access::Viewer;
use crate::ops::catalog::archive::{self, Purpose};
use crate::ops::catalog::deprecations;
use crate::ops::catalog::resolve::Resolved;
use crate::registry::Registry;

/// List skills by name
#[utoipa::path(get, path = "/v1/skills", params(SearchQuery), responses((status = OK, body = WithDeprecations<Page<Found>>)))]
pub(super) async fn list(
    registry: Data<Registry>,
    viewer: Viewer,
    query: Query<SearchQuery>,
) -> Result<Json<WithDeprecations<Page<Found>>>> {
    search(registry, viewer, query).await
}

/// Search skills, best match first
///
/// First come the skills that have every word, or a word that starts with it. Names weigh most, then tags, descriptions
/// and instructions. Those that are only `related` follow.
#[utoipa::path(get, path = "/v1/search", params(SearchQuery), responses((status = OK, body = WithDeprecations<Page<Found>>)))]
pub(super) async fn search(
    registry: Data<Registry>,
    viewer: Viewer,
    query: Query<SearchQuery>,
) -> Result<Json<WithDeprecations<Page<Found>>>> {
    let page = ops::search::search(&registry, &viewer, &query).await?;
    let notices = deprecations::of(&registry, &viewer, page.items.iter().map(|found| &found.skill.name)).await?;
    Ok(Json(WithDeprecations::new(page, notices)))
}

/// Count the skills in each category
#[utoipa::path(get, path = "/v1/categories", responses((status = OK, body = Vec<Category>)))]
pub(super) async fn categories(registry: Data<Registry>, viewer: Viewer) -> Result<Json<Vec<Category>>> {
    ops::search::facets::categories(&registry, &viewer, &SearchQuery::default()).await.map(Json)
}

/// Find the signed release for each name and range, with its proof and the log's head
#[utoipa::path(post, path = "/v1/resolve", request_body = ResolveRequest, responses((status = OK, body = WithDeprecations<ResolveReply>)))]
pub(super) async fn resolve(
    registry: Data<Registry>,
    viewer: Viewer,
    body: Json<ResolveRequest>,
) -> Result<HttpResponse> {
    let Resolved { results, log, room: _room } = ops::catalog::resolve::resolve(&registry, &viewer, &body).await?;
    let found = body.wanted.iter().zip(&results).filter(|(_, result)| result.is_ok()).map(|(wanted, _)| &wanted.name);
    let notices = deprecations::of(&registry, &viewer, found).await?;
    let refused = |error| Resolution { problem: Some(errors::problem(&error)), ..Resolution::default() };
    let reply =
        ResolveReply { results: results.into_iter().map(|result| result.unwrap_or_else(refused)).collect(), log };
    let reply = WithDeprecations::new(reply, notices);
    let reply =
        files::in_pieces(&registry.capacity.resolve_replies, serde_json::to_vec(&reply).map_err(Error::internal)?)?;
    Ok(HttpResponse::Ok().content_type("application/json").body(reply))
}

/// Show a skill, its tags and its versions
#[utoipa::path(get, path = "/v1/skills/{name}", responses((status = OK, body = WithDeprecations<SkillDetail>)))]
pub(super) async fn skill(
    registry: Data<Registry>,
    viewer: Viewer,
    name: Path<SkillName>,
) -> Result<Json<WithDeprecations<SkillDetail>>> {
    let detail = ops::catalog::skill_detail(&registry, &viewer, &name).await?;
    Ok(Json(WithDeprecations::new(detail, deprecations::of(&registry, &viewer, [&*name].into_iter()).await?)))
}

/// Show a version's manifest, scan, files and signed release
#[utoipa::path(get, path = "/v1/skills/{name}/{version}", responses((status = OK, body = VersionDetail)))]
pub(super) async fn version(
    registry: Data<Registry>,
    viewer: Viewer,
    path: Path<(SkillName, Version)>,
) -> Result<Json<VersionDetail>> {
    ops::catalog::version_detail(&registry, &viewer, &path.0, &path.1).await.map(Json)
}

/// Download a version's canonical zip
///
/// The bytes never change, but who may have them can. So caches must revalidate by ETag, and may not keep a private
/// or held archive at all. A revoked version gives 410.
#[utoipa::path(get, path = "/v1/skills/{name}/{version}/archive", responses(
    (status = OK, content_type = "application/zip", description = "The archive"),
    (status = TEMPORARY_REDIRECT, description = "To storage, if the operator wants that and you did not send `Prefer: no-redirect`"),
    (status = NOT_MODIFIED, description = "The cached copy may still be used"),
))]
pub(super) async fn archive(
    request: HttpRequest,
    registry: Data<Registry>,
    viewer: Viewer,
    path: Path<(SkillName, Version)>,
) -> Result<HttpResponse> {
    let archive = archive::open(&registry, &viewer, &path.0, &path.1, Purpose::Download).await?;
    files::send_archive(&request, archive).await
}

/// List the releases that have exactly these files
#[utoipa::path(get, path = "/v1/contents/{digest}", responses((status = OK, body = Vec<Wanted>)))]
pub(super) async fn with_content(
    registry: Data<Registry>,
    viewer: Viewer,
    digest: Path<ContentDigest>,
) -> Result<Json<Vec<Wanted>>> {
    ops::catalog::with_content(&registry, &viewer, *digest).await.map(Json)
}
