//! A Claude Code marketplace, in which each skill is a plugin.

use actix_web::HttpResponse;
use actix_web::http::header::ContentDisposition;
use actix_web::web::{Data, Json, Path};
use registry_protocol::{Handle, SkillName, Version};
use serde_json::{Value, json};

use crate::error::Result;
use crate::http::files;
use crate::ops::access::Viewer;
use crate::ops::catalog::archive::{self, Purpose};
use crate::ops::catalog::installable::Installable;
use crate::registry::Registry;
use crate::settings::Settings;

/// After the host, so that two registries differ. The prefix keeps it off the names that the client reserves.
pub(super) fn name(settings: &Settings) -> String {
    let host = settings.public_url.as_ref().and_then(|url| url.host_str()).unwrap_or_default();
    Handle::from_title(&format!("registry {host}")).map_or_else(|| "registry".to_owned(), |name| name.to_string())
}

/// That of the marketplace in the git repository of one skill or collection.
pub(super) fn name_for(offered: &SkillName) -> String {
    format!("registry-{offered}")
}

/// Claude Code keeps these names for Anthropic, and one of them makes a whole marketplace invalid.
pub(super) fn is_reserved(name: &SkillName) -> bool {
    let (name, joined) = (name.as_str(), name.as_str().replace('-', ""));
    let makers = ["claude", "anthropic", "anthropics"];
    let claims = |maker: &&str| {
        name.split('-').next() == Some(maker)
            || [format!("official{maker}"), format!("{maker}official")].iter().any(|words| joined.contains(words))
    };
    name.starts_with("cc-plugin-") || makers.iter().any(claims)
}

pub(super) async fn catalog(registry: Data<Registry>, viewer: Viewer) -> Result<Json<Value>> {
    let (settings, installables) = (&registry.settings, Installable::indexed(&registry, &viewer).await?);
    let entry = |installable: &Installable| {
        let row = installable.latest()?;
        let url = format!("{}/api/plugins/{}/{}/plugin.zip", settings.base_url(), *row.skill, *row.version);
        Some(json!({
            "name": *row.skill,
            "description": super::discovery::description(installable),
            "version": *row.version,
            "source": { "source": "archive", "url": url, "sha256": row.foreign_digests.as_ref()?.plugin },
        }))
    };
    let plugins = Value::from_iter(installables.iter().filter(|it| !is_reserved(&it.skill.name)).filter_map(entry));
    let description = format!("The skills of {}", settings.base_url());
    Ok(Json(
        json!({ "name": name(settings), "description": description, "owner": { "name": settings.base_url() }, "plugins": plugins }),
    ))
}

pub(super) async fn plugin(
    registry: Data<Registry>,
    viewer: Viewer,
    path: Path<(SkillName, Version)>,
) -> Result<HttpResponse> {
    let (name, number) = path.into_inner();
    let archive = archive::open(&registry, &viewer, &name, &number, Purpose::OtherClient).await?;
    let zip = files::in_pieces(&registry.capacity.file_replies, archive.as_plugin().await?)?;
    archive.count_download();
    let file = ContentDisposition::attachment(format!("{name}-{number}-plugin.zip"));
    Ok(HttpResponse::Ok().content_type("application/zip").insert_header(file).body(zip))
}
