use std::collections::BTreeMap;

use registry_client::{Error, Remote, Result};
use registry_protocol::api::{PublishQuery, Published, VersionState};
use registry_protocol::{AuthorSignature, Handle, Severity, Signer, SkillName, Tag, complete_version};
use registry_scanner::{CheckedSkill, FoundSkill, Policy, Scan};
use serde_json::json;

use super::sources::Sources;
use crate::context::Context;
use crate::output::{self, Exit};
use crate::render;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    sources: Sources,
    /// The name to publish under [default: the manifest's, or the folder's]
    #[arg(long)]
    name: Option<SkillName>,
    /// Put this, and a hyphen, before each name
    #[arg(long)]
    prefix: Option<String>,
    /// The version [default: the manifest's; without one, 1.0.0 and then the next patch]
    #[arg(long)]
    version: Option<String>,
    /// Also point this tag at the version
    #[arg(long)]
    tag: Option<Tag>,
    /// A team of yours to own a new skill
    #[arg(long, value_name = "TEAM")]
    owner: Option<Handle>,
    /// Let only the owner read it
    #[arg(long)]
    private: bool,
    /// Sign it with your own key, from `registry key generate`
    #[arg(long)]
    sign: bool,
    /// The key for --sign, if it is not in the usual place
    #[arg(long, env = "REGISTRY_AUTHOR_KEY_FILE", value_name = "FILE")]
    key_file: Option<std::path::PathBuf>,
    /// Sign in with this CI job's OpenID Connect token, as a trusted publisher
    #[arg(long)]
    ci: bool,
    /// What GitHub is to make the job's token for [default: the registry's URL]
    #[arg(long, requires = "ci")]
    audience: Option<String>,
    /// Have the registry check everything and store nothing
    #[arg(long)]
    dry_run: bool,
}

struct Job {
    found: FoundSkill,
    name: Result<SkillName>,
    scan: Result<Scan>,
}

pub(crate) fn run(args: Args, context: &Context) -> Exit {
    let (installed, found): (Vec<_>, Vec<_>) = args.sources.find()?.into_iter().partition(|found| found.installed);
    installed.iter().for_each(|found| say!("skipped {}: it was installed from a registry", found.path.display()));
    if args.name.is_some() && found.len() > 1 {
        output::wrong_usage(&format!("--name is for one skill, and {} were found; use --prefix", found.len()));
    }
    let client = context.client()?;
    let (remote, author) =
        (client.remote()?, args.sign.then(|| client.author_key(args.key_file.as_deref())).transpose()?);
    if !args.ci {
        remote.whoami()?;
    }
    let info = remote.info()?;
    // A raised severity is left to the registry, which also knows the hosts that excuse it.
    let lowered = info.overrides.into_iter().filter(|(_, severity)| *severity < Severity::Block).collect();
    let policy = Policy::for_release(lowered).with_limits(info.limits);
    let jobs: Vec<_> = found.into_iter().map(|found| args.prepare(found, &policy)).collect();
    check_names_differ(&jobs)?;

    let progress = output::progress(jobs.len() as u64, "{pos}/{len} {msg}");
    let (mut results, mut tally, mut exit) = (Vec::new(), BTreeMap::<_, usize>::new(), 0);
    let is_one = jobs.len() == 1;
    for job in jobs {
        let (path, name) = (job.found.path.display().to_string(), job.name.clone().ok());
        progress.set_message(name.as_ref().map(ToString::to_string).unwrap_or_default());
        let outcome = args.send(job, &remote, author.as_ref());
        *tally.entry(outcome.as_ref().map_or("failed", |published| args.word_for(published))).or_default() += 1;
        progress.suspend(|| match &outcome {
            Ok(published) if !context.json => args.print(published, is_one),
            Ok(_) => {}
            Err(error) => exit = exit.max(output::failure(error)),
        });
        let mut result = outcome.map_or_else(
            |error| json!({ "name": name, "findings": error.findings, "error": error }),
            |published| json!(published),
        );
        result["path"] = path.into();
        results.push(result);
        progress.inc(1);
    }
    progress.finish_and_clear();
    if !is_one {
        let tally: Vec<_> = tally.iter().map(|(word, count)| format!("{count} {word}")).collect();
        say!(
            "{}: {}",
            render::count(results.len(), "skill"),
            if tally.is_empty() { "nothing to do".to_owned() } else { tally.join(", ") }
        );
    }
    context.show(&results, |_| {}).map(|_| exit)
}

