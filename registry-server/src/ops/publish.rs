//! The one way in: scan, store, then record.

use actix_web::web::Bytes;
use registry_protocol::api::{PublishQuery, Published, Scope, VersionState};
use registry_protocol::{
    Attribution, AuthorSignature, Handle, Integrity, RegistryKey, SkillName, Version, complete_version,
};
use registry_scanner::{CheckedSkill, Scan};
use sea_orm::{ActiveModelTrait, ConnectionTrait, EntityTrait, IntoActiveModel, Set};

use super::access::Actor;
use super::numbering::{Target, choose_version};
use super::triage::{self, Triage};
use super::{audit, catalog, imports, listing, ownership, quota, release, tags, waivers, webhooks, withdraw, words};
use crate::db::tables::{content, skill, version};
use crate::db::{self, Json, Text, Write};
use crate::error::{Error, Result};
use crate::foreign::Digests;
use crate::registry::Registry;
use crate::storage::Object;

/// A skill as it arrives.
pub(crate) enum Arrival {
    /// A zip or a tar.gz.
    Archive(Bytes),
    /// Paths and their bytes.
    Files(Vec<(String, Vec<u8>)>),
}

/// An upload that passed the scan, and what its sender asked for.
struct Upload<'a> {
    actor: &'a Actor,
    query: &'a PublishQuery,
    name: SkillName,
    checked: CheckedSkill,
    integrity: Integrity,
    size: usize,
    attribution: Attribution,
    digests: Digests,
}

struct Plan {
    skill: Option<skill::Model>,
    owner: Handle,
    target: Target,
    triage: Triage,
    /// The author's key on the version, whether that is new or not.
    signer: Option<RegistryKey>,
}

pub(crate) async fn publish(
    registry: &Registry,
    actor: &Actor,
    query: &PublishQuery,
    arrival: Arrival,
) -> Result<Published> {
    registry.duty.require_origin()?;
    actor.require(Scope::Publish)?;
    let (policy, name) = (registry.policy.clone(), query.name.clone());
    let examine = move || {
        let scan = match arrival {
            Arrival::Archive(bytes) => Scan::archive(&bytes, &policy),
            Arrival::Files(files) => Scan::files(files, &policy),
        };
        let checked = scan.accept().map_err(|report| Error::rejected(report.findings))?;
        let name = name.or_else(|| checked.name()).ok_or_else(|| {
            Error::invalid("the skill has no name").hint("put `name` in SKILL.md, or publish with --name")
        })?;
        let canonical = checked.pack();
        Ok::<_, Error>((Digests::of(&name, checked.tree(), &canonical)?, name, canonical, checked))
    };
    let (digests, name, canonical, checked) = registry.capacity.scans.run(examine).await??;
    let mut attribution = Attribution::default();
    attribution.provenance = actor.provenance.clone();
    attribution.import = imports::stated_in(query)?;
    attribution.author = match (query.author_key.clone(), query.author_signature.clone()) {
        (Some(key), Some(signature)) => Some(AuthorSignature { key, signature }),
        (None, None) => None,
        _ => return Err(Error::invalid("`authorKey` and `authorSignature` go together")),
    };
    let upload = Upload {
        actor,
        query,
        name,
        checked,
        attribution,
        digests,
        integrity: Integrity::of(&canonical),
        size: canonical.len(),
    };

    // Planned now, to refuse before anything is stored, and again under the write lock if anything has changed.
    let before = db::clock(registry.db.read()).await?;
    let plan = upload.plan(registry, registry.db.read()).await?;
    if query.dry_run {
        return Ok(upload.reply(&plan));
    }
    let (object, canonical, is_new) =
        (Object::Archive(upload.integrity.hash()), Bytes::from(canonical), matches!(plan.target, Target::New(_)));
    if is_new {
        registry.storage.put(object, canonical.clone()).await?;
    }
    let write = registry.db.write().await?;
    let clock = db::clock(&*write).await?;
    if is_new && clock.may_have_swept_since(&before) {
        registry.storage.put(object, canonical).await?;
    }
    let plan = match clock.generation == before.generation {
        true => plan,
        false if is_new => upload.plan(registry, &*write).await?,
        // The archive was not stored, so a version that arrived meanwhile must not make this one new.
        false => Plan { target: plan.target, ..upload.plan(registry, &*write).await? },
    };
    let skill = upload.settle_skill(&write, &plan).await?;
    match &plan.target {
        Target::New(number) => {
            let version = upload.insert_version(registry, &write, number, &plan.triage).await?;
            let tag = query.tag.as_ref().map(|tag| format!(", to be tagged {tag}")).unwrap_or_default();
            let detail =
                format!("{}, owned by {}{tag}", if skill.private { "private" } else { "public" }, *skill.owner);
            let action = if plan.triage.is_held { "version.hold" } else { "version.publish" };
            audit::record(&write, &actor.handle, action, format!("{}@{number}", upload.name), detail).await?;
            quota::charge(&write, &skill.owner, version.size).await?;
            match plan.triage.is_held {
                true => webhooks::announce(registry, &write, &version).await?,
                false => release::sign(registry, &write, &skill, version, None).await?,
            }
        }
        Target::Existing(version) => {
            if let Some(tag) = query.tag.as_ref().filter(|_| *version.state == VersionState::Published) {
                tags::point(&write, &skill.name, tag, Some(&version.version)).await?;
                audit::record(&write, &actor.handle, "tag.move", &upload.name, format!("{tag}: {}", *version.version))
                    .await?;
            }
        }
    }
    listing::refresh(&write, skill).await?;
    write.commit().await?;
    Ok(upload.reply(&plan))
}

