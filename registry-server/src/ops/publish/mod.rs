//! The one way in: scan, store, then record.

mod imports;
mod plan;
mod record;
pub(super) mod release;
pub(crate) mod tickets;
pub(super) mod triage;
mod versioning;

use bytes::Bytes;
use registry_protocol::api::{PublishQuery, Published, Scope};
use registry_protocol::{Attribution, AuthorSignature, Integrity, SkillName};
use registry_scanner::{CheckedSkill, Naming, Policy, Scan};

use self::versioning::Target;
use crate::db::{self, transact_together};
use crate::error::{Error, Result};
use crate::ops::access::{Actor, Viewer};
use crate::ops::accounts::quota;
use crate::ops::catalog::new_version::Contents;
use crate::ops::catalog::{self, dependencies};
use crate::ops::memory::traces::Traces;
use crate::registry::Registry;
use crate::storage::Object;

/// A skill as it arrives.
pub(crate) enum Arrival {
    /// A zip or a tar.gz.
    Archive(Bytes),
    /// Paths and their bytes.
    Files(Vec<(String, Vec<u8>)>),
}

/// All that follows from the files alone, so that none of it is worked out under the write lock.
struct Examined {
    name: SkillName,
    checked: CheckedSkill,
    archive: Bytes,
    integrity: Integrity,
    contents: Contents,
    traces: Traces,
    /// What will not work once it is installed.
    cautions: Vec<String>,
}

/// A skill that passed the scan, and what its sender asked for.
struct Upload<'a> {
    registry: &'a Registry,
    actor: &'a Actor,
    query: &'a PublishQuery,
    attribution: Attribution,
    skill: Examined,
}

fn examine(arrival: Arrival, name: Option<SkillName>, policy: &Policy) -> Result<Examined> {
    let scan = match arrival {
        Arrival::Archive(bytes) => Scan::archive(&bytes, policy),
        Arrival::Files(files) => Scan::files(files, policy),
    };
    let checked = scan.accept().map_err(|report| Error::rejected(report.findings))?;
    let name = name.or_else(|| checked.name()).ok_or_else(|| {
        Error::invalid("the skill has no name")
            .hint("put `name` in SKILL.md, or publish with --name")
            .on_a_page("fill in Name, or put `name` in SKILL.md")
    })?;
    let archive = Bytes::from(checked.pack());
    let contents = Contents::of(&name, checked.manifest(), checked.tree(), checked.files().to_vec(), &archive);
    if contents.digests.is_none() {
        return Err(Error::internal(format!("the archive that was just packed for `{name}` can't be read")));
    }
    let traces = Traces::of(checked.tree(), checked.manifest(), checked.report());
    Ok(Examined {
        integrity: Integrity::of(&archive),
        cautions: checked.tree().cautions(),
        name,
        checked,
        archive,
        contents,
        traces,
    })
}

/// For a title that a name can't spell.
async fn settle_name(registry: &Registry, actor: &Actor, naming: Naming) -> Result<SkillName> {
    let mut own = Vec::new();
    for name in naming.earlier.iter().chain([&naming.name]) {
        let skill = catalog::skill_named(registry.db.read(), name).await?;
        own.extend(skill.filter(|skill| actor.require_publisher(name, &skill.owner).is_ok()));
    }
    let title_of = |name: &SkillName| Some(own.iter().find(|skill| *skill.name == *name)?.display_name.clone());
    naming
        .settle(title_of)
        .map_err(|cause| Error::conflict(cause).hint("choose its name with --name").on_a_page("fill in Name"))
}

fn attribution(actor: &Actor, query: &PublishQuery) -> Result<Attribution> {
    let mut attribution = Attribution::default();
    attribution.provenance = actor.provenance.clone();
    attribution.import = imports::stated_in(query)?;
    attribution.author = match (query.author_key.clone(), query.author_signature.clone()) {
        (Some(key), Some(signature)) => Some(AuthorSignature { key, signature }),
        (None, None) => None,
        _ => return Err(Error::invalid("`authorKey` and `authorSignature` go together")),
    };
    Ok(attribution)
}

pub(crate) async fn publish(
    registry: &Registry,
    actor: &Actor,
    query: &PublishQuery,
    arrival: Arrival,
) -> Result<Published> {
    registry.mode.require_origin()?;
    actor.require(Scope::Publish)?;
    let (policy, name) = (registry.policy.clone(), query.name.clone());
    let mut skill = registry.capacity.scans.run(move || examine(arrival, name, &policy)).await??;
    if let Some(naming) = skill.checked.naming().filter(|naming| query.name.is_none() && naming.is_lossy()) {
        let (name, archive) = (settle_name(registry, actor, naming).await?, skill.archive.clone());
        if name != skill.name {
            let policy = registry.policy.clone();
            skill =
                registry.capacity.scans.run(move || examine(Arrival::Archive(archive), Some(name), &policy)).await??;
        }
    }
    skill
        .cautions
        .extend(dependencies::unmet(registry.db.read(), &Viewer(Some(actor.clone())), skill.checked.report()).await?);
    let upload = Upload { registry, actor, query, attribution: attribution(actor, query)?, skill };
    let (object, archive) = (Object::Archive(upload.skill.integrity.hash()), &upload.skill.archive);

    // Planned now, to refuse before anything is stored, and again under the write lock if anything has changed.
    let (snapshot, before) = registry.db.snapshot().await?;
    let mut plan = upload.plan(&snapshot).await?;
    let is_new = matches!(plan.target, Target::New(_));
    if is_new {
        quota::check(registry, &snapshot, &plan.owner, archive.len() as i64).await?;
    }
    // It is only advice, so it is not worked out again under the lock.
    let recalled = upload.recall(&snapshot, &plan).await?;
    if query.dry_run || !(is_new || query.tag.is_some() || query.private) {
        return Ok(upload.reply(&plan, upload.triage(&snapshot, &plan, &recalled).await?));
    }
    drop(snapshot);
    if is_new {
        registry.storage.put(object, archive.clone()).await?;
    }

    transact_together(&registry.db, async |write| {
        let clock = db::clock(write).await?;
        if is_new && clock.may_have_swept_since(&before) {
            registry.storage.put(object, archive.clone()).await?;
        }
        if clock.generation != before.generation {
            let earlier = std::mem::replace(&mut plan, upload.plan(write).await?);
            // The archive was not stored, so a version that arrived meanwhile must not make this one new.
            if !is_new {
                plan.target = earlier.target;
            }
        }
        let triage = upload.triage(write, &plan, &recalled).await?;
        upload.record(write, &plan, &triage, &recalled).await?;
        Ok(upload.reply(&plan, triage))
    })
    .await
}
