//! Turns a stored version into a signed release.

use registry_protocol::api::VersionState;
use registry_protocol::{Event, Release, Review, Tag};
use sea_orm::{ActiveModelTrait, Set};

use super::{catalog, log, tags, waivers, webhooks, withdraw};
use crate::db::tables::{content, skill, version};
use crate::db::{Json, Text, Write};
use crate::error::Result;
use crate::identity;
use crate::registry::{Registry, now};

pub(super) async fn sign(
    registry: &Registry,
    write: &Write<'_>,
    skill: &skill::Model,
    version: version::Model,
    review: Option<Review>,
) -> Result<()> {
    withdraw::check_not_banned(&**write, *version.content_digest).await?;
    let versions = catalog::versions(&**write, &skill.name).await?;
    withdraw::check_not_revoked(&versions, *version.content_digest)?;
    let content = catalog::content(&**write, &version).await?;
    let report = waivers::applied_to(&**write, &skill.name, &content).await?;
    let (name, number) = (skill.name.0.clone(), version.version.0.clone());
    let signer = registry.duty.key_file()?.signer(&identity::current(&**write).await?.key)?;
    let release = Release {
        registry: signer.key().name().to_owned(),
        name: name.clone(),
        version: number.clone(),
        integrity: *version.integrity,
        content_digest: *version.content_digest,
        size: version.size as u64,
        owner: skill.owner.0.clone(),
        published_at: now(),
        overrides: registry.policy.overrides().clone(),
        waivers: registry.policy.waived_in(&report),
        report,
        review: review.clone(),
        attribution: content.attribution.0.clone(),
    };
    let envelope = release.sign(&signer);
    let event = Event::Release { name: name.clone(), version: number.clone(), statement: envelope.statement_hash() };
    let leaf_index = log::append(write, event).await?;
    content::ActiveModel { release: Set(Some(Json(envelope))), ..content.into() }.update(&**write).await?;
    let version = version::ActiveModel {
        state: Set(Text(VersionState::Published)),
        leaf_index: Set(Some(leaf_index)),
        published_at: Set(Some(release.published_at)),
        review: Set(review.map(Json)),
        ..version.into()
    };
    let version = version.update(&**write).await?;

    webhooks::announce(registry, write, &version).await?;
    if let Some(tag) = &version.wanted_tag {
        return tags::point(write, &name, tag, Some(&number)).await;
    }
    // After `latest` was moved back from a bad version, the fix that follows must reach users.
    if number.pre.is_empty() && catalog::highest_stable(&versions) <= Some(&number) {
        tags::point(write, &name, &Tag::latest(), None).await?;
    }
    Ok(())
}
