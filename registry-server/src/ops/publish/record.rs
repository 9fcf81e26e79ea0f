//! Carries out a plan. Every other writer waits meanwhile, so each row is written once, as it is to stay.

use registry_protocol::Version;
use registry_protocol::api::VersionState;
use sea_orm::{EntityTrait, IntoActiveModel};

use super::plan::Plan;
use super::triage::Triage;
use super::versioning::Target;
use super::{Examined, Upload, release};
use crate::db::tables::{content, second_review, version};
use crate::db::{Json, Text, Write};
use crate::error::Result;
use crate::ops::accounts::quota;
use crate::ops::catalog::new_version::{self, NewVersion};
use crate::ops::catalog::{ownership, summary, tags};
use crate::ops::memory::Recalled;
use crate::text::one_line;

impl Upload<'_> {
    pub(super) async fn record(&self, write: &Write, plan: &Plan, triage: &Triage, recalled: &Recalled) -> Result<()> {
        let (registry, actor, name) = (self.registry, &self.actor.handle, &self.skill.name);
        // A publish never makes a skill public.
        let known = match plan.skill.clone() {
            Some(skill) if self.query.private => Some(ownership::set_private(write, self.actor, skill, true).await?),
            known => known,
        };
        match &plan.target {
            Target::New(number) => {
                let (mut version, mut content) = self.rows(number, plan, triage);
                quota::charge(registry, write, &plan.owner, version.size).await?;
                if !triage.is_held {
                    let report = triage.report.clone();
                    release::sign(registry, write, &plan.owner, report, &mut version, &mut content).await?;
                }
                if known.is_none() {
                    let skill = summary::blank(name, &plan.owner, self.query.private);
                    summary::begin(write, skill, &version, &content).await?;
                }
                let id = new_version::insert(write, &version, content).await?;
                self.skill.traces.store(write, id, Some(&recalled.marks)).await?;
                if let Some(reasons) = triage.second_review.clone() {
                    let row = second_review::Model { id, release_with: reasons.map(Json), attempts: 0, due_at: 0 };
                    second_review::Entity::insert(row.into_active_model()).exec_without_returning(write).await?;
                }
                release::announce(registry, write, &version, &plan.versions).await?;

                let is_private = known.as_ref().map_or(self.query.private, |skill| skill.private);
                let tag = self.query.tag.as_ref().map(|tag| format!(", to be tagged {tag}")).unwrap_or_default();
                let detail = format!("{}, owned by {}{tag}", if is_private { "private" } else { "public" }, plan.owner);
                let action = if triage.is_held { "version.hold" } else { "version.publish" };
                write.audit(actor, action, format!("{name}@{number}"), detail);
            }
            Target::Existing(version) => {
                if let Some(tag) = &self.query.tag
                    && *version.state == VersionState::Published
                {
                    tags::point(write, name, tag, Some(&version.version)).await?;
                    write.audit(actor, "tag.move", name, format!("{tag}: {}", *version.version));
                }
            }
        }
        match known {
            Some(skill) => summary::refresh(write, skill).await,
            None => Ok(()),
        }
    }

    fn rows(&self, number: &Version, plan: &Plan, triage: &Triage) -> (version::Model, content::Model) {
        let Examined { name, checked, archive, integrity, contents, .. } = &self.skill;
        let new = NewVersion {
            name,
            number,
            integrity: *integrity,
            content_digest: checked.content_digest(),
            size: archive.len() as u64,
            publisher: &self.actor.handle,
            report: checked.report(),
            attribution: &self.attribution,
            category: self.query.category.clone().or_else(|| plan.skill.as_ref()?.category.clone()),
            contents: contents.clone(),
        };
        let (version, content) = new.into_rows(self.registry);
        let changelog = self.query.changelog.as_deref().map(|text| one_line(text, 2000));
        let version = version::Model {
            uploaded_for: Some(Text(plan.owner.clone())),
            wanted_tag: self.query.tag.clone().map(Text),
            changelog: changelog.filter(|text| !text.is_empty()),
            in_queue: triage.joins_queue(self.is_private(plan)),
            urgency: triage.severity as i64,
            reasons: Json(triage.reasons.clone()),
            ..version
        };
        (version, content)
    }
}
