//! Turns a version into a signed release.

use registry_protocol::api::VersionState;
use registry_protocol::{Event, Handle, Release, Report, Tag};
use sea_orm::{ActiveModelTrait, IntoActiveModel};

use crate::db::tables::{content, skill, version};
use crate::db::{Json, Text, Write};
use crate::error::Result;
use crate::ops::catalog::{self, reports, summary, tags, withdraw};
use crate::ops::log::Place;
use crate::ops::memory::bans;
use crate::ops::webhooks;
use crate::registry::Registry;
use crate::time::now;

/// Signs it with `report`, which has the waivers applied, and logs it. The caller stores the two rows.
pub(super) async fn sign(
    registry: &Registry,
    write: &Write,
    owner: &Handle,
    report: Report,
    version: &mut version::Model,
    content: &mut content::Model,
) -> Result<()> {
    let (name, number, place) = (version.skill.0.clone(), version.version.0.clone(), Place::next(write).await?);
    let signer = registry.mode.key_file()?.signer(&place.key)?;
    let release = Release {
        registry: signer.key().name().to_owned(),
        name: name.clone(),
        version: number.clone(),
        integrity: *version.integrity,
        content_digest: *version.content_digest,
        size: version.size as u64,
        owner: owner.clone(),
        published_at: now(),
        overrides: registry.policy.overrides().clone(),
        waivers: registry.policy.waived_in(&report),
        report,
        review: version.review.as_deref().cloned(),
        attribution: content.attribution.0.clone(),
    };
    let envelope = release.sign(&signer);
    let event = Event::Release { name, version: number, statement: envelope.statement_hash() };
    version.leaf_index = Some(place.fill(write, event).await?);
    (version.state, version.published_at) = (Text(VersionState::Published), Some(release.published_at));
    content.release = Some(Json(envelope));
    Ok(())
}

/// Sends the webhook for a version that was just stored, and if it is published, moves its tag. `others` are the
/// skill's versions from before.
pub(super) async fn announce(
    registry: &Registry,
    write: &Write,
    version: &version::Model,
    others: &[version::Model],
) -> Result<()> {
    webhooks::announce(registry, write, version).await?;
    let (name, number) = (&*version.skill, &*version.version);
    match &version.wanted_tag {
        _ if *version.state != VersionState::Published => Ok(()),
        Some(tag) => tags::point(write, name, tag, Some(number)).await,
        // After `latest` was moved back from a bad version, the fix that follows must reach users.
        None if !others.is_empty() && number.pre.is_empty() && catalog::highest_stable(others) <= Some(number) => {
            tags::point(write, name, &Tag::latest(), None).await
        }
        None => Ok(()),
    }
}

/// Publishes a version that was held, with the review that it has been given.
pub(in crate::ops) async fn approve(
    registry: &Registry,
    write: &Write,
    skill: skill::Model,
    mut version: version::Model,
) -> Result<()> {
    withdraw::check_not_banned(write, *version.content_digest).await?;
    bans::check_stored(write, version.id).await?;
    let others = catalog::versions(write, &skill.name).await?;
    withdraw::check_not_revoked(&others, *version.content_digest)?;
    let mut content = catalog::content(write, &version).await?;
    let report = reports::of(write, &skill.name, &content).await?;
    sign(registry, write, &skill.owner, report, &mut version, &mut content).await?;
    content.into_active_model().reset_all().update(write).await?;
    let version = version.into_active_model().reset_all().update(write).await?;
    announce(registry, write, &version, &others).await?;
    summary::refresh(write, skill).await
}
