//! Which skills need which.

use registry_protocol::api::Chosen;
use registry_protocol::{Report, SkillName};
use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait};

use crate::db::tables::{content, label, skill, version};
use crate::db::{Json, Text};
use crate::error::Result;
use crate::ops::access::{Viewer, matching};
use crate::registry::Registry;

/// The kind of label that a skill has for each skill that its leading version needs.
pub(super) const NEEDS: &str = "needs";
const MOST_SHOWN: u64 = 200;

fn readable_names(viewer: &Viewer) -> sea_orm::Select<skill::Entity> {
    skill::Entity::find()
        .select_only()
        .column(skill::Column::Name)
        .filter(skill::Column::Listed.eq(true))
        .filter(viewer.readable())
}

pub(crate) async fn dependants(registry: &Registry, viewer: &Viewer, name: &SkillName) -> Result<Vec<String>> {
    let labels = label::Entity::find().select_only().column(label::Column::Skill).filter(label::Column::Kind.eq(NEEDS));
    let skills = readable_names(viewer)
        .filter(skill::Column::Name.in_subquery(labels.filter(label::Column::Value.eq(name.as_str())).into_query()));
    Ok(skills.order_by_asc(skill::Column::Name).limit(MOST_SHOWN).into_tuple().all(registry.db.read()).await?)
}

/// Why each needed skill that the viewer can't install is so.
pub(crate) async fn unmet(db: &impl ConnectionTrait, viewer: &Viewer, report: &Report) -> Result<Vec<String>> {
    let mut unmet = Vec::new();
    for (name, range) in report.needed_skills() {
        let is_readable = !readable_names(viewer)
            .filter(skill::Column::Name.eq(name.as_str()))
            .into_tuple::<String>()
            .all(db)
            .await?
            .is_empty();
        let fits = |row: &version::Model| {
            *row.state == registry_protocol::api::VersionState::Published && range.allows(&row.version)
        };
        if !is_readable || !super::versions(db, &name).await?.iter().any(fits) {
            unmet.push(format!("it needs {name}@{range}, and no such version is published here"));
        }
    }
    Ok(unmet)
}

/// Adds every skill that the chosen releases need, however far down, as far as the viewer may read it.
pub(in crate::ops) async fn add_closure(
    db: &impl ConnectionTrait,
    viewer: &Viewer,
    chosen: &mut Vec<Chosen>,
    most: usize,
) -> Result<()> {
    let mut next = 0;
    while let Some(one) = chosen.get(next).filter(|_| chosen.len() <= most) {
        let releases = version::Entity::find()
            .select_only()
            .column(version::Column::Id)
            .filter(version::Column::LeafIndex.is_not_null());
        let releases = releases.filter(
            version::Column::Skill.in_subquery(readable_names(viewer).filter(matching([&one.name])).into_query()),
        );
        let numbers = Some(one.versions.iter().map(ToString::to_string)).filter(|numbers| numbers.len() > 0);
        let releases =
            releases.apply_if(numbers, |releases, numbers| releases.filter(version::Column::Version.is_in(numbers)));
        let reports = content::Entity::find()
            .select_only()
            .column(content::Column::Report)
            .filter(content::Column::Id.in_subquery(releases.into_query()));
        let reports =
            reports.filter(content::Column::Report.contains("\"skill:")).into_tuple::<Json<Report>>().all(db).await?;
        let mut needed: Vec<_> =
            reports.iter().flat_map(|report| report.needed_skills()).map(|(name, _)| name).collect();
        needed.retain(|name| chosen.iter().all(|one| !one.name.matches(name)));
        for Text(name) in readable_names(viewer)
            .filter(skill::Column::Name.is_in(needed.iter().map(SkillName::as_str)))
            .into_tuple::<Text<SkillName>>()
            .all(db)
            .await?
        {
            chosen.push(Chosen { name: name.as_str().parse()?, versions: Vec::new(), since: 0 });
        }
        next += 1;
    }
    Ok(())
}
