//! Compares a bundle's catalog with what a mirror has.

use std::collections::{BTreeMap, HashMap};

use registry_protocol::SkillName;
use registry_protocol::bundle::Listing;
use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, QueryFilter, QuerySelect, QueryTrait};

use crate::db::tables::{lacking, leaf, skill, version};
use crate::db::{Text, Write};
use crate::error::Result;
use crate::ops::log::proofs;
use crate::settings::Mirroring;

const NAMES_AT_ONCE: usize = 500;

/// How many leaves and releases each of `names` has before the index `size`, with or without leaves of `later_kinds`.
pub(super) async fn counts(
    db: &impl ConnectionTrait,
    names: &[&SkillName],
    size: i64,
    later_kinds: bool,
) -> Result<HashMap<SkillName, (u64, u64)>> {
    let names = || names.iter().map(|name| name.as_str());
    let leaves = leaf::Entity::find().select_only().column(leaf::Column::Skill).group_by(leaf::Column::Skill);
    let leaves = leaves.column_as(leaf::Column::Position.count(), "count");
    let leaves = leaves.filter(leaf::Column::Skill.is_in(names())).filter(leaf::Column::Position.lt(size));
    let leaves = leaves.filter(proofs::readable_kinds(later_kinds));
    let releases =
        version::Entity::find().select_only().column(version::Column::Skill).group_by(version::Column::Skill);
    let releases = releases.column_as(version::Column::Id.count(), "count");
    let releases = releases.filter(version::Column::Skill.is_in(names())).filter(version::Column::LeafIndex.lt(size));

    let mut counts: HashMap<_, (u64, u64)> = HashMap::new();
    for (name, count) in leaves.into_tuple::<(Text<SkillName>, i64)>().all(db).await? {
        counts.entry(name.0).or_default().0 = count as u64;
    }
    for (name, count) in releases.into_tuple::<(Text<SkillName>, i64)>().all(db).await? {
        counts.entry(name.0).or_default().1 = count as u64;
    }
    Ok(counts)
}

struct Line {
    private: bool,
    leaves: u64,
    releases: u64,
    /// Whether the mirror has withdrawn it.
    is_hidden: bool,
}

/// The listed skills that the mirror is to carry.
#[derive(Default)]
pub(super) struct Catalog(BTreeMap<SkillName, Line>);

impl Catalog {
    pub(super) fn add(&mut self, listings: Vec<Listing>, settings: &Mirroring) {
        for Listing { name, owner, private, leaves, releases } in listings {
            if settings.wants(&name, &owner) {
                self.0.insert(name, Line { private, leaves, releases, is_hidden: false });
            }
        }
    }

    pub(super) fn has_public(&self, name: &SkillName) -> bool {
        self.0.get(name).is_some_and(|line| !line.private)
    }

    /// Withdraws the skills that are no longer listed, and names them. Notes those that the mirror lacks anything of.
    ///
    /// An offline mirror's bundles may come from exporters who read less than others, so it keeps its private skills.
    pub(super) async fn compare(mut self, write: &Write, offline: bool, size: u64) -> Result<Vec<SkillName>> {
        let own = skill::Entity::find().select_only();
        let own = own.columns([skill::Column::Name, skill::Column::Private, skill::Column::Withdrawn]);
        // The catalog, which is of this log size, says nothing about a skill that a later bundle has changed.
        let later =
            leaf::Entity::find().select_only().column(leaf::Column::Skill).filter(leaf::Column::Skill.is_not_null());
        let own = own.filter(
            skill::Column::Name.not_in_subquery(later.filter(leaf::Column::Position.gte(size as i64)).into_query()),
        );
        let mut withdrawn = Vec::new();
        for (name, private, is_withdrawn) in own.into_tuple::<(Text<SkillName>, bool, bool)>().all(write).await? {
            let column = match self.0.get_mut(&name) {
                Some(line) => {
                    line.is_hidden = is_withdrawn;
                    (line.private && !private).then_some(skill::Column::Private)
                }
                None if is_withdrawn || (offline && private) => None,
                None => {
                    withdrawn.push(name.0.clone());
                    Some(skill::Column::Withdrawn)
                }
            };
            if let Some(column) = column {
                let update = skill::Entity::update_many().col_expr(column, Expr::value(true));
                update.filter(skill::Column::Name.eq(name)).exec(write).await?;
            }
        }

        lacking::Entity::delete_many().exec(write).await?;
        for names in self.0.keys().collect::<Vec<_>>().chunks(NAMES_AT_ONCE) {
            let counts = counts(write, names, i64::MAX, true).await?;
            let row = |name: &&SkillName| {
                let (Line { leaves, releases, is_hidden, .. }, have) = (&self.0[*name], counts.get(*name));
                let lacks = *is_hidden || have.is_none_or(|have| have.0 < *leaves || have.1 < *releases);
                lacks.then(|| lacking::Model {
                    name: Text((*name).clone()),
                    leaves: *leaves as i64,
                    releases: *releases as i64,
                })
            };
            let rows = names.iter().filter_map(row).map(IntoActiveModel::into_active_model);
            lacking::Entity::insert_many(rows).exec_without_returning(write).await?;
        }
        withdrawn.sort();
        Ok(withdrawn)
    }
}
