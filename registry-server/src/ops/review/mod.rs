//! Reviewers' decisions, and authors' requests for a second look.

pub(crate) mod campaigns;
pub(crate) mod history;
pub(crate) mod queue;
pub(crate) mod rescan;
pub(crate) mod second;
pub(crate) mod waivers;

use registry_protocol::api::{Decision, Scope, Verdict, VersionState};
use registry_protocol::{Review, SkillName, Version};
use sea_orm::{ActiveModelTrait, NotSet, Set};

use crate::db::tables::version;
use crate::db::{Json, Text, transact};
use crate::error::{Error, Result};
use crate::ops::access::{Actor, Viewer};
use crate::ops::assign::approvals;
use crate::ops::catalog::{self, reports};
use crate::ops::publish::release;
use crate::ops::{audit, input};
use crate::registry::Registry;
use crate::time::now;

pub(super) fn check_not_own(registry: &Registry, actor: &Actor, version: &version::Model) -> Result<()> {
    if registry.settings.no_self_review && *version.publisher == actor.handle {
        return Err(
            Error::forbidden("this registry doesn't let you accept your own upload").hint("ask another reviewer")
        );
    }
    Ok(())
}

fn check_is_open(version: &version::Model, verdict: Verdict) -> Result<()> {
    let label = format!("{}@{}", *version.skill, *version.version);
    let is_published = version.state.is_released();
    if !version.in_queue {
        let decided = version
            .review
            .as_ref()
            .map(|review| format!("; {} decided: {}", review.reviewer, review.reason))
            .unwrap_or_default();
        Err(Error::conflict(format!("{label} is {} and waits for no decision{decided}", *version.state)))
    } else if is_published != (verdict == Verdict::Acknowledge) {
        Err(Error::conflict(format!("{label} is {}", *version.state)).hint(if is_published {
            "acknowledge it, or withdraw it for good with `registry revoke`"
        } else {
            "approve or reject it"
        }))
    } else {
        Ok(())
    }
}

pub(crate) async fn decide(
    registry: &Registry,
    viewer: &Viewer,
    name: &SkillName,
    number: &Version,
    decision: &Decision,
) -> Result<()> {
    registry.mode.require_origin()?;
    let (actor, verdict) = (viewer.actor()?, decision.verdict);
    actor.require_on(Scope::Review, name)?;
    let review = Review {
        reviewer: actor.handle.clone(),
        reason: input::required("reason", &decision.reason)?,
        decided_at: now(),
    };
    let (_, seen) = history::find(registry, viewer, name, number).await?;
    // What is signed must be today's scan, and one that the reviewer has seen.
    if verdict == Verdict::Approve && seen.in_queue && rescan::refresh(registry, &seen).await? {
        return Err(Error::conflict("the rules have changed, and it has new findings").hint("look at it again"));
    }

    // Read again under the write lock, so that of two reviewers at once, the second is told of the first.
    transact(&registry.db, async |write| {
        let (skill, version) = catalog::reread(write, &seen).await?;
        audit::check_unchanged(write, actor, format!("{name}@{number}"), &["version."]).await?;
        audit::check_unchanged(write, actor, name, &["waiver."]).await?;
        check_is_open(&version, verdict)?;
        if verdict != Verdict::Reject {
            check_not_own(registry, actor, &version)?;
        }
        if verdict == Verdict::Approve && version.uploaded_for.as_ref() != Some(&skill.owner) {
            return Err(Error::conflict(format!(
                "it was uploaded before `{name}` was transferred to {}",
                *skill.owner
            ))
            .hint(format!(
                "reject it, or wait until its new owner asks for it with `registry review appeal {name}@{number}`"
            ))
            .on_a_page("reject it, or wait until its new owner asks for a second look"));
        }
        if verdict == Verdict::Approve && catalog::content(write, &version).await?.report.is_blocked() {
            return Err(Error::conflict("today's rules reject it, so no client would install it").hint("reject it"));
        }
        write.audit(&actor.handle, &format!("version.{verdict}"), format!("{name}@{number}"), &review.reason);
        if verdict == Verdict::Reject {
            reports::end_waivers_of(write, actor, &version).await?;
        } else {
            waivers::forget_ended(write, &version).await?;
        }
        let state = if verdict == Verdict::Reject { Text(VersionState::Rejected) } else { version.state.clone() };
        let decided = version::ActiveModel {
            state: Set(state),
            in_queue: Set(false),
            review: Set(Some(Json(review.clone()))),
            ..version.into()
        };
        let version = decided.update(write).await?;
        if verdict == Verdict::Approve {
            release::approve(registry, write, skill, version.clone()).await?;
            approvals::record(write, &version, review).await?;
        }
        Ok(())
    })
    .await
}

/// Puts a rejected version back in the queue, or adds the author's words to a held one. This is also how a new owner
/// accepts a version that was uploaded before a transfer.
pub(crate) async fn appeal(
    registry: &Registry,
    viewer: &Viewer,
    name: &SkillName,
    number: &Version,
    message: &str,
) -> Result<()> {
    registry.mode.require_origin()?;
    let actor = viewer.actor()?;
    transact(&registry.db, async |write| {
        let skill = viewer.skill(write, name).await?;
        let version = catalog::version_of(write, viewer, &skill, number).await?;
        actor.require_publisher(name, &skill.owner)?;
        if version.state.is_released() {
            return Err(Error::conflict(format!("{name}@{number} is {} already", *version.state)));
        }
        let message = input::required("message", message)?;
        write.audit(&actor.handle, "version.appeal", format!("{name}@{number}"), &message);
        // An administrator may appeal for anybody, but can't accept a version in an owner's name.
        let uploaded_for = if actor.acts_for(&skill.owner) { Set(Some(skill.owner)) } else { NotSet };
        let appeal = Set(Some(message));
        version::ActiveModel { in_queue: Set(true), appeal, uploaded_for, ..version.into() }.update(write).await?;
        Ok(())
    })
    .await
}
