//! Keeps the catalog's copy of a skill, its labels and its search words in step with its leading version.

use std::collections::BTreeSet;

use registry_protocol::api::VersionState;
use registry_protocol::{Handle, SkillName, Tag, Version};
use sea_orm::{ActiveModelTrait, ColumnTrait, EntityTrait, IntoActiveModel, NotSet, QueryFilter};

use crate::db::tables::{content, dist_tag, label, skill, version};
use crate::db::{Json, Only, Text, Write};
use crate::error::Result;
use crate::ops::catalog;
use crate::ops::input::label_of;
use crate::ops::search::{TAG, TOOL, fulltext};
use crate::text::one_line;
use crate::time::now;

/// A skill with nothing to show yet, and no id.
pub(in crate::ops) fn blank(name: &SkillName, owner: &Handle, private: bool) -> skill::Model {
    let skeleton = super::confusable::skeleton(name.as_str());
    skill::Model {
        id: 0,
        name: Text(name.clone()),
        skeleton_reversed: skeleton.chars().rev().collect(),
        skeleton,
        owner: Text(owner.clone()),
        private,
        withdrawn: false,
        listed: false,
        offered: false,
        latest: None,
        display_name: name.to_string(),
        description: None,
        category: None,
        tags: Json(Vec::new()),
        downloads: 0,
        stars: 0,
        created_at: now(),
        updated_at: now(),
    }
}

pub(in crate::ops) async fn insert(write: &Write, skill: skill::Model) -> Result<skill::Model> {
    let row = skill::ActiveModel { id: NotSet, ..skill.clone().into() };
    Ok(skill::Model { id: skill::Entity::insert(row).exec(write).await?.last_insert_id, ..skill })
}

/// Stores a new skill as its first version is to show it.
pub(in crate::ops) async fn begin(
    write: &Write,
    skill: skill::Model,
    version: &version::Model,
    content: &content::Model,
) -> Result<()> {
    let moved = version.wanted_tag.as_deref().filter(|tag| **tag == Tag::latest()).map(|_| &*version.version);
    let versions = std::slice::from_ref(version);
    let skill = showing(skill, versions, latest(versions, moved), version, content);
    index(write, &insert(write, skill).await?, content).await
}

pub(in crate::ops) async fn refresh(write: &Write, skill: skill::Model) -> Result<()> {
    let versions = catalog::versions(write, &skill.name).await?;
    let moved = dist_tag::Entity::find_by_id((skill.name.clone(), Text(Tag::latest()))).only(write).await?;
    let latest = latest(&versions, moved.as_ref().map(|row| &*row.version));
    let released =
        versions.iter().filter(|row| row.state.is_released()).min_by_key(|row| *row.state == VersionState::Revoked);
    // With nothing released, the skill is unlisted, and only its owners see the held version's words.
    let leading = published(&versions)
        .find(|row| Some(&*row.version) == latest)
        .or(published(&versions).next())
        .or(released)
        .or(versions.first());
    let Some(leading) = leading else { return Ok(()) };
    let content = catalog::content(write, leading).await?;

    let mut row = showing(skill, &versions, latest, leading, &content).into_active_model().reset_all();
    // SQLite would look for every row that refers to the name, and the counts may have risen since they were read.
    (row.name, row.downloads, row.stars) = (NotSet, NotSet, NotSet);
    let skill = row.update(write).await?;
    label::Entity::delete_many().filter(label::Column::Skill.eq(skill.name.clone())).exec(write).await?;
    index(write, &skill, &content).await
}

fn published(versions: &[version::Model]) -> impl Iterator<Item = &version::Model> {
    versions.iter().filter(|row| *row.state == VersionState::Published)
}

/// `moved` is where the tag was put by hand.
fn latest<'a>(versions: &'a [version::Model], moved: Option<&'a Version>) -> Option<&'a Version> {
    let moved = moved.filter(|number| published(versions).any(|row| *row.version == **number));
    moved.or_else(|| catalog::highest_stable(versions))
}

fn showing(
    skill: skill::Model,
    versions: &[version::Model],
    latest: Option<&Version>,
    leading: &version::Model,
    content::Model { manifest, .. }: &content::Model,
) -> skill::Model {
    let tags: BTreeSet<_> = manifest.tags.iter().map(|tag| label_of(tag)).collect();
    skill::Model {
        listed: versions.iter().any(|row| row.state.is_released()),
        offered: published(versions).next().is_some(),
        latest: latest.cloned().map(Text),
        display_name: one_line(manifest.name.as_deref().unwrap_or(skill.name.as_str()), 100),
        description: manifest.description.as_deref().map(|text| one_line(text, 2000)),
        category: manifest.category.as_deref().map(label_of).filter(|category| !category.is_empty()),
        tags: Json(tags.into_iter().collect()),
        updated_at: published(versions).map(|row| row.created_at).max().unwrap_or(leading.created_at),
        ..skill
    }
}

/// Adds its labels, of which it has none, and sets its search words.
async fn index(write: &Write, skill: &skill::Model, content: &content::Model) -> Result<()> {
    let tools: BTreeSet<_> = content.report.permissions.tool_access.iter().map(|tool| label_of(tool.tool())).collect();
    let labels = skill.tags.iter().map(|tag| (TAG, tag)).chain(tools.iter().map(|tool| (TOOL, tool)));
    let needed: BTreeSet<_> = content.report.needed_skills().iter().map(|(name, _)| name.to_string()).collect();
    let labels = labels.chain(needed.iter().map(|name| (super::dependencies::NEEDS, name)));
    let labels = labels.map(|(kind, value)| label::Model {
        skill: skill.name.clone(),
        kind: kind.to_owned(),
        value: value.clone(),
    });
    label::Entity::insert_many(labels.map(IntoActiveModel::into_active_model)).exec_without_returning(write).await?;
    fulltext::index(write, skill, &content.words).await
}
