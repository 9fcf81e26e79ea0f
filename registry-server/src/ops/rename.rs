//! Gives a skill a new name. A release is signed with its name, so its latest version is published again.

use registry_protocol::api::{Deprecation, PublishQuery, Published};
use registry_protocol::{Event, SkillName};
use registry_scanner::Scan;

use crate::db::transact;
use crate::error::{Error, Result};
use crate::ops::access::Viewer;
use crate::ops::catalog::{self, deprecations};
use crate::ops::publish::{self, Arrival};
use crate::ops::{log, upstreams};
use crate::registry::Registry;

pub(crate) async fn rename(
    registry: &Registry,
    viewer: &Viewer,
    old: &SkillName,
    new: &SkillName,
) -> Result<Published> {
    registry.mode.require_origin()?;
    let (db, actor) = (registry.db.read(), viewer.actor()?);
    let skill = viewer.skill(db, old).await?;
    deprecations::require_owner(actor, &skill)?;
    deprecations::check_not_renamed(db, old).await?;
    if upstreams::brings(db, old).await? {
        return Err(Error::conflict(format!("`{old}` comes from an upstream, whose changes would no longer arrive"))
            .hint("rename it at its source, or remove the upstream first"));
    }
    let latest = catalog::versions(db, old).await?.into_iter().find(|row| Some(&row.version) == skill.latest.as_ref());
    let latest = latest.ok_or_else(|| {
        Error::conflict(format!("`{old}` has no latest version to carry over")).hint("publish one under the new name")
    })?;

    let (archive, policy, name) =
        (registry.storage.get(&latest.integrity).await?, registry.policy.clone(), new.clone());
    let renamed = registry.capacity.scans.run(move || {
        let accepted = |scan: Scan| scan.accept().map_err(|report| Error::rejected(report.findings));
        let checked = accepted(Scan::archive(&archive, &policy))?;
        if checked.manifest().name.is_none() {
            return Ok(checked);
        }
        let not_alone = || {
            Error::invalid("its `name` can't be changed")
                .hint("publish a version with `name: NAME` on a line of its own")
        };
        accepted(checked.renamed(&name, &policy).ok_or_else(not_alone)?)
    });
    let renamed = renamed.await??;
    // A rename that broke off has left just this, and can be done again.
    let is_left_over = |versions: &[crate::db::tables::version::Model]| matches!(versions, [only] if *only.content_digest == renamed.content_digest() && only.version == latest.version);
    if let Some(other) = catalog::skill_named(db, new).await?
        && (old == new || other.owner != skill.owner || !is_left_over(&catalog::versions(db, new).await?))
    {
        return Err(Error::conflict(format!("the name `{new}` is taken"))
            .hint(format!("to point at it, run `registry deprecate {old} --use {new}`")));
    }
    deprecations::check_not_renamed(db, new).await?;

    let mut query = PublishQuery::default();
    (query.name, query.version) = (Some(new.clone()), Some(latest.version.to_string()));
    (query.owner, query.private, query.category) = (Some(skill.owner.0.clone()), skill.private, skill.category.clone());
    (query.import_source, query.import_revision) = match catalog::content(db, &latest).await?.attribution.0.import {
        Some(import) => (Some(import.source), import.revision),
        None => (None, None),
    };
    query.changelog = Some(format!("Renamed from {old}."));
    let published = publish::publish(registry, actor, &query, Arrival::Archive(renamed.pack().into())).await?;
    transact(&registry.db, async |write| {
        deprecations::require_owner(actor, &viewer.skill(write, old).await?)?;
        for name in [old, new] {
            deprecations::check_not_renamed(write, name).await?;
        }
        let mut notice = Deprecation::default();
        (notice.reason, notice.successor, notice.renamed) = ("it has been renamed".to_owned(), Some(new.clone()), true);
        write.audit(&actor.handle, "skill.rename", old, new);
        log::append(write, Event::Deprecation { name: old.clone(), notice: Some(notice.clone()) }).await?;
        deprecations::store(write, old, Some(notice), Some(latest.version.0.clone())).await
    })
    .await?;
    Ok(published)
}
