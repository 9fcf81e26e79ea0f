//! Finding and downloading.

use actix_web::web::{Data, Json, Path, Query};
use actix_web::{HttpRequest, HttpResponse};
use registry_protocol::api::{SearchQuery, VersionState};
use registry_protocol::{Handle, Hash, Selector, SkillName, SkillPath, Tag, Version};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::db::tables::version;
use crate::error::{Error, Result};
use crate::http::files;
use crate::ops::access::Viewer;
use crate::ops::catalog;
use crate::ops::catalog::archive::{self, Purpose};
use crate::ops::catalog::installable::{self, Installable};
use crate::ops::search::{self, Order};
use crate::registry::Registry;

/// Every route's query. Each reads what it needs.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Asked {
    slug: Option<SkillName>,
    owner_handle: Option<Handle>,
    version: Option<Version>,
    tag: Option<Tag>,
    path: Option<SkillPath>,
    hash: Option<Hash>,
    q: Option<String>,
    mode: Option<String>,
    prefix: Option<String>,
    sort: Option<String>,
    limit: Option<u32>,
    cursor: Option<u32>,
}

fn needed<'a, T>(what: &str, value: &'a Option<T>) -> Result<&'a T> {
    value.as_ref().ok_or_else(|| Error::invalid(format!("`{what}` is missing")))
}

impl Asked {
    async fn installable(&self, registry: &Registry, viewer: &Viewer, slug: &SkillName) -> Result<Installable> {
        let installable = Installable::of(registry, viewer, slug).await?;
        if super::is_owner_as_named(viewer, &installable.skill.owner, self.owner_handle.as_ref()) {
            return Ok(installable);
        }
        Err(Error::not_found(format!("`{slug}` belongs to {}", *installable.skill.owner))
            .hint("if you trust that owner, install it anew"))
    }

    fn selector(&self) -> Result<Selector> {
        let by_tag = || self.tag.as_ref().map_or(Ok(Selector::default()), |tag| tag.as_str().parse());
        Ok(self.version.clone().map_or_else(by_tag, |number| Ok(number.into()))?)
    }

    fn limit(&self) -> usize {
        self.limit.unwrap_or(25).clamp(1, 200) as usize
    }

    /// `items` starts at the cursor, and may go past the limit.
    fn page(&self, items: impl Iterator<Item = Value>) -> Json<Value> {
        let mut items: Vec<_> = items.take(self.limit() + 1).collect();
        let next = (items.len() > self.limit()).then(|| (self.cursor.unwrap_or(0) as usize + self.limit()).to_string());
        items.truncate(self.limit());
        Json(json!({ "items": items, "nextCursor": next }))
    }
}

fn describe_skill(Installable { skill, tags, .. }: &Installable) -> Value {
    json!({
        "slug": *skill.name,
        "displayName": skill.display_name,
        "summary": skill.description,
        "tags": tags,
        "stats": { "downloads": skill.downloads, "stars": skill.stars },
        "createdAt": skill.created_at,
        "updatedAt": skill.updated_at,
    })
}

/// It has no `license`, since the client refuses every one but MIT-0.
fn describe_version(row: &version::Model) -> Value {
    json!({
        "version": *row.version,
        "createdAt": row.created_at,
        "changelog": row.changelog.as_deref().unwrap_or_default(),
        "sha256": row.integrity.hash(),
        "integrity": *row.integrity,
    })
}

pub(super) async fn search(registry: Data<Registry>, viewer: Viewer, asked: Query<Asked>) -> Result<Json<Value>> {
    let mut query = SearchQuery::default();
    (query.q, query.limit) = (asked.q.clone().filter(|text| text.trim() != "*"), Some(asked.limit() as u32));
    let found = search::search(&registry, &viewer, &query).await?.items;
    let mut found: Vec<_> = found.into_iter().map(|found| found.skill).collect();
    if asked.mode.as_deref() == Some("exact") {
        found
            .retain(|skill| query.q.as_ref().is_some_and(|text| text.trim().eq_ignore_ascii_case(skill.name.as_str())));
    }
    let results = found.iter().zip(1..).map(|(skill, rank)| {
        json!({
            "score": 1.0 / f64::from(rank),
            "slug": skill.name,
            "displayName": skill.display_name,
            "summary": skill.description,
            "version": skill.version,
            "ownerHandle": skill.owner,
            "downloads": skill.downloads,
            "updatedAt": skill.updated_at,
        })
    });
    Ok(Json(json!({ "results": Value::from_iter(results) })))
}

