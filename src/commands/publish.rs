use std::collections::BTreeMap;

use indicatif::{ProgressBar, ProgressStyle};
use registry_client::{Error, Remote, Result};
use registry_protocol::api::{PublishQuery, Published, VersionState};
use registry_protocol::{Handle, Severity, SkillName, Tag};
use registry_scanner::{FoundSkill, Policy, Scan};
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
    let remote = context.client()?.remote()?;
    remote.whoami()?;
    let info = remote.info()?;
    // A raised severity is left to the registry, which also knows the hosts that excuse it.
    let lowered = info.overrides.into_iter().filter(|(_, severity)| *severity < Severity::Block).collect();
    let policy = Policy::for_release(lowered).with_limits(info.limits);
    let jobs: Vec<_> = found.into_iter().map(|found| args.prepare(found, &policy)).collect();
    check_names_differ(&jobs)?;

    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {msg}").expect("the template is valid");
    let progress = ProgressBar::new(jobs.len() as u64).with_style(style);
    let (mut results, mut tally, mut exit) = (Vec::new(), BTreeMap::<_, usize>::new(), 0);
    let is_one = jobs.len() == 1;
    for job in jobs {
        let (path, name) = (job.found.path.display().to_string(), job.name.clone().ok());
        progress.set_message(name.as_ref().map(ToString::to_string).unwrap_or_default());
        let outcome = args.send(job, &remote);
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

    fn send(&self, Job { found, name, scan }: Job, remote: &Remote) -> Result<Published> {
        // What the registry would reject, such as a private key, never leaves this machine.
        let skill = scan?.accept().map_err(|report| Error::rejected(found.path.display(), report.findings))?;
        let mut query = PublishQuery::default();
        (query.name, query.version, query.tag) = (Some(name?), self.version.clone(), self.tag.clone());
        (query.owner, query.category) = (self.owner.clone(), found.category);
        (query.private, query.dry_run) = (self.private, self.dry_run);
        remote.publish(&skill, &query).map_err(|mut error| {
            error.message = format!("{}: {error}", found.path.display());
            error
        })
    }

    fn word_for(&self, published: &Published) -> &'static str {
        match (published.state, self.dry_run) {
            (VersionState::Published, _) if published.unchanged => "unchanged",
            (VersionState::Published, false) => "published",
            (VersionState::Published, true) => "would be published",
            (_, true) if !published.unchanged => "would be held for review",
            _ => "held for review",
        }
    }

    fn print(&self, published: &Published, is_one: bool) {
        let privacy = if published.private { "; the skill is private" } else { "" };
        out!("{}@{} {}{privacy}", published.name, published.version, self.word_for(published));
        if published.state == VersionState::Held {
            say!("  because of: {}", published.reasons.join(", "));
        }
        let least = if is_one { Severity::Warn } else { Severity::High };
        if !published.unchanged {
            output::block(render::findings(&published.findings, least));
        }
    }
}
