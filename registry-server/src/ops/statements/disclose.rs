//! Chooses the statements that one viewer is shown.

use std::collections::BTreeSet;

use registry_protocol::{Audience, Disclosure, Hash, Revision, SkillName, Statement};
use sea_orm::sea_query::{Expr, ExprTrait};
use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter, QuerySelect, QueryTrait};

use super::{collection_subject, parse};
use crate::db::tables::{audience_mapping, collection, skill, statement, statement_index};
use crate::db::{Only, Text};
use crate::error::Result;
use crate::ops::access::Viewer;
use crate::registry::Registry;

const NAMES_AT_ONCE: usize = 500;

pub(in crate::ops) enum Choice<'a> {
    OnlyPolicy,
    /// What is assigned to the viewer, and these collections.
    Assigned(&'a [SkillName]),
    /// All that the viewer may read.
    Everything,
}

#[derive(Default)]
pub(in crate::ops) struct Disclosed {
    pub(in crate::ops) disclosure: Disclosure,
    /// Whether this mirror has only an outdated version of something that the viewer should get.
    pub(in crate::ops) is_incomplete: bool,
}

/// A mirror's accounts are its own, so sharing a name with the origin's gives nothing.
pub(in crate::ops) async fn audiences(registry: &Registry, viewer: &Viewer) -> Result<Vec<Audience>> {
    let mut all = BTreeSet::from([Audience::Everyone]);
    match &viewer.0 {
        Some(actor) if registry.mode.mirror_of().is_some() => {
            let accounts = actor.teams.iter().chain([&actor.handle]).map(|it| it.as_str());
            let rows = audience_mapping::Entity::find().filter(audience_mapping::Column::Account.is_in(accounts));
            all.extend(rows.all(registry.db.read()).await?.into_iter().map(|row| row.audience.0));
        }
        // A token that is limited to some skills is not for private collections, which these may name.
        Some(actor) if actor.names.is_empty() => {
            all.extend(actor.teams.iter().cloned().map(Audience::Team).chain([Audience::User(actor.handle.clone())]));
        }
        _ => {}
    }
    Ok(Vec::from_iter(all))
}

async fn about(db: &impl ConnectionTrait, subjects: Vec<String>) -> Result<Vec<statement::Model>> {
    let mut rows = Vec::new();
    for subjects in subjects.chunks(NAMES_AT_ONCE) {
        rows.extend(statement::Entity::find().filter(statement::Column::Subject.is_in(subjects)).all(db).await?);
    }
    Ok(rows)
}

/// The statements of the head that has `checkpoint`. None if the stored ones are not, or are no longer, those.
pub(in crate::ops) async fn disclose(
    registry: &Registry,
    viewer: &Viewer,
    checkpoint: &str,
    choice: &Choice<'_>,
) -> Result<Option<Disclosed>> {
    let (db, mut shown) = (registry.db.read(), Disclosed::default());
    let Ok(Some(revision)) = Revision::in_checkpoint(checkpoint) else { return Ok(Some(shown)) };
    let Some(index) = statement_index::Entity::find().only(db).await?.filter(|row| *row.hash == revision.index) else {
        return Ok(None);
    };
    let current: BTreeSet<Hash> = index.text.lines().filter_map(|line| line.split_once(' ')?.1.parse().ok()).collect();
    let is_admin = viewer.0.as_ref().is_some_and(|actor| actor.is_admin());

    let mut subjects = vec![Statement::POLICY.to_owned()];
    if !matches!(choice, Choice::OnlyPolicy) {
        subjects.extend(audiences(registry, viewer).await?.iter().map(Audience::to_string));
    }
    let mut others = Vec::new();
    match choice {
        Choice::OnlyPolicy => {}
        Choice::Assigned(followed) => others.extend(followed.iter().map(collection_subject)),
        Choice::Everything => {
            let all = statement::Entity::find().select_only().column(statement::Column::Subject);
            let all: Vec<String> = all.filter(statement::Column::MemberOf.is_null()).into_tuple().all(db).await?;
            let rest;
            (others, rest) = all.into_iter().partition(|subject| subject.starts_with("collection:"));
            if is_admin {
                subjects = rest;
            }
        }
    }

    let mut assigned = BTreeSet::new();
    for row in about(db, subjects).await? {
        if !current.contains(&*row.hash) {
            shown.is_incomplete = true;
            continue;
        }
        if let Statement::Assignment { collections, .. } = parse(&row)? {
            assigned.extend(collections.iter().map(collection_subject));
        }
        shown.disclosure.statements.push(row.body);
    }
    for row in about(db, BTreeSet::from_iter(others.into_iter().chain(assigned.clone())).into_iter().collect()).await? {
        let Statement::Collection { name, private, members } = parse(&row)? else { continue };
        let may_read = !private || is_admin || assigned.contains(&row.subject) || owns(db, viewer, &name).await?;
        if !may_read || !current.contains(&*row.hash) {
            continue;
        }
        shown.disclosure.statements.push(row.body);
        let readable = skill::Entity::find().select_only().column(skill::Column::Name).filter(viewer.readable());
        let readable = readable.filter(
            Expr::col((skill::Entity, skill::Column::Name)).equals((statement::Entity, statement::Column::Skill)),
        );
        let rows = statement::Entity::find().filter(statement::Column::MemberOf.eq(Text(name)));
        for row in rows.filter(statement::Column::Skill.in_subquery(readable.into_query())).all(db).await? {
            if members.contains(&row.hash) {
                shown.disclosure.statements.push(row.body);
            } else {
                shown.is_incomplete = true;
            }
        }
    }
    shown.disclosure.index = index.text;
    // These were several reads, with no transaction around them.
    Ok((super::revision(db).await? == Some(revision)).then_some(shown))
}

async fn owns(db: &impl ConnectionTrait, viewer: &Viewer, name: &SkillName) -> Result<bool> {
    let row = collection::Entity::find_by_id(Text(name.clone())).only(db).await?;
    Ok(row.zip(viewer.0.as_ref()).is_some_and(|(row, actor)| actor.names.is_empty() && actor.acts_for(&row.owner)))
}
