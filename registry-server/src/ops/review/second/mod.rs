//! The second reviewer: a model or a program that reads each upload once it is stored.
//!
//! It can only hold a version. When it has no objection, what the scan alone would have published is published. Each
//! version that waits has a row, so a restart goes on with whatever is left.

mod endpoint;
mod outcome;
mod program;

use std::time::Duration;

use registry_scanner::SkillTree;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait};

use self::endpoint::Endpoint;
use super::campaigns;
use crate::db::tables::{second_review, version};
use crate::db::{Only, Write, transact, transact_quietly};
use crate::error::{Result, StartError};
use crate::registry::Registry;
use crate::settings::SecondReview;
use crate::time::now;

/// For one request, or one run of the program.
const LONGEST_ANSWER: Duration = Duration::from_secs(300);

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

    async fn ask(&self, tree: &SkillTree) -> Answer {
        if let Some(program) = &self.program
            && let Some(objection) = program::ask(program, tree).await?
        {
            return Ok(Some(objection));
        }
        match &self.endpoint {
            Some(endpoint) => endpoint.ask(tree).await,
            None if self.program.is_none() => Err("the server no longer has one".to_owned()),
            None => Ok(None),
        }
    }

    /// Asks about each version that is due, oldest first. A skill's versions are released in their order.
    pub(crate) async fn round(&self, registry: &Registry) -> Result<()> {
        let db = registry.db.read();
        let due = second_review::Entity::find().filter(second_review::Column::DueAt.lte(now()));
        for row in due.order_by_asc(second_review::Column::Id).all(db).await? {
            let version = version::Entity::find_by_id(row.id).only(db).await?;
            let Some(version) = version.filter(outcome::is_undecided) else {
                transact_quietly(&registry.db, async |write| {
                    second_review::Entity::delete_by_id(row.id).exec(write).await
                })
                .await?;
                continue;
            };
            let siblings = version::Entity::find()
                .select_only()
                .column(version::Column::Id)
                .filter(version::Column::Skill.eq(version.skill.clone()));
            let earlier = second_review::Entity::find().filter(second_review::Column::Id.lt(row.id));
            if earlier.filter(second_review::Column::Id.in_subquery(siblings.into_query())).one(db).await?.is_some() {
                continue;
            }
            let answer = match campaigns::open(registry, &version).await {
                Ok((tree, traces)) => self.ask(&tree).await.map(|objection| (objection, traces)),
                Err(error) => Err(error.to_string()),
            };
            let record = async |write: &Write| match answer {
                Ok((objection, traces)) => outcome::answered(registry, write, row, &version, objection, &traces).await,
                Err(cause) => {
                    tracing::warn!("{}@{} waits for the second reviewer: {cause}", *version.skill, *version.version);
                    outcome::unanswered(registry, write, row, &version).await
                }
            };
            transact(&registry.db, record).await?;
        }
        Ok(())
    }
}
