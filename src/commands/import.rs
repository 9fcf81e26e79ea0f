use std::path::PathBuf;

use registry_client::{Error, ErrorKind, Outside, OutsideKind, OutsideOptions, OutsideSkill, Remote, Result};
use registry_protocol::SkillName;
use registry_protocol::api::{PublishQuery, Published, UpstreamSettings};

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
    pub(super) ca_file: Option<PathBuf>,
    #[command(flatten)]
    pub(super) upload: Upload,
}

/// The token and the certificates that this machine has for a source.
pub(super) fn access(ca_file: Option<PathBuf>) -> OutsideOptions {
    let (mut options, token) = (OutsideOptions::default(), std::env::var("REGISTRY_IMPORT_TOKEN").unwrap_or_default());
    (options.token, options.connection.ca_file) =
        (Some(token.trim().to_owned()).filter(|token| !token.is_empty()), ca_file);
    options
}

impl Args {
    /// Lists the source's skills, and asks if they are many.
    pub(super) fn open(&self, context: &Context) -> Result<Outside> {
        let mut options = access(self.ca_file.clone());
        (options.kind, options.git_ref, options.as_tree) = (self.from, self.git_ref.clone(), self.tree);
        (options.names, options.allowed_hosts) = (self.skill.clone(), self.allow_host.clone());
        options.connection.allow_http = self.allow_http;
        let outside = Outside::open(&self.source, &options)?;
        let count = outside.skills().len();
        let heading = format!("the source has {count} skills, and each new one will wait for a reviewer");
        if count > MOST_UNASKED
            && !context.yes
            && !self.upload.dry_run
            && !ask(&heading, Vec::new(), "Import them all?")
        {
            return Err(Error::new(ErrorKind::NeedsApproval, heading).hint("name some with --skill, or add --yes"));
        }
        Ok(outside)
    }

    pub(super) fn as_upstream(&self) -> UpstreamSettings {
        let mut settings = UpstreamSettings::default();
        let word = |kind| match kind {
            OutsideKind::Git => "git",
            OutsideKind::WellKnown => "well-known",
            _ => "clawhub",
        };
        (settings.source, settings.kind) =
            (registry_client::upstream_address(&self.source), self.from.map(|kind| word(kind).to_owned()));
        (settings.git_ref, settings.tree, settings.skills) = (self.git_ref.clone(), self.tree, self.skill.clone());
        (settings.prefix, settings.owner, settings.private) =
            (self.upload.prefix.clone(), self.upload.owner.clone(), self.upload.private);
        (settings.allow_hosts, settings.allow_http) = (self.allow_host.clone(), self.allow_http);
        settings
    }
}

pub(crate) fn run(args: Args, context: &Context) -> Exit {
    let remote = context.client()?.remote()?;
    let policy = uploads::policy_of(&remote)?;
    remote.whoami()?;
    let outside = args.open(context)?;
    for note in outside.notes() {
        say!("warning: {note}");
    }
    let jobs = outside.skills().iter().map(|skill| {
        let name = match skill.naming.clone().filter(|_| args.upload.prefix.is_none()) {
            Some(naming) => remote.name_for(naming).map_err(|error| error.hint("import it with --prefix")),
            None => skill.name.clone().ok_or_else(|| Error::failed("it has no usable name")),
        };
        Job { place: skill.import.source.clone(), name: name.and_then(|name| args.upload.prefixed(name)), skill }
    });
    let mut jobs: Vec<_> = jobs.collect();
    uploads::fail_clashes(&mut jobs, "publish the one that you want from a clone");
    args.upload.run(context, jobs, |Job { place, name, skill }| {
        let name = name.map_err(about(&place))?;
        let mut query = args.upload.query(&name, skill.category.clone());
        if let Some(known) = imported_already(&remote, &name, skill, &query)? {
            return Ok(known);
        }
        let scan = outside.read(skill, &policy).map_err(about(&place))?;
        if !scan.left_out().is_empty() {
            say!("{place}: left out {}", crate::render::shorten(&scan.left_out().join(", "), 300));
        }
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
