//! Agent Skills discovery 0.2.0. A client downloads all that an index lists, so each skill and collection has its own.

use actix_web::web::{Data, Json, Path};
use registry_protocol::{Selector, SkillName, Version};
use serde_json::{Value, json};

use super::offer::Offer;
use crate::db::tables::version;
use crate::error::Result;
use crate::http::root;
use crate::ops::access::Viewer;
use crate::ops::catalog::installable::Installable;
use crate::registry::Registry;

/// In UTF-16 units. An entry with a longer description, or none, is dropped.
const LONGEST_DESCRIPTION: usize = 1024;

pub(super) fn description(installable: &Installable) -> String {
    let (text, mut units) = (installable.skill.description.as_deref().unwrap_or(installable.skill.name.as_str()), 0);
    let fits = |c: &char| {
        units += c.len_utf16();
        units <= LONGEST_DESCRIPTION
    };
    text.chars().take_while(fits).collect()
}

fn index<'a>(entries: impl IntoIterator<Item = (&'a Installable, &'a version::Model)>) -> Json<Value> {
    let entry = |(installable, row): (&Installable, &version::Model)| {
        json!({
            "name": *row.skill,
            "type": "archive",
            "description": description(installable),
            "url": format!("{}/v1/skills/{}/{}/archive", root::path(), *row.skill, *row.version),
            "digest": format!("sha256:{}", row.integrity.hash()),
        })
    };
    let skills = Value::from_iter(entries.into_iter().map(entry));
    Json(json!({ "$schema": "https://schemas.agentskills.io/discovery/0.2.0/schema.json", "skills": skills }))
}

pub(super) async fn everything(registry: Data<Registry>, viewer: Viewer) -> Result<Json<Value>> {
    Ok(index(
        Installable::indexed(&registry, &viewer)
            .await?
            .iter()
            .filter_map(|installable| Some((installable, installable.latest()?))),
    ))
}

async fn one(registry: &Registry, viewer: &Viewer, name: &SkillName, selector: Selector) -> Result<Json<Value>> {
    let installable = Installable::of(registry, viewer, name).await?;
    Ok(index([(&installable, installable.pick(&selector)?)]))
}

pub(super) async fn skill(registry: Data<Registry>, viewer: Viewer, name: Path<SkillName>) -> Result<Json<Value>> {
    one(&registry, &viewer, &name, Selector::default()).await
}

pub(super) async fn version(
    registry: Data<Registry>,
    viewer: Viewer,
    path: Path<(SkillName, Version)>,
) -> Result<Json<Value>> {
    one(&registry, &viewer, &path.0, path.1.clone().into()).await
}

pub(super) async fn collection(registry: Data<Registry>, viewer: Viewer, name: Path<SkillName>) -> Result<Json<Value>> {
    Ok(index(Offer::collection(&registry, &viewer, &name).await?.skills()))
}
