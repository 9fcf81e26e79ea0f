//! Finds the releases for many names and ranges, in four queries.

use std::collections::HashMap;

use registry_protocol::api::{Resolution, VersionState, Wanted};
use registry_protocol::{Envelope, Tag};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QuerySelect};

use super::access::{Viewer, no_such_skill};
use crate::db::Json;
use crate::db::tables::{content, dist_tag, skill, version};
use crate::error::{Error, Result};
use crate::registry::Registry;

const MOST_WANTED: usize = 500;

pub(crate) async fn resolve(registry: &Registry, viewer: &Viewer, wanted: &[Wanted]) -> Result<Vec<Resolution>> {
    if wanted.len() > MOST_WANTED {
        return Err(Error::invalid(format!("ask for at most {MOST_WANTED} skills at a time")));
    }
    let db = registry.db.read();
    let names = || wanted.iter().map(|wanted| wanted.name.as_str());
    let skills =
        skill::Entity::find().filter(skill::Column::Name.is_in(names())).filter(viewer.readable()).all(db).await?;
    let tags = dist_tag::Entity::find().filter(dist_tag::Column::Skill.is_in(names())).all(db).await?;
    let mut versions: HashMap<_, Vec<_>> = HashMap::new();
    for row in version::Entity::find().filter(version::Column::Skill.is_in(names())).all(db).await? {
        versions.entry(row.skill.0.clone()).or_default().push(row);
    }
    let pick = |wanted: &Wanted| {
        let skill =
            skills.iter().find(|skill| *skill.name == wanted.name).ok_or_else(|| no_such_skill(&wanted.name))?;
        let visible = versions.get(&wanted.name).into_iter().flatten().filter(|version| viewer.sees(skill, version));
        choose(wanted, skill, visible.collect(), &tags)
    };
    let chosen: Vec<Result<i64>> = wanted.iter().map(pick).collect();

    let releases = content::Entity::find().select_only().columns([content::Column::Id, content::Column::Release]);
    let releases = releases.filter(content::Column::Id.is_in(chosen.iter().flatten().copied()));
    let releases: HashMap<i64, Json<Envelope>> = releases.into_tuple().all(db).await?.into_iter().collect();
    let resolution = |choice: Result<i64>| match choice {
        Ok(id) => Resolution { release: releases.get(&id).map(|release| release.0.clone()), problem: None },
        Err(error) => Resolution { release: None, problem: Some(*error.0) },
    };
    Ok(chosen.into_iter().map(resolution).collect())
}

/// The id of the version that answers `wanted`.
fn choose(
    wanted: &Wanted,
    skill: &skill::Model,
    mut versions: Vec<&version::Model>,
    tags: &[dist_tag::Model],
) -> Result<i64> {
    let Wanted { name, selector } = wanted;
    let tagged = match selector.tag() {
        Some(tag) if *tag == Tag::latest() => skill.latest.as_ref(),
        Some(tag) => tags.iter().find(|row| *row.skill == *name && *row.tag == *tag).map(|row| &row.version),
        None => None,
    };
    versions.sort_by(|a, b| b.version.cmp(&a.version));
    let fits = |row: &&&version::Model| {
        if selector.tag().is_some() { Some(&row.version) == tagged } else { selector.allows(&row.version) }
    };
    let is_published = |row: &&&version::Model| *row.state == VersionState::Published;
    if let Some(row) = versions.iter().filter(fits).find(is_published) {
        return Ok(row.id);
    }
    let published: Vec<_> = versions.iter().filter(is_published).take(8).map(|row| row.version.to_string()).collect();
    Err(match versions.iter().find(fits).or(versions.first().filter(|_| published.is_empty())) {
        Some(row) => Error::new(
            actix_web::http::StatusCode::NOT_FOUND,
            "no-version",
            format!("{name}@{} is {}", *row.version, *row.state),
        )
        .hint(format!("it can be installed only if a reviewer approves it; `registry info {name}` shows any reason")),
        None => Error::new(
            actix_web::http::StatusCode::NOT_FOUND,
            "no-version",
            format!("no version of `{name}` matches `{selector}`"),
        )
        .hint(format!("ask for {name}@VERSION; it has {}", published.join(", "))),
    })
}
