use std::path::PathBuf;

use registry_client::{Error, ErrorKind, Outside, OutsideKind, OutsideOptions, OutsideSkill, Remote, Result};
use registry_protocol::SkillName;
use registry_protocol::api::{PublishQuery, Published};

use super::uploads::{self, Job, Upload, about};
use crate::context::{Context, ask};
use crate::output::Exit;

/// Each import waits for a reviewer, so a mistyped command must not flood the queue.
const MOST_UNASKED: usize = 100;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A git repository, a site with a well-known index, or a ClawHub-protocol registry
    source: String,
    /// git, well-known or clawhub [default: whichever the source is]
    #[arg(long, value_name = "KIND")]
    from: Option<OutsideKind>,
    /// Take only these skills
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    skill: Vec<SkillName>,
    /// A repository's branch, tag or commit [default: its default branch]
    #[arg(long = "ref", value_name = "REF")]
    git_ref: Option<String>,
    /// Take the skills below a repository's root, even if that has a SKILL.md
    #[arg(long)]
    tree: bool,
    /// Another host that the source may send downloads to
    #[arg(long, value_name = "HOST[:PORT]", value_delimiter = ',')]
    allow_host: Vec<String>,
    /// Allow plain HTTP to the source, beyond loopback
    #[arg(long)]
    allow_http: bool,
    /// PEM certificates to trust for an index or a registry, beside the system's
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    #[command(flatten)]
    upload: Upload,
}

pub(crate) fn run(args: Args, context: &Context) -> Exit {
    let remote = context.client()?.remote()?;
    let policy = uploads::policy_of(&remote)?;
    remote.whoami()?;

    let mut options = OutsideOptions::default();
    (options.kind, options.git_ref, options.as_tree) = (args.from, args.git_ref, args.tree);
    (options.names, options.allowed_hosts) = (args.skill, args.allow_host);
    (options.connection.allow_http, options.connection.ca_file) = (args.allow_http, args.ca_file);
    options.token = std::env::var("REGISTRY_IMPORT_TOKEN")
        .ok()
        .map(|token| token.trim().to_owned())
        .filter(|token| !token.is_empty());
    let outside = Outside::open(&args.source, &options)?;

    let jobs = outside.skills().iter().map(|skill| {
        let name = skill.name.clone().ok_or_else(|| Error::failed("it has no usable name"));
        Job { place: skill.import.source.clone(), name: name.and_then(|name| args.upload.prefixed(name)), skill }
    });
    let jobs: Vec<_> = jobs.collect();
    if let Some(error) = uploads::clash(&jobs) {
        return Err(error.hint("name the others with --skill"));
    }
    let heading = format!("the source has {} skills, and each new one will wait for a reviewer", jobs.len());
    if jobs.len() > MOST_UNASKED
        && !context.yes
        && !args.upload.dry_run
        && !ask(&heading, Vec::new(), "Import them all?")
    {
        return Err(Error::new(ErrorKind::NeedsApproval, heading).hint("name some with --skill, or add --yes"));
    }
    args.upload.run(context, jobs, |Job { place, name, skill }| {
        let name = name.map_err(about(&place))?;
        let mut query = args.upload.query(&name, skill.category.clone());
        if let Some(known) = imported_already(&remote, &name, skill, &query)? {
            return Ok(known);
        }
        let scan = outside.read(skill, &policy).map_err(about(&place))?;
        let checked = scan.accept().map_err(|report| Error::rejected(&place, report.findings))?;
        let checked = args.upload.renamed(checked, &name, &remote, &policy).map_err(about(&place))?;
        (query.import_source, query.import_revision) = (Some(place.clone()), skill.import.revision.clone());
        query.version.clone_from(&skill.version);
        remote.publish(&checked, &query).map_err(about(&place))
    })
}

/// The registry's newest version of the skill, if that is this very revision. It then need not be downloaded.
fn imported_already(
    remote: &Remote,
    name: &SkillName,
    skill: &OutsideSkill,
    query: &PublishQuery,
) -> Result<Option<Published>> {
    let detail = match remote.skill(name) {
        Err(error) if error.kind == ErrorKind::NotFound => return Ok(None),
        other => other?,
    };
    let is_as_asked = skill.import.revision.is_some()
        && detail.skill.private >= query.private
        && query.owner.as_ref().is_none_or(|owner| *owner == detail.skill.owner);
    if !is_as_asked {
        return Ok(None);
    }
    let Some(newest) = detail.versions.iter().max_by_key(|row| row.created_at) else {
        return Ok(None);
    };
    let version = remote.version(name, &newest.version)?;
    if version.attribution.import.as_ref() != Some(&skill.import) {
        return Ok(None);
    }
    Ok(Some(Published {
        name: name.clone(),
        version: newest.version.clone(),
        state: newest.state,
        unchanged: true,
        private: detail.skill.private,
        integrity: newest.integrity,
        content_digest: newest.content_digest,
        signer: None,
        findings: version.report.findings,
        reasons: Vec::new(),
        warnings: Vec::new(),
    }))
}
