//! Finds the releases for many names and ranges, in a fixed number of queries.

use std::collections::{HashMap, HashSet};

use registry_protocol::api::{Resolution, ResolveRequest, Wanted};
use registry_protocol::{
    Envelope, LogState, LogView, Selector, SkillName, Tag, VerifiedRelease, Version, VersionFacts,
};
use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, Condition, ConnectionTrait, EntityTrait, QueryFilter, QuerySelect};
use tokio::sync::OwnedSemaphorePermit;

use crate::db::Json;
use crate::db::tables::{content, dist_tag, skill, version};
use crate::error::{Error, ErrorKind, Result};
use crate::ops::access::{Viewer, no_such_skill};
use crate::ops::log::proofs;
use crate::registry::Registry;

const MOST_WANTED: usize = 500;
/// In bytes of releases.
const LARGEST_USUAL: u64 = 2 << 20;
const MOST_REPEATED_BYTES: usize = 2 << 20;

/// The answer for each wanted skill, in order, and the log that they are all in.
pub(crate) struct Resolved {
    pub(crate) results: Vec<Result<Resolution>>,
    pub(crate) log: LogView,
    /// Keep it until the reply is made.
    pub(crate) room: OwnedSemaphorePermit,
}

/// For each skill, the versions that could answer, highest first. One that is asked for by its number is read alone.
async fn candidates(db: &impl ConnectionTrait, wanted: &[Wanted]) -> Result<HashMap<SkillName, Vec<version::Model>>> {
    let exact = wanted.iter().filter_map(|wanted| {
        let number = version::Column::Version.eq(wanted.selector.exact()?.to_string());
        Some(Condition::all().add(version::Column::Skill.eq(wanted.name.as_str())).add(number))
    });
    let (exact, mut rows) = (exact.fold(Condition::any(), Condition::add), Vec::new());
    if !exact.is_empty() {
        rows = version::Entity::find().filter(exact).all(db).await?;
    }
    // A refusal lists the other versions, so it needs them all too.
    let released: HashSet<_> =
        rows.iter().filter(|row| row.state.is_released()).map(|row| (&*row.skill, &*row.version)).collect();
    let is_found = |wanted: &Wanted| wanted.selector.exact().is_some_and(|it| released.contains(&(&wanted.name, it)));
    let open: HashSet<_> =
        wanted.iter().filter(|wanted| !is_found(wanted)).map(|wanted| wanted.name.as_str()).collect();
    if !open.is_empty() {
        rows.retain(|row| !open.contains(row.skill.as_str()));
        rows.extend(version::Entity::find().filter(version::Column::Skill.is_in(open)).all(db).await?);
    }
    rows.sort_by(|a, b| b.version.cmp(&a.version));
    let mut by_skill: HashMap<_, Vec<_>> = HashMap::new();
    for row in rows {
        by_skill.entry(row.skill.0.clone()).or_default().push(row);
    }
    Ok(by_skill)
}

/// A large release, asked for many times over, would make a small request cost a huge reply.
fn check_repeats<'a>(
    chosen: impl Iterator<Item = &'a version::Model>,
    releases: &HashMap<i64, Json<Envelope>>,
) -> Result<()> {
    let (mut seen, mut repeated) = (HashSet::new(), 0);
    for release in chosen.filter(|row| !seen.insert(row.id)).filter_map(|row| releases.get(&row.id)) {
        repeated += serde_json::to_vec(&release.0).map_err(Error::internal)?.len();
        if repeated > MOST_REPEATED_BYTES {
            return Err(Error::invalid("the request names the same release too often").hint("ask for each one once"));
        }
    }
    Ok(())
}

