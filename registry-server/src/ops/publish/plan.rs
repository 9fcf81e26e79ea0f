//! Decides what becomes of an upload, and says so. Nothing here writes.

use registry_protocol::api::{Published, VersionState};
use registry_protocol::{Handle, RegistryKey, complete_version};
use sea_orm::ConnectionTrait;

use super::triage::{self, Triage};
use super::versioning::{Target, choose_version};
use super::{Examined, Upload, imports};
use crate::db::tables::{skill, version};
use crate::error::{Error, Result};
use crate::ops::catalog::{self, ownership, reports, withdraw};
use crate::ops::memory::{self, Recalled, Subject, bans};
use crate::time::now;

pub(super) struct Plan {
    /// None if the name is new.
    pub(super) skill: Option<skill::Model>,
    pub(super) versions: Vec<version::Model>,
    pub(super) owner: Handle,
    pub(super) target: Target,
    /// The author's key on the version, whether that is new or not.
    signer: Option<RegistryKey>,
}

impl Upload<'_> {
    pub(super) async fn plan(&self, db: &impl ConnectionTrait) -> Result<Plan> {
        let Examined { name, checked, .. } = &self.skill;
        let skill = catalog::skill_named(db, name).await?;
        let (owner, versions) = match &skill {
            Some(skill) => {
                self.actor.require_publisher(name, &skill.owner)?;
                catalog::deprecations::check_not_renamed(db, name).await?;
                if self.query.owner.as_ref().is_some_and(|owner| *owner != *skill.owner) {
                    return Err(Error::conflict(format!("`{name}` already belongs to {}", *skill.owner))
                        .hint("transfer it with `registry owner transfer`")
                        .on_a_page("leave Owner as it was; a skill is transferred on its own page"));
                }
                if self.query.private && !skill.private {
                    ownership::require_owner(self.actor, skill).map_err(|error| {
                        error
                            .hint("publish without --private, or ask an owner to run `registry owner private`")
                            .on_a_page("leave the box unticked, or ask an owner to make it private")
                    })?;
                }
                (skill.owner.0.clone(), catalog::versions(db, name).await?)
            }
            None => (ownership::owner_for_new(db, self.actor, name, self.query.owner.as_ref()).await?, Vec::new()),
        };
        let digest = checked.content_digest();
        withdraw::check_not_banned(db, digest).await?;
        let asked = self.query.version.as_deref();
        let stated = checked.manifest().version.as_deref();
        let target = if let Some(import) = &self.attribution.import {
            imports::check_replaces_nothing(db, import, &versions).await?;
            imports::choose_version(&versions, digest, asked.or(stated))?
        } else {
            let explicit = asked.map(complete_version).transpose()?;
            let stated = if explicit.is_none() { stated } else { None };
            let stated = stated.map(complete_version).transpose().map_err(|error| {
                Error::invalid(error)
                    .hint("correct `version` in SKILL.md, or publish with --version")
                    .on_a_page("fill in Version, or correct `version` in SKILL.md")
            })?;
            choose_version(&versions, digest, explicit, stated)?
        };
        if matches!(target, Target::New(_)) {
            bans::check(db, &self.skill.traces.hosts).await?;
        }
        let signer = match (&target, &self.attribution.author) {
            (Target::Existing(row), _) => catalog::content(db, row).await?.attribution.signer().cloned(),
            (Target::New(number), Some(author)) if !author.is_for(name, number, digest) => {
                return Err(Error::invalid(format!(
                    "the author's signature is not for {name}@{number} with the content {digest}"
                )));
            }
            (Target::New(_), _) => self.attribution.signer().cloned(),
        };
        Ok(Plan { skill, versions, owner, target, signer })
    }

    pub(super) fn is_private(&self, plan: &Plan) -> bool {
        self.query.private || plan.skill.as_ref().is_some_and(|skill| skill.private)
    }

    pub(super) async fn recall(&self, db: &impl ConnectionTrait, plan: &Plan) -> Result<Recalled> {
        if let Target::Existing(_) = plan.target {
            return Ok(Recalled::default());
        }
        let subject = Subject {
            name: &self.skill.name,
            owner: &plan.owner,
            publisher: &self.actor.handle,
            traces: &self.skill.traces,
            baseline: triage::baseline(&plan.versions, i64::MAX),
            is_first: plan.versions.is_empty(),
            id: i64::MAX,
            created_at: now(),
        };
        memory::recall(db, &subject).await
    }

    pub(super) async fn triage(&self, db: &impl ConnectionTrait, plan: &Plan, recalled: &Recalled) -> Result<Triage> {
        let Examined { name, checked, .. } = &self.skill;
        let report = reports::with_waivers(db, (name, Some(&plan.owner)), checked.report(), checked.files()).await?;
        let mut triage = triage::of_upload(self, db, plan, report, recalled).await?;
        if let Some(import) = &self.attribution.import {
            triage.is_held = true;
            let stated = self.query.version.as_deref().or(checked.manifest().version.as_deref());
            if let (Some(Ok(stated)), Target::New(number)) = (stated.map(complete_version), &plan.target)
                && stated != *number
            {
                triage.reasons.push(format!("its source has changed the files of {stated}"));
            }
            triage.reasons.push(format!("imported from {}", import.site()));
        }
        if self.query.for_review {
            triage.is_held = true;
            triage.reasons.push("submitted for review".to_owned());
        }
        if self.registry.settings.second_review.is_on() {
            triage.await_second_review();
        }
        Ok(triage)
    }

    pub(super) fn reply(&self, Plan { skill, target, signer, .. }: &Plan, triage: Triage) -> Published {
        let Examined { name, checked, integrity, .. } = &self.skill;
        let (version, state, integrity) = match target {
            Target::Existing(row) => (&*row.version, *row.state, *row.integrity),
            Target::New(number) => {
                (number, if triage.is_held { VersionState::Held } else { VersionState::Published }, *integrity)
            }
        };
        let obstacle = checked.tree().skills_cli_obstacle();
        Published {
            name: name.clone(),
            version: version.clone(),
            state,
            private: self.query.private || skill.as_ref().is_some_and(|skill| skill.private),
            unchanged: matches!(target, Target::Existing(_)),
            integrity,
            content_digest: checked.content_digest(),
            signer: signer.clone(),
            findings: triage.report.findings,
            warnings: obstacle
                .map(|cause| format!("`npx skills add` will skip it: {cause}"))
                .into_iter()
                .chain(self.skill.cautions.clone())
                .collect(),
            reasons: match target {
                Target::Existing(row) if row.in_queue => row.reasons.0.clone(),
                Target::Existing(_) => Vec::new(),
                Target::New(_) => triage.reasons,
            },
        }
    }
}
