use registry_protocol::SkillName;
use registry_protocol::api::{PublisherEntry, PublisherLimits, TrustedPublisher, WithLimits};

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
        /// Only jobs that run in this deployment environment
        #[arg(long, value_name = "NAME")]
        environment: Option<String>,
        /// Also jobs of this event, which a stranger's pull request can start
        #[arg(long, value_name = "EVENT", value_parser = ["pull_request_target", "workflow_run"])]
        allow_event: Vec<String>,
    },
    /// Stop trusting a workflow, by its id
    Remove { name: SkillName, id: String },
}

pub(crate) fn run(args: Args, context: &Context) -> Exit {
    let remote = context.client()?.remote()?;
    match args.action {
        Action::List { name } => context.show(&remote.publishers_in_full(&name)?, |entries| print(entries)),
        Action::Add { name, repository, workflow, git_ref, issuer, audience, environment, allow_event } => {
            let audience = audience.unwrap_or_else(|| remote.url().to_string());
            let mut limits = PublisherLimits::default();
            (limits.environment, limits.allowed_events) = (environment, allow_event);
            let publisher = TrustedPublisher { issuer, audience, repository, workflow, git_ref };
            let entry = remote.add_limited_publisher(&name, &WithLimits::new(publisher, limits))?;
            let rule = &entry.body.publisher;
            for other in remote.publishers(&name).unwrap_or_default().iter().filter(|other| other.id != entry.body.id) {
                if (&other.publisher.repository, &other.publisher.workflow) == (&rule.repository, &rule.workflow) {
                    say!("warning: {} also trusts this workflow, and a job needs to match only one of them", other.id);
                    say!("hint: if this one replaces it, run `registry publisher remove {name} {}`", other.id);
                }
            }
            context.show(&entry, |entry| print(std::slice::from_ref(entry)))
        }
        Action::Remove { name, id } => {
            remote.remove_publisher(&name, &id).and_then(|()| context.done(format!("Removed {id}")))
        }
    }
}

fn print(entries: &[WithLimits<PublisherEntry>]) {
    let rows = entries.iter().cloned().map(|WithLimits { body, limits, .. }| {
        let PublisherEntry { id, user, publisher: rule } = body;
        [
            id,
            user.to_string(),
            rule.repository,
            rule.workflow,
            rule.git_ref.unwrap_or_else(|| "any".to_owned()),
            rule.issuer,
            rule.audience,
            limits.environment.unwrap_or_else(|| "any".to_owned()),
            limits.allowed_events.join(", "),
        ]
    });
    render::print_table(
        ["ID", "AS", "REPOSITORY", "WORKFLOW", "REF", "ISSUER", "AUDIENCE", "ENVIRONMENT", "ALSO ON"],
        rows,
    );
}