pub(crate) async fn resolve(registry: &Registry, viewer: &Viewer, request: &ResolveRequest) -> Result<Resolved> {
    let (db, wanted) = (registry.db.read(), &request.wanted);
    if wanted.len() > MOST_WANTED {
        return Err(Error::invalid(format!("ask for at most {MOST_WANTED} skills at a time")));
    }
    let turn = registry.capacity.resolves.take().await?;
    let names = || wanted.iter().map(|wanted| wanted.name.as_str());
    let skills =
        skill::Entity::find().filter(skill::Column::Name.is_in(names())).filter(viewer.readable()).all(db).await?;
    let tags = dist_tag::Entity::find().filter(dist_tag::Column::Skill.is_in(names())).all(db).await?;
    let versions = candidates(db, wanted).await?;
    let versions_of = |wanted: &Wanted| versions.get(&wanted.name).into_iter().flatten();

    let pick = |wanted: &Wanted| {
        let skill =
            skills.iter().find(|skill| *skill.name == wanted.name).ok_or_else(|| no_such_skill(&wanted.name))?;
        let tagged = match wanted.selector.tag() {
            Some(tag) if *tag == Tag::latest() => skill.latest.as_deref(),
            tag => tags.iter().find(|row| *row.skill == wanted.name && Some(&*row.tag) == tag).map(|row| &*row.version),
        };
        let visible: Vec<_> = versions_of(wanted).filter(|version| viewer.sees(skill, version)).collect();
        choose(wanted, tagged, &visible, request.published_before)
    };
    let chosen: Vec<Result<&version::Model>> = wanted.iter().map(pick).collect();

    let contents = content::Entity::find().select_only();
    let contents = contents.filter(content::Column::Id.is_in(chosen.iter().flatten().map(|row| row.id)));
    let size = contents.clone().expr(Expr::cust("coalesce(sum(octet_length(contents.release)), 0)"));
    let size = if wanted.len() > 1 { size.into_tuple::<i64>().all(db).await?.pop().unwrap_or(0) as u64 } else { 0 };
    // A large one waits for memory instead, and leaves its turn to the usual ones.
    let room = if size > LARGEST_USUAL {
        drop(turn);
        registry.capacity.reads.reserve(size * 3).await?
    } else {
        turn
    };
    let releases = contents.columns([content::Column::Id, content::Column::Release]);
    let releases: HashMap<i64, Json<Envelope>> = releases.into_tuple().all(db).await?.into_iter().collect();
    check_repeats(chosen.iter().flatten().copied(), &releases)?;
    // The head is read last, so that every chosen release is under it.
    let indexes: Vec<_> = chosen.iter().flatten().filter_map(|row| row.leaf_index).collect();
    let proofs::Shown { view: log, inclusions, .. } = proofs::view(registry, &request.log, &indexes).await?;

    let resolution = |(wanted, choice): (&Wanted, Result<&version::Model>)| {
        let row = choice?;
        Ok(Resolution {
            release: releases.get(&row.id).map(|release| release.0.clone()),
            inclusion: row.leaf_index.and_then(|index| inclusions.get(&index)).cloned(),
            state: Some(*row.state),
            withdrawal: row.withdrawal.as_deref().cloned(),
            passed_over: versions_of(wanted)
                .filter(|other| {
                    other.state.is_released() && *other.version > *row.version && wanted.selector.allows(&other.version)
                })
                .map(|other| (other.version.0.clone(), *other.state))
                .collect(),
            problem: None,
        })
    };
    Ok(Resolved { results: wanted.iter().zip(chosen).map(resolution).collect(), log, room })
}

/// One release and its leaf's index, if it has been signed and verifies as a client would have it.
pub(crate) async fn verified(
    registry: &Registry,
    viewer: &Viewer,
    name: &SkillName,
    number: &Version,
) -> Result<Option<(VerifiedRelease, u64)>> {
    let selector = Selector::from(number.clone());
    let wanted = vec![Wanted { name: name.clone(), selector: selector.clone() }];
    let request = ResolveRequest { wanted, published_before: None, log: Default::default() };
    let (key, mut reply) = (registry.key().await?, resolve(registry, viewer, &request).await?);
    let mut verify = || {
        let (Resolution { release, inclusion, .. }, mut log) = (reply.results.pop()?.ok()?, LogState::default());
        let head = log.advance(&key, &reply.log, false).ok()?;
        Some((log.admit(&head, release?, inclusion.as_ref(), name, &selector).ok()?, inclusion?.index))
    };
    Ok(verify())
}

/// The version that answers `wanted`, from `versions`, which are highest first.
fn choose<'a>(
    Wanted { name, selector }: &Wanted,
    tagged: Option<&Version>,
    versions: &[&'a version::Model],
    published_before: Option<i64>,
) -> Result<&'a version::Model> {
    let describe = |row: &'a version::Model| VersionFacts {
        version: &row.version,
        state: *row.state,
        published_at: row.published_at,
    };
    let best = selector.pick(tagged, published_before, versions.iter().copied(), describe);
    if let Some(row) = best.filter(|row| row.state.is_released()) {
        return Ok(row);
    }
    let none = |detail| Error::new(ErrorKind::NoVersion, detail);
    let released: Vec<_> =
        versions.iter().filter(|row| row.state.is_released()).take(8).map(|row| row.version.to_string()).collect();
    let unreleased = if released.is_empty() { versions.first().copied() } else { None };
    Err(match best.or(unreleased) {
        Some(row) => none(format!("{name}@{} is {}", *row.version, *row.state)).hint(format!(
            "it can be installed only if a reviewer approves it; `registry info {name}` shows any reason"
        )),
        None => none(format!("no version of `{name}` matches `{selector}`"))
            .hint(format!("ask for {name}@VERSION; it has {}", released.join(", "))),
    })
}
