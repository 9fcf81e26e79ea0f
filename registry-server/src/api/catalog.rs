//! Browsing, resolving and downloading.

use actix_web::body::SizedStream;
use actix_web::http::header::{self, ContentDisposition, ETag, EntityTag, IfNoneMatch};
use actix_web::http::{Method, StatusCode};
use actix_web::web::{Data, Json, Path, Query};
use actix_web::{HttpMessage, HttpRequest, HttpResponse};
use registry_protocol::api::{
    Category, Page, ResolveReply, ResolveRequest, SearchQuery, SkillDetail, SkillSummary, VersionDetail,
};
use registry_protocol::{SkillName, Version};

use crate::db::tables::{skill, version};
use crate::error::Result;
use crate::http::replies::Download;
use crate::ops;
use crate::ops::access::Viewer;
use crate::registry::Registry;

const LARGEST_IN_MEMORY: i64 = 1 << 20;

/// List skills by name
#[utoipa::path(get, path = "/v1/skills", params(SearchQuery), responses((status = OK, body = Page<SkillSummary>)))]
pub(super) async fn list(
    registry: Data<Registry>,
    viewer: Viewer,
    query: Query<SearchQuery>,
) -> Result<Json<Page<SkillSummary>>> {
    search(registry, viewer, query).await
}

/// Search skills, best match first
///
/// A skill must have every word, or a word that starts with it. Names weigh most, then tags, descriptions and
/// instructions.
#[utoipa::path(get, path = "/v1/search", params(SearchQuery), responses((status = OK, body = Page<SkillSummary>)))]
pub(super) async fn search(
    registry: Data<Registry>,
    viewer: Viewer,
    query: Query<SearchQuery>,
) -> Result<Json<Page<SkillSummary>>> {
    ops::search::search(&registry, &viewer, &query).await.map(Json)
}

/// Count the skills in each category
#[utoipa::path(get, path = "/v1/categories", responses((status = OK, body = Vec<Category>)))]
pub(super) async fn categories(registry: Data<Registry>, viewer: Viewer) -> Result<Json<Vec<Category>>> {
    ops::search::categories(&registry, &viewer).await.map(Json)
}

/// Find the signed release for each name and range, with its proof and the log's head
#[utoipa::path(post, path = "/v1/resolve", request_body = ResolveRequest, responses((status = OK, body = ResolveReply)))]
pub(super) async fn resolve(
    registry: Data<Registry>,
    viewer: Viewer,
    body: Json<ResolveRequest>,
) -> Result<Json<ResolveReply>> {
    ops::catalog::resolve::resolve(&registry, &viewer, &body).await.map(Json)
}

/// Show a skill, its tags and its versions
#[utoipa::path(get, path = "/v1/skills/{name}", responses((status = OK, body = SkillDetail)))]
pub(super) async fn skill(
    registry: Data<Registry>,
    viewer: Viewer,
    name: Path<SkillName>,
) -> Result<Json<SkillDetail>> {
    ops::catalog::skill_detail(&registry, &viewer, &name).await.map(Json)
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
pub(crate) async fn archive(
    request: HttpRequest,
    registry: Data<Registry>,
    viewer: Viewer,
    path: Path<(SkillName, Version)>,
) -> Result<HttpResponse> {
    let (skill, version) = ops::catalog::find(&registry, &viewer, &path.0, &path.1).await?;
    send_archive(&request, &registry, &skill, &version).await
}

/// The one way that an archive leaves, once it is known that the viewer may read it.
pub(crate) async fn send_archive(
    request: &HttpRequest,
    registry: &Registry,
    skill: &skill::Model,
    version: &version::Model,
) -> Result<HttpResponse> {
    ops::catalog::check_not_revoked(version)?;
    let (name, number) = (&*skill.name, &*version.version);
    let is_published = version.state.is_released();
    let tag = EntityTag::new_strong(version.integrity.hash().to_string());
    let is_cached = match request.get_header() {
        Some(IfNoneMatch::Items(cached)) => cached.iter().any(|cached| cached.weak_eq(&tag)),
        other => other.is_some(),
    };
    let is_shared = is_published && !skill.private && !registry.settings.require_sign_in;
    let mut reply = HttpResponse::Ok();
    reply.insert_header(ETag(tag));
    reply.insert_header((header::CACHE_CONTROL, if is_shared { "no-cache" } else { "no-store" }));
    if is_cached {
        return Ok(reply.status(StatusCode::NOT_MODIFIED).finish());
    }
    if is_published && request.method() == Method::GET {
        registry.downloads.add(name, 1);
        reply.extensions_mut().insert(Download(name.clone()));
    }
    let stays =
        request.headers().get("prefer").is_some_and(|wish| wish == "no-redirect") || request.method() != Method::GET;
    if !stays && let Some(link) = registry.storage.link(&version.integrity).await? {
        reply.insert_header((header::CACHE_CONTROL, "no-store")).insert_header((header::LOCATION, link.as_str()));
        return Ok(reply.status(StatusCode::TEMPORARY_REDIRECT).finish());
    }
    reply.content_type("application/zip").insert_header(ContentDisposition::attachment(format!("{name}-{number}.zip")));
    if version.size <= LARGEST_IN_MEMORY {
        return Ok(reply.body(registry.storage.get_recent(&version.integrity).await?));
    }
    let (size, pieces) = registry.storage.stream(&version.integrity).await?;
    Ok(reply.body(SizedStream::new(size, pieces)))
}