/// The signature covers the version, so the registry is first asked which one this would be.
fn signed(
    mut query: PublishQuery,
    name: &SkillName,
    skill: &CheckedSkill,
    remote: &Remote,
    author: &Signer,
) -> Result<PublishQuery> {
    let mut trial = query.clone();
    trial.dry_run = true;
    let planned = remote.publish(skill, &trial)?;
    if planned.unchanged && planned.signer.as_ref() != Some(author.key()) {
        return Err(Error::failed(format!(
            "{name}@{} has this content without your signature, and a version never changes",
            planned.version
        ))
        .hint("publish it again under a new --version"));
    }
    let stated = query.version.as_deref().or(skill.manifest().version.as_deref()).filter(|_| !planned.unchanged);
    let version = stated.map_or(Ok(planned.version), complete_version)?;
    let AuthorSignature { key, signature } = AuthorSignature::new(author, name, &version, skill.content_digest());
    (query.version, query.author_key, query.author_signature) = (Some(version.to_string()), Some(key), Some(signature));
    Ok(query)
}

fn check_names_differ(jobs: &[Job]) -> Result<()> {
    let mut seen = BTreeMap::new();
    for (name, path) in jobs.iter().filter_map(|job| Some((job.name.as_ref().ok()?, job.found.path.display()))) {
        if let Some(other) = seen.insert(name, path.to_string()) {
            return Err(Error::failed(format!("{other} and {path} are both named `{name}`, so nothing was published"))
                .hint("change `name` in one of them, or publish it alone with --name"));
        }
    }
    Ok(())
}

impl Args {
    fn prepare(&self, found: FoundSkill, policy: &Policy) -> Job {
        let scan = self.sources.reading.scan(&found.path, policy);
        let name = self.name.clone().or_else(|| scan.as_ref().ok()?.name());
        let name = name.ok_or_else(|| {
            Error::failed(format!("{} has no usable name", found.path.display())).hint("give it one with --name")
        });
        let name = name.and_then(|name| match self.prefix.as_deref().map(|prefix| prefix.trim_end_matches('-')) {
            Some(prefix) => Ok(format!("{prefix}-{name}").parse()?),
            None => Ok(name),
        });
        Job { found, name, scan }
    }

    fn send(&self, Job { found, name, scan }: Job, remote: &Remote, author: Option<&Signer>) -> Result<Published> {
        // What the registry would reject, such as a private key, never leaves this machine.
        let skill = scan?.accept().map_err(|report| Error::rejected(found.path.display(), report.findings))?;
        let (name, mut query) = (name?, PublishQuery::default());
        let audience = self.audience.clone().unwrap_or_else(|| remote.url().to_string());
        let as_job = self.ci.then(|| remote.as_job(&name, &registry_client::ci_token(&audience)?)).transpose()?;
        let remote = as_job.as_ref().unwrap_or(remote);
        (query.name, query.version, query.tag) = (Some(name.clone()), self.version.clone(), self.tag.clone());
        (query.owner, query.category) = (self.owner.clone(), found.category);
        (query.private, query.dry_run) = (self.private, self.dry_run);
        let query = author.into_iter().try_fold(query, |query, author| signed(query, &name, &skill, remote, author));
        query.and_then(|query| remote.publish(&skill, &query)).map_err(|mut error| {
            error.message = format!("{}: {error}", found.path.display());
            error
        })
    }

    fn word_for(&self, published: &Published) -> &'static str {
        match (published.state, self.dry_run) {
            (VersionState::Published, _) if published.unchanged => "unchanged",
            (VersionState::Yanked, _) => "unchanged, and yanked",
            (VersionState::Published, false) => "published",
            (VersionState::Published, true) => "would be published",
            (_, true) if !published.unchanged => "would be held for review",
            _ => "held for review",
        }
    }

    fn print(&self, published: &Published, is_one: bool) {
        let signed = if published.signer.is_some() { ", signed by its author" } else { "" };
        let privacy = if published.private { "; the skill is private" } else { "" };
        out!("{}@{} {}{signed}{privacy}", published.name, published.version, self.word_for(published));
        if published.state == VersionState::Held {
            say!("  because of: {}", published.reasons.join(", "));
        }
        let least = if is_one { Severity::Warn } else { Severity::High };
        if !published.unchanged {
            output::block(render::findings(&published.findings, least));
        }
    }
}
