//! The second reviewer: a model or a program that reads each upload once it is stored.
//!
//! It can only hold a version. When it has no objection, what the scan alone would have published is published. Each
//! version that waits has a row, so a restart goes on with whatever is left.

mod endpoint;
mod program;

use std::time::Duration;

use registry_protocol::Severity;
use registry_protocol::api::VersionState;
use registry_scanner::SkillTree;
use sea_orm::{ActiveModelTrait, ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter, QueryOrder, QuerySelect, Set};

use self::endpoint::Endpoint;
use crate::db::tables::{account, second_review, version};
use crate::db::{Json, Only, Write, transact, transact_quietly};
use crate::error::{Error, ErrorKind, Result, StartError};
use crate::ops::audit;
use crate::ops::catalog::{self, reports};
use crate::ops::publish::release;
use crate::ops::publish::triage::AWAITS_SECOND_REVIEW;
use crate::registry::Registry;
use crate::settings::SecondReview;
use crate::text::one_line;
use crate::time::now;

/// For one request, or one run of the program.
const LONGEST_ANSWER: Duration = Duration::from_secs(300);
const LONGEST_PAUSE: i64 = 60_000;

/// Its objection, if it has one, or else why it gave no answer.
type Answer = Result<Option<String>, String>;

pub(crate) struct SecondReviewer {
    endpoint: Option<Endpoint>,
    program: Option<std::path::PathBuf>,
}

impl SecondReviewer {
    pub(crate) fn new(settings: &SecondReview) -> Result<Self, StartError> {
        Ok(Self { endpoint: Endpoint::new(settings)?, program: settings.program()? })
    }

    async fn ask(&self, registry: &Registry, version: &version::Model) -> Answer {
        if self.endpoint.is_none() && self.program.is_none() {
            return Err("the server no longer has one".to_owned());
        }
        let archive = catalog::archive::stored(registry, version).await.map_err(|error| error.to_string())?;
        let tree = registry
            .capacity
            .scans
            .run(move || SkillTree::reopen(&archive))
            .await
            .map_err(|error| error.to_string())?;
        if let Some(program) = &self.program
            && let Some(objection) = program::ask(program, &tree).await?
        {
            return Ok(Some(objection));
        }
        match &self.endpoint {
            Some(endpoint) => endpoint.ask(&tree).await,
            None => Ok(None),
        }
    }

    /// Asks about each version that is due, oldest first.
    pub(crate) async fn round(&self, registry: &Registry) -> Result<()> {
        let db = registry.db.read();
        let due = second_review::Entity::find().filter(second_review::Column::DueAt.lte(now()));
        for row in due.order_by_asc(second_review::Column::Id).limit(100).all(db).await? {
            let version = version::Entity::find_by_id(row.id).only(db).await?;
            let Some(version) = version.filter(is_undecided) else {
                transact_quietly(&registry.db, async |write| {
                    second_review::Entity::delete_by_id(row.id).exec(write).await
                })
                .await?;
                continue;
            };
            let answer = self.ask(registry, &version).await;
            if let Err(cause) = &answer {
                tracing::warn!("{}@{} waits for the second reviewer: {cause}", *version.skill, *version.version);
            }
            transact(&registry.db, async |write| record(registry, write, row, &version, answer).await).await?;
        }
        Ok(())
    }
}

fn is_undecided(version: &version::Model) -> bool {
    *version.state == VersionState::Held && version.review.is_none()
}

async fn record(
    registry: &Registry,
    write: &Write,
    row: second_review::Model,
    seen: &version::Model,
    answer: Answer,
) -> Result<()> {
    let (skill, mut version) = catalog::reread(write, seen).await?;
    if !is_undecided(&version) {
        return Ok(());
    }
    let label = format!("{}@{}", *version.skill, *version.version);
    let Ok(objection) = answer else {
        let (attempts, due_at) =
            (Set(row.attempts + 1), Set(now() + (500_i64 << row.attempts.min(10)).min(LONGEST_PAUSE)));
        second_review::ActiveModel { attempts, due_at, ..row.into() }.update(write).await?;
        // From now on people see it waiting, and may decide for themselves.
        return Ok(version::ActiveModel { in_queue: Set(true), ..version.into() }.update(write).await.map(drop)?);
    };
    second_review::Entity::delete_by_id(row.id).exec(write).await?;
    version.reasons.0.retain(|reason| reason != AWAITS_SECOND_REVIEW);
    if let Some(objection) = objection {
        let reason = format!("second reviewer: {}", one_line(&objection, 300));
        write.audit(audit::SERVER, "version.hold", &label, &reason);
        version.reasons.0.insert(0, reason);
        version.urgency = version.urgency.max(Severity::High as i64);
    } else if row.release_with.as_ref() == Some(&version.reasons) {
        // Whatever has changed while it waited is for a person to judge.
        let report = reports::of(write, &skill.name, &catalog::content(write, &version).await?).await?;
        let publisher = account::Entity::find_by_id(version.publisher.clone()).only(write).await?;
        let is_same = !registry.settings.hold.applies_to(report.worst())
            && !report.is_blocked()
            && version.scanned_with.0 == registry.policy.stamp()
            && version.uploaded_for.as_ref() == Some(&skill.owner)
            && publisher.is_some_and(|publisher| !publisher.disabled);
        let ready = version::Model { in_queue: !version.reasons.is_empty(), ..version.clone() };
        let changed = || Err(Error::conflict("its owner, its publisher or the rules changed while it waited"));
        match if is_same { release::approve(registry, write, skill, ready).await } else { changed() } {
            Err(error) if error.kind == ErrorKind::Conflict => {
                version.reasons.0.insert(0, one_line(&error.to_string(), 300))
            }
            outcome => {
                write.audit(audit::SERVER, "version.publish", &label, "the second reviewer has no objection");
                return outcome;
            }
        }
    }
    let reasons = Set(Json(version.reasons.0.clone()));
    let row = version::ActiveModel {
        in_queue: Set(true),
        reasons,
        urgency: Set(version.urgency),
        ..version.into_active_model()
    };
    Ok(row.update(write).await.map(drop)?)
}
