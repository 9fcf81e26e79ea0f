//! An index that lists each skill's files, which a client then fetches one by one. opencode reads it.

use actix_web::HttpResponse;
use actix_web::web::{Data, Json, Path};
use registry_protocol::{SkillName, SkillPath};
use serde_json::{Value, json};

use super::offer::Offer;
use crate::error::Result;
use crate::http::files;
use crate::ops::access::Viewer;
use crate::ops::catalog::installable;
use crate::registry::Registry;

async fn index(registry: &Registry, offer: Offer) -> Result<Json<Value>> {
    let mut skills = Vec::new();
    for (installable, row) in offer.skills() {
        let paths = Vec::from_iter(installable::files(registry, row).await?.into_iter().map(|entry| entry.path));
        let description = super::discovery::description(installable);
        skills.push(json!({ "name": *row.skill, "description": description, "version": *row.version, "files": paths }));
    }
    Ok(Json(json!({ "skills": skills })))
}

async fn file(
    registry: &Registry,
    viewer: &Viewer,
    offer: Offer,
    name: &SkillName,
    path: &SkillPath,
) -> Result<HttpResponse> {
    let archive = offer.archive(registry, viewer, name).await?;
    let file = archive.file(path).await?;
    if *path == SkillPath::manifest() {
        archive.count_download();
    }
    files::inert_file(registry, path, file)
}

pub(super) async fn skill(registry: Data<Registry>, viewer: Viewer, name: Path<SkillName>) -> Result<Json<Value>> {
    index(&registry, Offer::skill(&registry, &viewer, &name).await?).await
}

pub(super) async fn collection(registry: Data<Registry>, viewer: Viewer, name: Path<SkillName>) -> Result<Json<Value>> {
    index(&registry, Offer::collection(&registry, &viewer, &name).await?).await
}

pub(super) async fn skill_file(
    registry: Data<Registry>,
    viewer: Viewer,
    path: Path<(SkillName, SkillName, SkillPath)>,
) -> Result<HttpResponse> {
    file(&registry, &viewer, Offer::skill(&registry, &viewer, &path.0).await?, &path.1, &path.2).await
}

pub(super) async fn collection_file(
    registry: Data<Registry>,
    viewer: Viewer,
    path: Path<(SkillName, SkillName, SkillPath)>,
) -> Result<HttpResponse> {
    file(&registry, &viewer, Offer::collection(&registry, &viewer, &path.0).await?, &path.1, &path.2).await
}
