//! What `publish` and `import` share: how they name skills, and how they report a batch.

use std::collections::BTreeMap;

use registry_client::{Error, Remote, Result};
use registry_protocol::api::{PublishQuery, Published, VersionState};
use registry_protocol::{Handle, Severity, SkillName};
use registry_scanner::{CheckedSkill, Policy};
use serde_json::json;

use crate::context::Context;
use crate::output::{self, Exit};
use crate::render;

#[derive(clap::Args)]
pub(super) struct Upload {
    /// Put this, and a hyphen, before each name, also in SKILL.md
    #[arg(long)]
    pub(super) prefix: Option<String>,
    /// A team of yours to own a new skill
    #[arg(long, value_name = "TEAM")]
    pub(super) owner: Option<Handle>,
    /// Let only the owner read it
    #[arg(long)]
    pub(super) private: bool,
    /// Have the registry check everything and store nothing
    #[arg(long)]
    pub(super) dry_run: bool,
}

/// One skill of a batch.
pub(super) struct Job<T> {
    /// Its path, or its outside source.
    pub(super) place: String,
    pub(super) name: Result<SkillName>,
    pub(super) skill: T,
}

/// What the registry is sure to hold an upload to.
pub(super) fn policy_of(remote: &Remote) -> Result<Policy> {
    let info = remote.origin_info()?;
    // A raised severity is left to the registry, which also knows the hosts that excuse it.
    let lowered = info.overrides.into_iter().filter(|(_, severity)| *severity < Severity::Block).collect();
    Ok(Policy::for_release(lowered).with_limits(info.limits))
}

/// Fails each job whose name another has too.
pub(super) fn fail_clashes<T>(jobs: &mut [Job<T>], hint: &str) {
    let mut places = BTreeMap::<_, Vec<_>>::new();
    for Job { place, name, .. } in jobs.iter() {
        places.entry(name.clone().ok()).or_default().push(place.clone());
    }
    for job in jobs {
        let other = places[&job.name.clone().ok()].iter().find(|other| **other != job.place);
        if let (Ok(name), Some(other)) = (&job.name, other) {
            job.name = Err(Error::failed(format!(
                "{} and {other} are both named `{name}`, and their files differ",
                job.place
            ))
            .hint(hint));
        }
    }
}

impl Upload {
    pub(super) fn prefixed(&self, name: SkillName) -> Result<SkillName> {
        match self.prefix.as_deref().map(|prefix| prefix.trim_end_matches('-')) {
            Some(prefix) => Ok(format!("{prefix}-{name}").parse()?),
            None => Ok(name),
        }
    }

    /// Agents go by the `name:` in `SKILL.md`, so a prefix goes there too, unless the registry has these very files.
    pub(super) fn renamed(
        &self,
        skill: CheckedSkill,
        name: &SkillName,
        remote: &Remote,
        policy: &Policy,
    ) -> Result<CheckedSkill> {
        if self.prefix.is_none() || skill.manifest().name.as_deref().is_none_or(|stated| stated == name.as_str()) {
            return Ok(skill);
        }
        let versions = remote.skill(name).map(|detail| detail.versions).unwrap_or_default();
        if versions.iter().any(|version| version.content_digest == skill.content_digest()) {
            return Ok(skill);
        }
        let scan = skill.renamed(name, policy).ok_or_else(|| {
            Error::failed("the prefix can't be put before its `name`").hint("write `name: NAME` on a line of its own")
        })?;
        scan.accept().map_err(|report| Error::rejected(name, report.findings))
    }

    pub(super) fn query(&self, name: &SkillName, category: Option<String>) -> PublishQuery {
        let mut query = PublishQuery::default();
        (query.name, query.owner, query.category) = (Some(name.clone()), self.owner.clone(), category);
        (query.private, query.dry_run) = (self.private, self.dry_run);
        query
    }

    /// Sends each job in turn. One failure never stops the others.
    pub(super) fn run<T>(
        &self,
        context: &Context,
        jobs: Vec<Job<T>>,
        send: impl Fn(Job<T>) -> Result<Published>,
    ) -> Exit {
        let progress = output::progress(jobs.len() as u64, "{pos}/{len} {msg}");
        let (mut results, mut tally, mut exit) = (Vec::new(), BTreeMap::<_, usize>::new(), 0);
        let is_one = jobs.len() == 1;
        for job in jobs {
            let (place, name) = (job.place.clone(), job.name.clone().ok());
            progress.set_message(name.as_ref().map(ToString::to_string).unwrap_or_default());
            let outcome = send(job);
            *tally.entry(outcome.as_ref().map_or("failed", |published| self.word_for(published))).or_default() += 1;
            progress.suspend(|| match &outcome {
                Ok(published) if !context.json => self.print(published, is_one),
                Ok(_) => {}
                Err(error) => exit = exit.max(output::failure(error)),
            });
            let mut result = outcome.map_or_else(
                |error| json!({ "name": name, "findings": error.findings, "error": error }),
                |published| json!(published),
            );
            result["path"] = place.into();
            results.push(result);
            progress.inc(1);
        }
        progress.finish_and_clear();
        if !is_one {
            let tally: Vec<_> = tally.iter().map(|(word, count)| format!("{count} {word}")).collect();
            let outcome = if tally.is_empty() { "nothing to do".to_owned() } else { tally.join(", ") };
            say!("{}: {outcome}", render::count(results.len(), "skill"));
        }
        context.show(&results, |_| {})?;
        Ok(exit)
    }

    fn word_for(&self, published: &Published) -> &'static str {
        match (published.state, published.unchanged, self.dry_run) {
            (VersionState::Published, true, _) => "unchanged",
            (VersionState::Yanked, ..) => "unchanged, and yanked",
            (VersionState::Rejected, ..) => "unchanged, and rejected",
            (VersionState::Revoked, ..) => "unchanged, and revoked",
            (VersionState::Published, _, false) => "published",
            (VersionState::Published, _, true) => "would be published",
            (_, true, _) => "unchanged, and held for review",
            (_, _, true) => "would be held for review",
            _ => "held for review",
        }
    }

    fn print(&self, published: &Published, is_one: bool) {
        let signed = if published.signer.is_some() { ", signed by its author" } else { "" };
        let privacy = if published.private { "; the skill is private" } else { "" };
        out!("{}@{} {}{signed}{privacy}", published.name, published.version, self.word_for(published));
        if published.state == VersionState::Held && !published.reasons.is_empty() {
            say!("  because of: {}", published.reasons.join(", "));
        }
        if !published.unchanged {
            for warning in &published.warnings {
                say!("warning: {warning}");
            }
            output::block(render::findings(&published.findings, if is_one { Severity::Warn } else { Severity::High }));
        }
    }
}

/// Says which skill an error is about.
pub(super) fn about(place: &str) -> impl Fn(Error) -> Error {
    move |mut error| {
        error.message = format!("{place}: {error}");
        error
    }
}
