use std::path::PathBuf;
use std::time::Duration;

use registry_client::{Error, ErrorKind, OutsideOptions, Remote, Result};
use registry_protocol::api::{Upstream, UpstreamRun};
use serde_json::json;

use super::{import, uploads};
use crate::context::Context;
use crate::output::{self, Exit};
use crate::render;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Have the registry follow a source, and bring its skills. Run it again to change the flags
    Add {
        #[command(flatten)]
        source: Box<import::Args>,
        /// Release a change that gains nothing over an approved version after this long, as in 3d
        #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
        release_after: Option<Duration>,
    },
    /// List the upstreams, each with its last run
    List,
    /// Stop following one. Its skills stay
    Remove {
        /// Its id or its address
        upstream: String,
    },
    /// Bring every change, fetching from this machine
    Sync {
        /// Their ids or addresses [default: all]
        upstreams: Vec<String>,
        /// PEM certificates to trust for an index or a registry, beside the system's
        #[arg(long, value_name = "FILE")]
        ca_file: Option<PathBuf>,
        /// Show what has changed, and store nothing
        #[arg(long)]
        dry_run: bool,
    },
}

fn named(all: &[Upstream], text: &str) -> Result<Vec<Upstream>> {
    let bare = |address: &str| address.trim_end_matches('/').trim_end_matches(".git").to_owned();
    let address = bare(&registry_client::upstream_address(text));
    let found: Vec<_> =
        all.iter().filter(|it| it.id.to_string() == text || bare(&it.settings.source) == address).cloned().collect();
    if found.is_empty() {
        return Err(Error::new(ErrorKind::NotFound, format!("`{text}` is no upstream"))
            .hint("`registry upstream list` shows them"));
    }
    Ok(found)
}

pub(super) fn print_run(source: &str, run: &UpstreamRun) {
    if let Some(error) = &run.error {
        return say!("error: {source}: {error}");
    }
    out!("{source}: {}", run.tally());
    if run.rewritten {
        out!("  its history was rewritten: the last run's commit is no longer in it");
    }
    for skill in run.skills.iter().filter(|skill| skill.change != "unchanged") {
        let name = skill.name.as_ref().map(ToString::to_string).unwrap_or_default();
        let version = skill
            .version
            .as_ref()
            .filter(|_| skill.change != "failed")
            .map(|version| format!("@{version}"))
            .unwrap_or_default();
        let stays = if skill.change == "deleted" { "; its versions stay here" } else { "" };
        out!("  {:7}  {name}{version}  {}{stays}", skill.change, skill.place);
        for remark in &skill.remarks {
            out!("             {remark}");
        }
    }
    for note in &run.notes {
        out!("  {note}");
    }
}

fn sync(remote: &Remote, upstreams: &[Upstream], access: &OutsideOptions, dry_run: bool, context: &Context) -> Exit {
    let (policy, mut results, mut exit) = (uploads::policy_of(remote)?, Vec::new(), 0);
    for upstream in upstreams {
        let mut run = registry_client::follow_upstream(upstream, access.clone(), &policy, &mut |skill, mut query| {
            query.dry_run = dry_run;
            remote.publish(skill, &query)
        });
        if !dry_run {
            run = remote.record_run(upstream.id, &run)?;
        }
        exit |= u8::from(run.error.is_some() || run.skills.iter().any(|skill| skill.change == "failed"));
        if !context.json {
            print_run(&upstream.settings.source, &run);
        }
        if let Some(batch) = run.batch {
            say!(
                "hint: `registry review batch {batch}` shows what it brought, as does {}/batches/{batch}",
                remote.url()
            );
        }
        results.push(json!({ "id": upstream.id, "source": upstream.settings.source, "run": run }));
    }
    context.show(&results, |_| {}).map(|_| exit)
}

fn print_list(upstreams: &[Upstream]) {
    if upstreams.is_empty() {
        return say!("The registry follows no upstream.");
    }
    let row = |Upstream { id, settings, scheduled, last_run, waiting }: &Upstream| {
        let outcome = |run: &UpstreamRun| {
            run.error.as_ref().map_or_else(|| run.tally(), |error| format!("failed: {}", render::shorten(error, 60)))
        };
        let last =
            last_run.as_ref().map_or("-".to_owned(), |run| format!("{} ago: {}", render::age(run.at), outcome(run)));
        let waiting: Vec<_> = waiting.iter().map(|(batch, count)| format!("{count} in batch {batch}")).collect();
        let by = if *scheduled { "the server" } else { "hand" };
        [id.to_string(), settings.source.clone(), by.to_owned(), last, render::list(&waiting)]
    };
    render::print_table(["ID", "SOURCE", "SYNCED BY", "LAST RUN", "WAITING"], upstreams.iter().map(row));
}

pub(crate) fn run(args: Args, context: &Context) -> Exit {
    let remote = context.client()?.remote()?;
    let all = remote.upstreams()?;
    match args.action {
        Action::Add { source, .. } if source.upload.dry_run => import::run(*source, context),
        Action::Add { source, release_after } => {
            // A mistyped address is not remembered.
            source.open(context)?;
            let mut settings = source.as_upstream();
            settings.release_after = release_after.map(|wait| wait.as_secs());
            let upstream = remote.add_upstream(&settings)?;
            let by =
                if upstream.scheduled { "the server syncs it" } else { "`registry upstream sync` brings its changes" };
            say!("Following {} as upstream {}; {by}", upstream.settings.source, upstream.id);
            sync(&remote, &[upstream], &import::access(source.ca_file.clone()), false, context)
        }
        Action::List => context.show(&all, |all| print_list(all)),
        Action::Remove { upstream } => {
            let [only] = &named(&all, &upstream)?[..] else {
                output::wrong_usage("several upstreams have that address; name one by its id")
            };
            remote.remove_upstream(only.id)?;
            context.done(format!("No longer following {}; its skills stay", only.settings.source))
        }
        Action::Sync { upstreams, ca_file, dry_run } => {
            let chosen = upstreams.iter().map(|text| named(&all, text)).collect::<Result<Vec<_>>>()?.concat();
            let mut access = import::access(ca_file);
            // A token is for one source.
            if chosen.len() != 1 && access.token.take().is_some() {
                say!("warning: REGISTRY_IMPORT_TOKEN is sent only when you name one upstream");
            }
            if all.is_empty() {
                say!("The registry follows no upstream.");
            }
            sync(&remote, if upstreams.is_empty() { &all } else { &chosen }, &access, dry_run, context)
        }
    }
}
