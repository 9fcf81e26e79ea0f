//! A skill's page.

use actix_web::HttpResponse;
use actix_web::web::Path;
use askama::Template;
use registry_protocol::api::{
    Deprecation, Role, SkillChange, SkillDetail, SkillSummary, VersionDetail, VersionState, VersionSummary,
};
use registry_protocol::{CapabilityId, Escalation, Grant, Severity, SkillName, SkillPath, VerifiedRelease, Version};
use registry_scanner::{Declared, SkillFile, SkillTree, instructions};

use super::form::Form;
use super::visitor::{Stamp, Visitor};
use super::{markdown, source, text};
use crate::error::{Error, ErrorKind, Result};
use crate::ops::review::history::History;
use crate::ops::{self, catalog};

const CHART_DAYS: i64 = 30;
const CHART_HEIGHT: i64 = 56;

type Groups = Vec<(&'static str, Vec<Escalation>)>;

/// What the page shows of `SKILL.md`. It is empty for a revoked version, unless the viewer has to investigate it.
#[derive(Default)]
struct Manifest {
    instructions: Option<String>,
    is_cut: bool,
    compatibility: Option<String>,
    /// Why the `skills` command line can't install it.
    obstacle: Option<&'static str>,
}

impl Manifest {
    /// `files` is the path of the skill's file browser, and `count` the number of its files.
    fn of(tree: &SkillTree, files: &str, count: usize) -> Self {
        let text = tree.get(&SkillPath::manifest()).and_then(SkillFile::text).unwrap_or_default();
        let body = instructions(text);
        Self {
            instructions: Some(markdown::render(&body, files)),
            is_cut: body.len() > markdown::MOST_BYTES,
            compatibility: Declared::parse(text.as_bytes()).ok().and_then(|declared| declared.compatibility),
            obstacle: tree.skills_cli_obstacle_among(count),
        }
    }
}

#[derive(Template)]
#[template(path = "skill.html")]
struct SkillPage<'a> {
    detail: SkillDetail,
    version: VersionDetail,
    manifest: Manifest,
    history: History,
    can: Groups,
    needs: Groups,
    /// Checked, with its place in the log, as a client would check it.
    release: Option<VerifiedRelease>,
    leaf_index: u64,
    trust_command: String,
    other_clients: Vec<(&'static str, Result<String, &'static str>)>,
    /// Each day's start, its downloads, and its bar's height.
    chart: Vec<(i64, i64, i64)>,
    is_reviewer: bool,
    can_appeal: bool,
    can_manage: bool,
    can_revoke: bool,
    is_admin: bool,
    has_fleet: bool,
    deprecation: Option<Deprecation>,
    /// Why the skills that it needs can't be had.
    unmet: Vec<String>,
    dependants: Vec<String>,
    similar: Vec<SkillSummary>,
    stamp: &'a Stamp,
}

impl SkillPage<'_> {
    fn tags_of(&self, row: &VersionSummary) -> Vec<String> {
        self.detail
            .dist_tags
            .iter()
            .filter(|(_, tagged)| **tagged == row.version)
            .map(|(tag, _)| tag.to_string())
            .collect()
    }

    fn install_command(&self) -> String {
        let (name, number) = (&self.version.name, &self.version.summary.version);
        if self.detail.skill.version.as_ref() == Some(number) {
            format!("registry install {name}")
        } else {
            format!("registry install {name}@{number}")
        }
    }

    fn recent_downloads(&self) -> i64 {
        self.chart.iter().map(|(_, count, _)| count).sum()
    }

    fn homepage(&self) -> Option<url::Url> {
        url::Url::parse(self.version.manifest.homepage.as_ref()?)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
    }
}

pub(super) async fn latest(visitor: Visitor, name: Path<SkillName>) -> Result<HttpResponse> {
    show(&visitor, &name, None).await
}

pub(super) async fn version(visitor: Visitor, path: Path<(SkillName, Version)>) -> Result<HttpResponse> {
    show(&visitor, &path.0, Some(&path.1)).await
}

