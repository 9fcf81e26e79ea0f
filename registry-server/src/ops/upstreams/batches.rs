//! Records each run, and shows reviewers what it brought as one batch.

use std::collections::{BTreeMap, BTreeSet};

use registry_protocol::api::{Batch, BatchVersion, Scope, UpstreamRun, UpstreamSkill, VersionState};
use registry_protocol::{FileEntry, SkillName};
use sea_orm::{
    ActiveModelTrait, ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, QueryFilter, QueryOrder, QuerySelect,
    QueryTrait, Set,
};

use crate::db::tables::{batch, batch_version, skill, upstream, version};
use crate::db::{Json, Only, Text, Write, transact};
use crate::error::{Error, Result};
use crate::ops::access::{Actor, UPSTREAM_SYNC, Viewer};
use crate::ops::catalog;
use crate::ops::review::queue;
use crate::registry::Registry;
use crate::text::one_line;
use crate::time::now;

const NAMES_AT_ONCE: usize = 500;

pub(super) fn require_reviewer(actor: &Actor) -> Result<()> {
    if actor.is_admin() {
        return Ok(());
    }
    actor.require(Scope::Review)?;
    if actor.names.is_empty() { Ok(()) } else { Err(Error::forbidden("this token is limited to some skills")) }
}

/// Takes out the skills that are here, and that the actor may not read.
pub(super) async fn hide_private(registry: &Registry, actor: &Actor, run: &mut UpstreamRun) -> Result<()> {
    if actor.is_admin() {
        return Ok(());
    }
    let (names, mut readable) =
        (Vec::from_iter(run.skills.iter().filter_map(|skill| skill.name.clone())), BTreeSet::new());
    for names in names.chunks(NAMES_AT_ONCE) {
        let skills = skill::Entity::find()
            .select_only()
            .column(skill::Column::Name)
            .filter(Viewer(Some(actor.clone())).readable());
        let skills = skills.filter(skill::Column::Name.is_in(names.iter().map(SkillName::as_str)));
        readable.extend(
            skills.into_tuple::<Text<SkillName>>().all(registry.db.read()).await?.into_iter().map(|name| name.0),
        );
    }
    run.skills
        .retain(|skill| skill.version.is_none() || skill.name.as_ref().is_some_and(|name| readable.contains(name)));
    Ok(())
}

pub(super) fn held() -> sea_orm::Select<version::Entity> {
    version::Entity::find()
        .filter(version::Column::InQueue.eq(true))
        .filter(version::Column::State.eq(Text(VersionState::Held)))
}

/// Each of an upstream's batches that has held versions, and how many.
pub(super) async fn waiting(db: &impl ConnectionTrait, upstream: i64) -> Result<Vec<(i64, u64)>> {
    let held = held().select_only().column(version::Column::Id).into_query();
    let rows = batch_version::Entity::find()
        .select_only()
        .column(batch_version::Column::Batch)
        .column_as(batch_version::Column::Id.count(), "count");
    let rows =
        rows.filter(batch_version::Column::Upstream.eq(upstream)).filter(batch_version::Column::Id.in_subquery(held));
    let rows = rows.group_by(batch_version::Column::Batch).order_by_asc(batch_version::Column::Batch);
    Ok(rows.into_tuple::<(i64, i64)>().all(db).await?.into_iter().map(|(batch, count)| (batch, count as u64)).collect())
}

/// The run's held versions that are in no batch. A run that broke off has left some for the next.
async fn unbatched<'a>(write: &Write, run: &'a UpstreamRun) -> Result<Vec<(i64, &'a UpstreamSkill)>> {
    let batched = batch_version::Entity::find().select_only().column(batch_version::Column::Id).into_query();
    let rows = held()
        .filter(version::Column::Publisher.eq(UPSTREAM_SYNC))
        .filter(version::Column::Id.not_in_subquery(batched));
    let rows: BTreeMap<_, _> =
        rows.all(write).await?.into_iter().map(|row| ((row.skill.0, row.version.0), row.id)).collect();
    let ids =
        run.skills.iter().filter_map(|skill| Some((*rows.get(&(skill.name.clone()?, skill.version.clone()?))?, skill)));
    Ok(BTreeMap::from_iter(ids).into_iter().collect())
}

