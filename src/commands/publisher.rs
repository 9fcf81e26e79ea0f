use registry_protocol::SkillName;
use registry_protocol::api::{PublisherEntry, TrustedPublisher};

use crate::context::Context;
use crate::output::Exit;
use crate::render;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the workflows that may publish a skill
    List { name: SkillName },
    /// Let a workflow publish a skill as you, with `registry publish --ci`
    Add {
        name: SkillName,
        #[arg(long, value_name = "OWNER/NAME")]
        repository: String,
        /// Its file: release.yml on GitHub, .gitlab-ci.yml on GitLab
        #[arg(long, value_name = "FILE")]
        workflow: String,
        /// Only runs for these refs, as in 'refs/tags/v*' [default: any branch or tag]
        #[arg(long = "ref", value_name = "PATTERN")]
        git_ref: Option<String>,
        /// For GitLab, its URL
        #[arg(long, value_name = "URL", default_value = "https://token.actions.githubusercontent.com")]
        issuer: String,
        /// What the job's token must be for [default: the registry's URL]
        #[arg(long)]
        audience: Option<String>,
    },
    /// Stop trusting a workflow, by its id
    Remove { name: SkillName, id: String },
}

pub(crate) fn run(args: Args, context: &Context) -> Exit {
    let remote = context.client()?.remote()?;
    match args.action {
        Action::List { name } => context.show(&remote.publishers(&name)?, |entries| print(entries)),
        Action::Add { name, repository, workflow, git_ref, issuer, audience } => {
            let audience = audience.unwrap_or_else(|| remote.url().to_string());
            let entry =
                remote.add_publisher(&name, &TrustedPublisher { issuer, audience, repository, workflow, git_ref })?;
            context.show(&entry, |entry| print(std::slice::from_ref(entry)))
        }
        Action::Remove { name, id } => {
            remote.remove_publisher(&name, &id).and_then(|()| context.done(format!("Removed {id}")))
        }
    }
}

fn print(entries: &[PublisherEntry]) {
    let rows = entries.iter().cloned().map(|PublisherEntry { id, user, publisher: rule }| {
        [
            id,
            user.to_string(),
            rule.repository,
            rule.workflow,
            rule.git_ref.unwrap_or_else(|| "any".to_owned()),
            rule.issuer,
            rule.audience,
        ]
    });
    render::print_table(["ID", "AS", "REPOSITORY", "WORKFLOW", "REF", "ISSUER", "AUDIENCE"], rows);
}