impl Upload<'_> {
    async fn plan(&self, registry: &Registry, db: &impl ConnectionTrait) -> Result<Plan> {
        let skill = catalog::skill_named(db, &self.name).await?;
        let owner = match &skill {
            Some(skill) => {
                self.actor.require_publisher(&self.name, &skill.owner)?;
                if self.query.owner.as_ref().is_some_and(|owner| *owner != *skill.owner) {
                    return Err(Error::conflict(format!("`{}` already belongs to {}", self.name, *skill.owner))
                        .hint("transfer it with `registry owner transfer`"));
                }
                skill.owner.0.clone()
            }
            None => ownership::owner_for_new(db, self.actor, &self.name, self.query.owner.as_ref()).await?,
        };
        let versions = catalog::versions(db, &self.name).await?;
        let digest = self.checked.content_digest();
        withdraw::check_not_banned(db, digest).await?;
        let (asked, stated) = (self.query.version.as_deref(), self.checked.manifest().version.as_deref());
        let target = if let Some(import) = &self.attribution.import {
            imports::check_replaces_nothing(db, import, &versions).await?;
            imports::choose_version(&versions, digest, asked.or(stated))?
        } else {
            let explicit = asked.map(complete_version).transpose()?;
            let stated = stated.filter(|_| explicit.is_none()).map(complete_version).transpose().map_err(|error| {
                Error::invalid(error).hint("correct `version` in SKILL.md, or publish with --version")
            })?;
            choose_version(&versions, digest, explicit, stated)?
        };
        if let Target::New(_) = target {
            quota::check(registry, db, &owner, self.size as i64).await?;
        }
        let signer = match (&target, &self.attribution.author) {
            (Target::Existing(row), _) => catalog::content(db, row).await?.attribution.signer().cloned(),
            (Target::New(number), Some(author)) if !author.is_for(&self.name, number, digest) => {
                return Err(Error::invalid(format!(
                    "the author's signature is not for {}@{number} with the content {digest}",
                    self.name
                )));
            }
            (Target::New(_), _) => self.attribution.signer().cloned(),
        };
        let report = waivers::apply(db, &self.name, self.checked.report(), self.checked.files()).await?;
        let mut triage = triage::of_upload(registry, db, self.actor, &self.name, &owner, &versions, report).await?;
        if let Some(import) = &self.attribution.import {
            triage.is_held = true;
            let stated = asked.or(stated).and_then(|text| complete_version(text).ok());
            if let (Some(stated), Target::New(number)) = (stated, &target)
                && stated != *number
            {
                triage.reasons.push(format!("its source has changed the files of {stated}"));
            }
            triage.reasons.push(format!("imported from {}", import.site()));
        }
        Ok(Plan { skill, owner, target, triage, signer })
    }

    /// Creates the skill, or makes it private if that was asked for. A publish never makes one public.
    async fn settle_skill(&self, write: &Write<'_>, plan: &Plan) -> Result<skill::Model> {
        let Some(skill) = plan.skill.clone() else {
            return listing::create(write, &self.name, &plan.owner, self.query.private).await;
        };
        if self.query.private { ownership::set_private(write, self.actor, skill, true).await } else { Ok(skill) }
    }

    async fn insert_version(
        &self,
        registry: &Registry,
        write: &Write<'_>,
        number: &Version,
        triage: &Triage,
    ) -> Result<version::Model> {
        let archive = (self.integrity, self.checked.content_digest(), self.size as u64);
        let changelog = self.query.changelog.as_deref().map(|text| listing::one_line(text, 2000));
        let row = version::ActiveModel {
            wanted_tag: Set(self.query.tag.clone().map(Text)),
            changelog: Set(changelog.filter(|text| !text.is_empty())),
            foreign_digests: Set(Some(Json(self.digests.clone()))),
            in_queue: Set(!triage.reasons.is_empty()),
            urgency: Set(triage.severity as i64),
            reasons: Set(Json(triage.reasons.clone())),
            ..catalog::new_version(registry, (&self.name, number), archive, &self.actor.handle)
        };
        let version = row.insert(&**write).await?;
        let mut manifest = self.checked.manifest().clone();
        manifest.category = manifest.category.or_else(|| self.query.category.clone());
        let content = content::Model {
            id: version.id,
            manifest: Json(manifest),
            report: Json(self.checked.report().clone()),
            files: Json(self.checked.files().to_vec()),
            words: words::of_instructions(self.checked.tree()),
            attribution: Json(self.attribution.clone()),
            release: None,
        };
        content::Entity::insert(content.into_active_model()).exec_without_returning(&**write).await?;
        Ok(version)
    }

    fn reply(&self, Plan { skill, target, triage, signer, .. }: &Plan) -> Published {
        let (version, state, integrity) = match target {
            Target::Existing(row) => (&*row.version, *row.state, *row.integrity),
            Target::New(number) => {
                (number, if triage.is_held { VersionState::Held } else { VersionState::Published }, self.integrity)
            }
        };
        Published {
            name: self.name.clone(),
            version: version.clone(),
            state,
            private: self.query.private || skill.as_ref().is_some_and(|skill| skill.private),
            unchanged: matches!(target, Target::Existing(_)),
            integrity,
            content_digest: self.checked.content_digest(),
            signer: signer.clone(),
            findings: triage.report.findings.clone(),
            warnings: Vec::from_iter(
                self.checked
                    .tree()
                    .skills_cli_obstacle()
                    .map(|cause| format!("`npx skills add` will skip it: {cause}")),
            ),
            reasons: match target {
                Target::Existing(row) if row.in_queue => row.reasons.0.clone(),
                Target::Existing(_) => Vec::new(),
                Target::New(_) => triage.reasons.clone(),
            },
        }
    }
}
