//! Keeps the catalog's copy of a skill, its labels and its search words in step with its leading version.

use std::collections::BTreeSet;

use registry_protocol::api::VersionState;
use registry_protocol::{Handle, SkillName, Tag};
use sea_orm::{ActiveModelTrait, ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter, Set};

use super::search::{TAG, TOOL};
use super::{catalog, words};
use crate::db::tables::{dist_tag, label, skill};
use crate::db::{Json, Text, Write};
use crate::error::Result;
use crate::registry::now;

/// One line of at most `chars` characters. PostgreSQL can't store a NUL, nor index a long value.
pub(super) fn one_line(text: &str, chars: usize) -> String {
    let words: Vec<_> =
        text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty()).collect();
    words.join(" ").chars().take(chars).collect()
}

/// The form in which categories, tags and tools are stored and compared.
pub(super) fn label_of(text: &str) -> String {
    one_line(text, 100).to_lowercase()
}

/// A skill with nothing to show yet.
pub(super) async fn create(write: &Write<'_>, name: &SkillName, owner: &Handle, private: bool) -> Result<skill::Model> {
    let skeleton = super::confusable::skeleton(name.as_str());
    let row = skill::ActiveModel {
        name: Set(Text(name.clone())),
        skeleton_reversed: Set(skeleton.chars().rev().collect()),
        skeleton: Set(skeleton),
        owner: Set(Text(owner.clone())),
        private: Set(private),
        withdrawn: Set(false),
        listed: Set(false),
        offered: Set(false),
        display_name: Set(name.to_string()),
        tags: Set(Json(Vec::new())),
        downloads: Set(0),
        stars: Set(0),
        created_at: Set(now()),
        updated_at: Set(now()),
        ..Default::default()
    };
    Ok(row.insert(&**write).await?)
}

pub(super) async fn refresh(write: &Write<'_>, skill: skill::Model) -> Result<()> {
    let db = &**write;
    let versions = catalog::versions(db, &skill.name).await?;
    let moved = dist_tag::Entity::find_by_id((skill.name.clone(), Text(Tag::latest()))).one(db).await?;
    let published = || versions.iter().filter(|row| *row.state == VersionState::Published);
    let moved = moved.map(|row| row.version.0).filter(|number| published().any(|row| *row.version == *number));
    let latest = moved.or_else(|| catalog::highest_stable(&versions).cloned());
    let released =
        versions.iter().filter(|row| row.state.is_released()).min_by_key(|row| *row.state == VersionState::Revoked);
    // With nothing released, the skill is unlisted, and only its owners see the held version's words.
    let leading = published()
        .find(|row| Some(&*row.version) == latest.as_ref())
        .or(published().next())
        .or(released)
        .or(versions.first());
    let Some(leading) = leading else { return Ok(()) };
    let content = catalog::content(db, leading).await?;
    let manifest = &content.manifest;

    let tags: BTreeSet<_> = manifest.tags.iter().map(|tag| label_of(tag)).collect();
    let tools: BTreeSet<_> = content.report.permissions.tool_access.iter().map(|tool| label_of(tool.tool())).collect();
    let labels = tags.iter().map(|tag| (TAG, tag)).chain(tools.iter().map(|tool| (TOOL, tool)));
    let labels = labels.map(|(kind, value)| label::Model {
        skill: skill.name.clone(),
        kind: kind.to_owned(),
        value: value.clone(),
    });
    label::Entity::delete_many().filter(label::Column::Skill.eq(skill.name.clone())).exec(db).await?;
    label::Entity::insert_many(labels.map(IntoActiveModel::into_active_model)).exec_without_returning(db).await?;

    let row = skill::ActiveModel {
        listed: Set(released.is_some()),
        offered: Set(published().next().is_some()),
        latest: Set(latest.map(Text)),
        display_name: Set(one_line(manifest.name.as_deref().unwrap_or(skill.name.as_str()), 100)),
        description: Set(manifest.description.as_deref().map(|text| one_line(text, 2000))),
        category: Set(manifest.category.as_deref().map(label_of).filter(|category| !category.is_empty())),
        tags: Set(Json(tags.into_iter().collect())),
        updated_at: Set(published().map(|row| row.created_at).max().unwrap_or(leading.created_at)),
        ..skill.into()
    };
    words::index(write, &row.update(db).await?, &content.words).await
}