pub(super) async fn explore(registry: Data<Registry>, viewer: Viewer, asked: Query<Asked>) -> Result<Json<Value>> {
    let order = match asked.sort.as_deref() {
        None if asked.prefix.is_some() => Order::Name,
        Some("createdAt") => Order::Created,
        Some("stars") => Order::Stars,
        Some(sort) if sort == "downloads" || sort == "trending" || sort.starts_with("installs") => Order::Downloads,
        _ => Order::Updated,
    };
    let (prefix, skipped) = (asked.prefix.as_deref().unwrap_or_default(), asked.cursor.unwrap_or(0));
    let skills = search::browse(&registry, &viewer, order, prefix, skipped, asked.limit() as u64 + 1).await?;
    Ok(asked.page(Installable::of_all(&registry, skills).await?.iter().map(|installable| {
        let mut item = describe_skill(installable);
        item["ownerHandle"] = json!(*installable.skill.owner);
        if let Some(latest) = installable.latest() {
            item["latestVersion"] = describe_version(latest);
        }
        item
    })))
}

pub(super) async fn detail(
    registry: Data<Registry>,
    viewer: Viewer,
    slug: Path<SkillName>,
    asked: Query<Asked>,
) -> Result<Json<Value>> {
    let installable = asked.installable(&registry, &viewer, &slug).await?;
    if installable.versions().next().is_none() {
        installable.pick(&Selector::default())?;
    }
    let is_suspicious = match installable.latest() {
        Some(latest) => installable::is_suspicious(&registry, latest).await?,
        None => false,
    };
    Ok(Json(json!({
        "skill": describe_skill(&installable),
        "latestVersion": installable.latest().map(describe_version),
        "owner": { "handle": *installable.skill.owner },
        "moderation": { "isSuspicious": is_suspicious, "isMalwareBlocked": false },
    })))
}

/// The client asks this when a skill has no latest version, and shows the reason.
pub(super) async fn install(
    registry: Data<Registry>,
    viewer: Viewer,
    slug: Path<SkillName>,
    asked: Query<Asked>,
) -> Result<Json<Value>> {
    let installable = asked.installable(&registry, &viewer, &slug).await?;
    let number = &*installable.pick(&Selector::default())?.version;
    let url = format!("{}/api/v1/download?slug={slug}&version={number}", registry.settings.base_url());
    let archive = json!({ "version": number, "downloadUrl": url });
    Ok(Json(json!({ "ok": true, "slug": *slug, "installKind": "archive", "archive": archive })))
}

pub(super) async fn versions(
    registry: Data<Registry>,
    viewer: Viewer,
    slug: Path<SkillName>,
    asked: Query<Asked>,
) -> Result<Json<Value>> {
    let installable = asked.installable(&registry, &viewer, &slug).await?;
    let published = installable.versions().filter(|row| *row.state == VersionState::Published);
    Ok(asked.page(published.skip(asked.cursor.unwrap_or(0) as usize).map(describe_version)))
}

pub(super) async fn version(
    registry: Data<Registry>,
    viewer: Viewer,
    path: Path<(SkillName, Version)>,
    asked: Query<Asked>,
) -> Result<Json<Value>> {
    let installable = asked.installable(&registry, &viewer, &path.0).await?;
    let row = installable.pick(&path.1.clone().into())?;
    let mut version = describe_version(row);
    version["files"] = json!(*catalog::content(registry.db.read(), row).await?.files);
    Ok(Json(json!({ "version": version, "skill": { "slug": path.0, "displayName": installable.skill.display_name } })))
}

pub(super) async fn file(
    registry: Data<Registry>,
    viewer: Viewer,
    slug: Path<SkillName>,
    asked: Query<Asked>,
) -> Result<HttpResponse> {
    let (installable, path) = (asked.installable(&registry, &viewer, &slug).await?, needed("path", &asked.path)?);
    let number = &installable.pick(&asked.selector()?)?.version;
    let file = archive::open(&registry, &viewer, &slug, number, Purpose::Reading).await?.file(path).await?;
    files::inert_file(&registry, path, file)
}

pub(super) async fn download(
    request: HttpRequest,
    registry: Data<Registry>,
    viewer: Viewer,
    asked: Query<Asked>,
) -> Result<HttpResponse> {
    let slug = needed("slug", &asked.slug)?;
    let installable = asked.installable(&registry, &viewer, slug).await?;
    let number = &installable.pick(&asked.selector()?)?.version;
    files::send_archive(&request, archive::open(&registry, &viewer, slug, number, Purpose::OtherClient).await?).await
}

/// A skill that is missing or hidden has neither field, which the client takes for a new one.
pub(super) async fn resolve(registry: Data<Registry>, viewer: Viewer, asked: Query<Asked>) -> Result<Json<Value>> {
    let (slug, hash) = (needed("slug", &asked.slug)?, needed("hash", &asked.hash)?);
    let installable = match asked.installable(&registry, &viewer, slug).await {
        Err(error) if error.kind.is_not_found() => return Ok(Json(json!({ "match": null, "latestVersion": null }))),
        other => other?,
    };
    let has_files =
        |row: &&version::Model| row.foreign_digests.as_ref().is_some_and(|it| it.fingerprints.contains(hash));
    let matched = installable.latest().into_iter().chain(installable.versions()).find(has_files);
    let [matched, latest] =
        [matched, installable.latest()].map(|row| row.map(|row| json!({ "version": *row.version })));
    Ok(Json(json!({ "match": matched, "latestVersion": latest })))
}