async fn show(visitor: &Visitor, name: &SkillName, number: Option<&Version>) -> Result<HttpResponse> {
    let (registry, viewer) = (&visitor.registry, visitor.viewer()?);
    let detail = catalog::skill_detail(registry, &viewer, name).await?;
    let number = number.or(detail.skill.version.as_ref()).or(detail.versions.first().map(|row| &row.version));
    let number = number.cloned().ok_or_else(|| Error::not_found(format!("`{name}` has no version to show")))?;
    let mut version = catalog::version_detail(registry, &viewer, name, &number).await?;
    let (release, leaf_index) = catalog::resolve::verified(registry, &viewer, name, &number).await?.unzip();
    source::as_signed(&mut version.report.findings, release.as_ref());
    let (files, count) = (format!("{}/skills/{name}/{number}/files/", text::root()), version.files.len());
    let manifest = match source::open(visitor, name, &number).await {
        Err(error) if error.kind == ErrorKind::Revoked => Manifest::default(),
        archive => {
            archive?.read(|path| *path == SkillPath::manifest(), move |tree| Manifest::of(&tree, &files, count)).await?
        }
    };

    let powers = Grant::default().escalations(name, &detail.skill.owner, &version.report);
    let powers = powers.into_iter().filter(|power| {
        !matches!(power.id, CapabilityId::Finding { .. } | CapabilityId::Name(_) | CapabilityId::Skill(_))
    });
    let (needs, can): (Vec<_>, Vec<_>) =
        powers.partition(|power| matches!(power.id.kind(), "secret" | "config" | "program" | "install"));
    let downloads = ops::catalog::downloads::recent(registry, &viewer, name, CHART_DAYS).await?;
    let most = downloads.iter().map(|(_, count)| *count).max().unwrap_or(0).max(1);
    // Nothing can be managed on a mirror.
    let actor = if registry.mode.mirror_of().is_none() { viewer.0.as_ref() } else { None };
    let owner = &detail.skill.owner;
    let page = SkillPage {
        history: ops::review::history::of(registry, &viewer, name, &number).await?,
        can: text::grouped(can),
        needs: text::grouped(needs),
        release,
        leaf_index: leaf_index.unwrap_or_default(),
        trust_command: registry.trust_command().await?,
        other_clients: crate::adapters::commands(&registry.settings, &detail.skill, &number, manifest.obstacle),
        chart: downloads
            .into_iter()
            .map(|(day, count)| (day, count, (count * CHART_HEIGHT / most).max(if count > 0 { 3 } else { 1 })))
            .collect(),
        is_reviewer: actor.is_some_and(|actor| actor.role >= Role::Reviewer),
        can_appeal: actor.is_some_and(|actor| actor.require_publisher(name, owner).is_ok()),
        can_revoke: actor.is_some_and(|actor| ops::catalog::withdraw::require_revoker(actor, name, owner).is_ok()),
        deprecation: catalog::deprecations::of(registry, &viewer, [name].into_iter()).await?.remove(name),
        unmet: catalog::dependencies::unmet(registry.db.read(), &viewer, &version.report).await?,
        dependants: catalog::dependencies::dependants(registry, &viewer, name).await?,
        similar: ops::search::related::similar(registry, &viewer, name).await?,
        has_fleet: visitor.registry.settings.fleet.is_on,
        is_admin: actor.is_some_and(|actor| actor.is_admin()),
        can_manage: actor.is_some_and(|actor| actor.leads(owner)),
        stamp: &visitor.stamp,
        detail,
        version,
        manifest,
    };
    visitor.page(name.as_str(), &page).await
}

pub(super) async fn change(form: Form, name: Path<SkillName>) -> Result<HttpResponse> {
    let (actor, mut change) = (form.visitor.actor()?, SkillChange::default());
    (change.owner, change.private) = (form.optional("owner")?, form.optional("private")?);
    if let Some(owner) = change.owner.as_ref().filter(|_| !form.is_confirmed()) {
        let skill = catalog::skill_detail(&form.visitor.registry, &form.visitor.viewer()?, &name).await?.skill;
        if actor.leads(&skill.owner) && *owner != skill.owner {
            let consequences = [
                format!("`{}` can no longer publish it, and can't take it back", skill.owner),
                "its trusted publishers are removed".to_owned(),
                "everyone who has it is asked to approve the next update".to_owned(),
            ];
            return form.confirm(&format!("Transfer {name} to {owner}"), &consequences).await;
        }
    }
    ops::catalog::ownership::change(&form.visitor.registry, &form.visitor.viewer()?, &name, &change).await?;
    Ok(form.visitor.done(&format!("/skills/{name}"), "Saved."))
}

pub(super) async fn appeal(form: Form, path: Path<(SkillName, Version)>) -> Result<HttpResponse> {
    let (name, number) = &*path;
    ops::review::appeal(&form.visitor.registry, &form.visitor.viewer()?, name, number, form.text("message")).await?;
    Ok(form.visitor.done(&format!("/skills/{name}/{number}"), "A reviewer will take a second look."))
}
