use registry_client::{Error, Remote, Result};
use registry_protocol::api::{PublishQuery, Published};
use registry_protocol::{AuthorSignature, Signer, SkillName, Tag, complete_version};
use registry_scanner::{CheckedSkill, FoundSkill, Policy, Scan};

use super::sources::Sources;
use super::uploads::{self, Upload, about};
use crate::context::Context;
use crate::output::{self, Exit};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    sources: Sources,
    /// The name to publish under [default: the manifest's, or the folder's]
    #[arg(long)]
    name: Option<SkillName>,
    /// The version [default: the manifest's; without one, 1.0.0 and then the next patch]
    #[arg(long)]
    version: Option<String>,
    /// Also point this tag at the version
    #[arg(long)]
    tag: Option<Tag>,
    /// What changed, in a line
    #[arg(long, value_name = "TEXT")]
    changelog: Option<String>,
    #[command(flatten)]
    upload: Upload,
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
}

/// A skill's scan, and the category that its folder gives it.
type Job = uploads::Job<(Result<Scan>, Option<String>)>;

pub(crate) fn run(args: Args, context: &Context) -> Exit {
    let (installed, found): (Vec<_>, Vec<_>) = args.sources.find()?.into_iter().partition(|found| found.installed);
    for found in &installed {
        say!("skipped {}: it was installed from a registry", found.path.display());
    }
    if args.name.is_some() && found.len() > 1 {
        output::wrong_usage(&format!("--name is for one skill, and {} were found; use --prefix", found.len()));
    }
    let client = context.client()?;
    let remote = client.remote()?;
    let author = if args.sign { Some(client.author_key(args.key_file.as_deref())?) } else { None };
    let policy = uploads::policy_of(&remote)?;
    if !args.ci {
        remote.whoami()?;
    }
    let mut jobs: Vec<_> = found.into_iter().map(|found| args.prepare(found, &remote, &policy)).collect();
    uploads::fail_clashes(&mut jobs, "change `name` in one of them, or publish it alone with --name");
    uploads_in_order(&mut jobs);
    args.upload.run(context, jobs, |job| args.send(job, &remote, &policy, author.as_ref()))
}

/// A skill goes after those that it needs, so that the registry doesn't warn of their being missing.
fn uploads_in_order(jobs: &mut [Job]) {
    jobs.sort_by_key(|job| job.skill.0.as_ref().is_ok_and(|scan| !scan.report().needed_skills().is_empty()));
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
    let stated = query.version.as_deref().or(skill.manifest().version.as_deref());
    let version = match stated {
        Some(stated) if !planned.unchanged => complete_version(stated)?,
        _ => planned.version,
    };
    let AuthorSignature { key, signature } = AuthorSignature::new(author, name, &version, skill.content_digest());
    (query.version, query.author_key, query.author_signature) = (Some(version.to_string()), Some(key), Some(signature));
    Ok(query)
}

impl Args {
    fn prepare(&self, found: FoundSkill, remote: &Remote, policy: &Policy) -> Job {
        let scan = self.sources.reading.scan(&found.path, policy);
        let name =
            match (&self.name, scan.as_ref().ok().and_then(Scan::naming)) {
                (Some(name), _) => Ok(name.clone()),
                (None, Some(naming)) if self.upload.prefix.is_some() => Ok(naming.name),
                (None, Some(naming)) => remote.name_for(naming),
                (None, None) => Err(Error::failed(format!("{} has no usable name", found.path.display()))
                    .hint("give it one with --name")),
            };
        let name = name.and_then(|name| self.upload.prefixed(name));
        Job { place: found.path.display().to_string(), name, skill: (scan, found.category) }
    }

    fn send(
        &self,
        Job { place, name, skill: (scan, category) }: Job,
        remote: &Remote,
        policy: &Policy,
        author: Option<&Signer>,
    ) -> Result<Published> {
        // What the registry would reject, such as a private key, never leaves this machine.
        let (skill, name) = (scan?.accept().map_err(|report| Error::rejected(&place, report.findings))?, name?);
        let audience = self.audience.clone().unwrap_or_else(|| remote.url().to_string());
        let as_job = if self.ci { Some(remote.as_job(&name, &registry_client::ci_token(&audience)?)?) } else { None };
        let (remote, mut query) = (as_job.as_ref().unwrap_or(remote), self.upload.query(&name, category));
        let skill = self.upload.renamed(skill, &name, remote, policy).map_err(about(&place))?;
        (query.version, query.tag) = (self.version.clone(), self.tag.clone());
        query.changelog.clone_from(&self.changelog);
        if let Some(author) = author {
            query = signed(query, &name, &skill, remote, author).map_err(about(&place))?;
        }
        remote.publish(&skill, &query).map_err(about(&place))
    }
}
