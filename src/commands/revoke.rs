use registry_client::{Error, ErrorKind, Remote, Result};
use registry_protocol::api::{Sweep, SweepTarget, Swept, VersionState};
use registry_protocol::{ContentDigest, Handle, SkillName, Version};

use super::changes::exact;
use crate::context::{Context, ask, has_terminal};
use crate::output::{self, Exit};
use crate::render;

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("what").required(true)))]
pub(crate) struct Args {
    #[arg(value_name = "NAME@VERSION", value_parser = exact, group = "what")]
    version: Option<(SkillName, Version)>,
    /// As an administrator, also ban that version's exact content under every name
    #[arg(long, requires = "version", conflicts_with_all = ["content", "publisher"])]
    ban: bool,
    /// As an administrator, ban the content with this digest under every name
    #[arg(long, value_name = "DIGEST", group = "what")]
    content: Option<ContentDigest>,
    /// As an administrator, revoke all that this user uploaded, or that this user or team owns
    #[arg(long, value_name = "USER", group = "what")]
    publisher: Option<Handle>,
    /// Its users see this
    #[arg(long)]
    reason: String,
    /// Show what it would hit, and change nothing
    #[arg(long)]
    dry_run: bool,
}

/// `tense` goes before the state that each had.
pub(super) fn lines(hits: &[Swept], tense: &str) -> Vec<String> {
    render::table(
        hits.iter().map(|hit| {
            [format!("  {}@{}", hit.name, hit.version), hit.owner.to_string(), format!("{tense}{}", hit.state)]
        }),
    )
}

pub(super) fn confirm(heading: &str, lines: Vec<String>, context: &Context) -> Result<()> {
    if context.yes || ask(heading, lines.clone(), "Go on?") {
        return Ok(());
    }
    if !has_terminal() {
        say!("{heading}");
        output::block(lines);
    }
    Err(Error::new(ErrorKind::NeedsApproval, "nothing was revoked").hint("to go on, add --yes"))
}

/// Gives the other versions that go with it.
fn confirm_twins(remote: &Remote, (name, version): &(SkillName, Version), context: &Context) -> Result<Vec<String>> {
    let detail = remote.skill(name)?;
    let twins: Vec<_> = detail.twins_of(version).map(|twin| format!("{name}@{twin}")).collect();
    if !twins.is_empty() {
        let lines = twins.iter().map(|twin| format!("  {twin}")).collect();
        confirm(&format!("These have the same files as {version}, so they are revoked with it:"), lines, context)?;
    }
    Ok(twins)
}

pub(crate) fn run(Args { version, ban, content, publisher, reason, dry_run }: Args, context: &Context) -> Exit {
    let client = context.client()?;
    let (remote, target) = match (version, content.map(SweepTarget::Content).or(publisher.map(SweepTarget::Publisher)))
    {
        (_, Some(target)) => (client.remote()?, target),
        (Some((name, version)), None) if ban => {
            let remote = client.locate(&name)?;
            let content = remote.version(&name, &version)?.summary.content_digest;
            (remote, SweepTarget::Content(content))
        }
        (Some(version), None) if !dry_run => {
            let remote = client.locate(&version.0)?;
            let twins = confirm_twins(&remote, &version, context)?;
            let exit = super::yank::set_state(&remote, version, VersionState::Revoked, reason, context)?;
            for twin in &twins {
                say!("{twin} has the same files, and went with it");
            }
            return Ok(exit);
        }
        (Some((name, version)), None) => {
            return context.show(&client.locate(&name)?.impact(&name, &version)?, |impact| {
                out!("Would revoke {name}@{version}");
                for line in impact.in_words() {
                    out!("  {line}");
                }
            });
        }
        (None, None) => output::wrong_usage("name a version, --content or --publisher"),
    };

    let mut sweep = Sweep { target, reason, dry_run: true };
    let mut hits = remote.sweep(&sweep)?;
    if !dry_run {
        confirm(
            &format!("This revokes {}, for good:", render::count(hits.len(), "version")),
            lines(&hits, ""),
            context,
        )?;
        sweep.dry_run = false;
        hits = if context.yes { remote.sweep(&sweep)? } else { remote.sweep_listed(&sweep, &hits)? };
    }
    context.show(&hits, |hits| {
        out!("{} {}", if dry_run { "Would revoke" } else { "Revoked" }, render::count(hits.len(), "version"));
        for line in lines(hits, if dry_run { "" } else { "was " }) {
            out!("{line}");
        }
        match &sweep.target {
            _ if dry_run => {}
            SweepTarget::Content(content) => out!("{content} is banned under every name"),
            SweepTarget::Publisher(user) => {
                say!("hint: to stop a user's new uploads too, run `registry user disable {user}`")
            }
        }
    })
}