pub(super) async fn store(registry: &Registry, id: i64, mut run: UpstreamRun) -> Result<UpstreamRun> {
    let of_skills = run.skills.iter_mut().flat_map(|it| {
        it.remarks.iter_mut().chain(&mut it.revision).chain(&mut it.title).chain([&mut it.place, &mut it.change])
    });
    for text in of_skills.chain(&mut run.notes).chain(&mut run.error).chain(&mut run.commit) {
        *text = one_line(text, 1000);
    }
    (run.at, run.batch) = (now(), None);
    transact(&registry.db, async |write| {
        let row = super::find(write, id).await?;
        let was_gone = |skill: &UpstreamSkill| {
            row.last_run
                .iter()
                .flat_map(|last| &last.skills)
                .any(|old| old.name == skill.name && old.change == "deleted")
        };
        let news: Vec<_> =
            run.skills.iter().filter(|it| it.change == "moved" || (it.change == "deleted" && !was_gone(it))).collect();
        let versions = unbatched(write, &run).await?;
        for skill in &news {
            let name = skill.name.as_ref().map_or(skill.place.as_str(), SkillName::as_str);
            write.audit(
                UPSTREAM_SYNC,
                &format!("upstream.{}", skill.change),
                name,
                format!("{} at {}", skill.place, row.settings.source),
            );
        }
        if run.rewritten {
            write.audit(
                UPSTREAM_SYNC,
                "upstream.rewritten",
                &row.settings.source,
                run.commit.as_deref().unwrap_or_default(),
            );
        }
        if run.rewritten || !news.is_empty() || !versions.is_empty() {
            let newest =
                batch::Entity::find().select_only().column(batch::Column::Id).order_by_desc(batch::Column::Id).limit(1);
            let number = newest.into_tuple::<i64>().all(write).await?.pop().unwrap_or(0) + 1;
            for versions in versions.chunks(NAMES_AT_ONCE) {
                let rows = versions.iter().map(|(version, skill)| {
                    let may_release = !run.rewritten && skill.change == "changed";
                    batch_version::Model { id: *version, batch: number, upstream: id, may_release }.into_active_model()
                });
                batch_version::Entity::insert_many(rows).exec_without_returning(write).await?;
            }
            run.batch = Some(number);
            let mut brief = run.clone();
            brief.skills.retain(|skill| skill.change != "unchanged");
            write.audit(
                UPSTREAM_SYNC,
                "upstream.sync",
                &row.settings.source,
                format!("batch {number}: {}", run.tally()),
            );
            batch::Entity::insert(batch::Model { id: number, upstream: id, run: Json(brief) }.into_active_model())
                .exec_without_returning(write)
                .await?;
        }
        upstream::ActiveModel { last_run: Set(Some(Json(run.clone()))), ran_at: Set(run.at), ..row.into() }
            .update(write)
            .await?;
        Ok::<_, Error>(())
    })
    .await?;
    Ok(run)
}

/// For a run that an administrator made on their own machine.
pub(crate) async fn record(registry: &Registry, actor: &Actor, id: i64, run: UpstreamRun) -> Result<UpstreamRun> {
    registry.mode.require_origin()?;
    actor.require(Scope::Admin)?;
    store(registry, id, run).await
}

fn differences(old: &[FileEntry], new: &[FileEntry]) -> Vec<String> {
    let [old, new] = [old, new].map(|files| BTreeMap::from_iter(files.iter().map(|file| (&file.path, file))));
    let sign = |path| match (old.get(path), new.get(path)) {
        (before, after) if before == after => None,
        (None, _) => Some('+'),
        (_, None) => Some('-'),
        _ => Some('~'),
    };
    BTreeSet::from_iter(old.keys().chain(new.keys()))
        .into_iter()
        .filter_map(|path| Some(format!("{} {path}", sign(path)?)))
        .collect()
}

pub(crate) async fn show(registry: &Registry, viewer: &Viewer, number: i64) -> Result<Batch> {
    registry.mode.require_origin()?;
    let (db, actor) = (registry.db.read(), viewer.actor()?);
    require_reviewer(actor)?;
    let missing = || {
        Error::not_found(format!("there is no batch {number}")).hint("`registry upstream list` shows those that wait")
    };
    let row = batch::Entity::find_by_id(number).only(db).await?.ok_or_else(missing)?;
    let settings = upstream::Entity::find_by_id(row.upstream).only(db).await?.ok_or_else(missing)?.settings.0;
    let mut batch = Batch { source: settings.source, run: row.run.0, versions: Vec::new() };
    hide_private(registry, actor, &mut batch.run).await?;

    let ids = batch_version::Entity::find()
        .select_only()
        .column(batch_version::Column::Id)
        .filter(batch_version::Column::Batch.eq(number));
    let rows = held().filter(version::Column::Id.in_subquery(ids.into_query())).order_by_desc(version::Column::Urgency);
    for row in rows.order_by_asc(version::Column::Id).all(db).await? {
        let case = queue::case(registry, viewer, &row.skill, &row.version).await?;
        let mut old = Vec::new();
        if let Some(baseline) =
            catalog::versions(db, &row.skill).await?.iter().find(|it| Some(&*it.version) == case.baseline.as_ref())
        {
            old = catalog::content(db, baseline).await?.files.0;
        }
        batch.versions.push(BatchVersion { case, files: differences(&old, &catalog::content(db, &row).await?.files) });
    }
    if settings.private && batch.versions.is_empty() && !actor.is_admin() {
        return Err(missing());
    }
    Ok(batch)
}
