use registry_client::{Error, ErrorKind, Remote, Result};
use registry_protocol::api::{
    Case, Decision, Likeness, NewWaiver, Original, QueueItem, QueueQuery, Verdict, VersionState,
};
use registry_protocol::{Hash, Severity, SkillName, Version};
use registry_scanner::FileDiff;
use serde_json::json;

use super::changes::exact;
use crate::context::{Context, ask, has_terminal};
use crate::output::{self, Exit};
use crate::render;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List what waits for a reviewer, worst first
    List {
        /// Part of a name, a publisher or a rule
        query: Option<String>,
        /// held, published, or rejected for requests for a second look
        #[arg(long)]
        state: Option<VersionState>,
        /// Only this severity or worse
        #[arg(long)]
        severity: Option<Severity>,
    },
    /// Show what is new in a version
    Show(Target),
    /// Show what one run of an upstream brought
    Batch { number: i64 },
    /// Sign and publish held versions
    Approve(DecideMany),
    /// Turn held versions down
    Reject(DecideMany),
    /// Take published versions off the queue
    #[command(visible_alias = "ack")]
    Acknowledge(Decide),
    /// Approve published versions for those who let reviewers approve for them
    Endorse(Decide),
    /// Take a central approval back. The version stays where it is installed
    Unendorse(Target),
    /// Accept one finding for this skill, for as long as that content is unchanged
    Waive {
        #[command(flatten)]
        target: Target,
        /// The finding's id, from `review show`
        finding: String,
        #[arg(long)]
        reason: String,
        /// End the waiver after this many days
        #[arg(long)]
        days: Option<u32>,
    },
    /// Withdraw a waiver
    Unwaive {
        #[command(flatten)]
        target: Target,
        finding: String,
    },
    /// As its author, ask for a second look at a held or rejected version
    Appeal {
        #[command(flatten)]
        target: Target,
        #[arg(long)]
        reason: String,
    },
}

#[derive(clap::Args)]
struct Target {
    #[arg(value_name = "NAME@VERSION", value_parser = exact)]
    version: (SkillName, Version),
}

#[derive(clap::Args)]
struct Decide {
    #[arg(value_name = "NAME@VERSION", value_parser = exact, required = true)]
    versions: Vec<(SkillName, Version)>,
    /// The author sees it. An approval's reason is signed into the release, for all its users to read
    #[arg(long)]
    reason: String,
}

#[derive(clap::Args)]
struct DecideMany {
    #[arg(value_name = "NAME@VERSION", value_parser = exact, required_unless_present = "batch")]
    versions: Vec<(SkillName, Version)>,
    /// Every version of this batch that still waits
    #[arg(long, value_name = "NUMBER")]
    batch: Option<i64>,
    /// The author sees it. An approval's reason is signed into the release, for all its users to read
    #[arg(long)]
    reason: String,
}

impl DecideMany {
    /// A serious finding is approved only by its version's name.
    fn listed(self, remote: &Remote, verdict: Verdict) -> Result<Decide> {
        let mut versions = self.versions;
        for version in
            self.batch.map(|number| remote.batch(number)).transpose()?.into_iter().flat_map(|batch| batch.versions)
        {
            let QueueItem { name, version, severity, .. } = version.case.item;
            if versions.contains(&(name.clone(), version.clone())) {
                continue;
            }
            if verdict == Verdict::Approve && severity >= Severity::High {
                say!("warning: {name}@{version} is left waiting, as it is rated {severity}; to approve it, name it");
            } else {
                versions.push((name, version));
            }
        }
        Ok(Decide { versions, reason: self.reason })
    }
}

pub(crate) fn run(args: Args, context: &Context) -> Exit {
    let remote = context.client()?.remote()?;
    match args.action {
        Action::List { query: q, state, severity } => {
            let mut query = QueueQuery::default();
            (query.q, query.state, query.severity) =
                (q, state.map(|state| state.to_string()), severity.map(|severity| severity.to_string()));
            context.show(&whole_queue(&remote, query)?, |items| print_queue(items))
        }
        Action::Show(Target { version: (name, version) }) => {
            let case = remote.case(&name, &version)?;
            let likeness = match remote.likeness(&name, &version) {
                // A registry of release 0.1.0 doesn't compare skills.
                Err(error) if error.kind == ErrorKind::NotFound => Likeness::default(),
                likeness => likeness?,
            };
            let mut differences = Vec::new();
            if let Some(original) = &likeness.original {
                let (old, new) =
                    (remote.read_unsigned(&original.name, &original.version)?, remote.read_unsigned(&name, &version)?);
                differences = registry_scanner::diff(old.tree(), new.tree());
            }
            let mut shown = json!(case);
            (shown["likeness"], shown["differences"]) = (json!(likeness), json!(differences));
            context.show(&shown, |_| {
                print_case(&case, &remote);
                print_likeness(&likeness, &differences);
                say!("hint: the files and the diff are at {}/review/{name}/{version}", remote.url());
            })
        }
        Action::Batch { number } => context.show(&remote.batch(number)?, |batch| {
            super::upstream::print_run(&batch.source, &batch.run);
            for version in &batch.versions {
                out!("");
                print_case(&version.case, &remote);
                out!("  files: {}", render::shorten(&version.files.join(", "), 400));
            }
            if !batch.versions.is_empty() {
                say!("hint: `registry review approve --batch {number} --reason TEXT` approves them");
            }
        }),
        Action::Approve(args) => {
            decide(args.listed(&remote, Verdict::Approve)?, Verdict::Approve, "signed and published", &remote, context)
        }
        Action::Reject(args) => {
            decide(args.listed(&remote, Verdict::Reject)?, Verdict::Reject, "rejected", &remote, context)
        }
        Action::Acknowledge(args) => decide(args, Verdict::Acknowledge, "acknowledged", &remote, context),
        Action::Endorse(Decide { versions, reason }) => {
            for (name, version) in &versions {
                remote.endorse(name, version, Some(reason.clone()))?;
            }
            let labels: Vec<_> = versions.iter().map(|(name, version)| format!("{name}@{version}")).collect();
            context.done(format!("Endorsed {}", labels.join(", ")))
        }
        Action::Unendorse(Target { version: (name, version) }) => {
            remote.endorse(&name, &version, None)?;
            context.done(format!("{name}@{version} no longer has a central approval"))
        }
        Action::Waive { target: Target { version: (name, version) }, finding, reason, days } => {
            let fingerprint = fingerprint(&remote.case(&name, &version)?, &finding)?;
            remote.waive(&name, &version, &NewWaiver { fingerprint, reason, days })?;
            context.done(format!("Waived {fingerprint:.8} for {name}"))
        }
        Action::Unwaive { target: Target { version: (name, version) }, finding } => {
            remote.withdraw_waiver(&name, fingerprint(&remote.case(&name, &version)?, &finding)?)?;
            context.done(format!("Withdrew the waiver of {finding} for {name}"))
        }
        Action::Appeal { target: Target { version: (name, version) }, reason } => {
            remote.appeal(&name, &version, reason)?;
            context.done(format!("A reviewer will take a second look at {name}@{version}"))
        }
    }
}

fn whole_queue(remote: &Remote, mut query: QueueQuery) -> Result<Vec<QueueItem>> {
    let mut items = Vec::new();
    loop {
        let page = remote.queue(&query)?;
        query.cursor = if page.items.is_empty() { None } else { page.next_cursor };
        items.extend(page.items);
        if query.cursor.is_none() {
            return Ok(items);
        }
    }
}

fn print_queue(items: &[QueueItem]) {
    if items.is_empty() {
        return say!("Nothing waits for review.");
    }
    let row = |item: &QueueItem| {
        let mut why = item.reasons.clone();
        if item.appeal.is_some() {
            why.push("second look".to_owned());
        }
        [
            item.severity.to_string(),
            format!("{}@{}", item.name, item.version),
            item.state.to_string(),
            item.publisher.to_string(),
            why.join(", "),
        ]
    };
    render::print_table(["SEVERITY", "VERSION", "STATE", "PUBLISHER", "WHY"], items.iter().map(row));
}

fn print_case(Case { item, baseline, gains, new_findings, repeated, waivers, .. }: &Case, remote: &Remote) {
    out!("{}@{}, from {}, is {}: {}", item.name, item.version, item.publisher, item.state, render::list(&item.reasons));
    // A registry of release 0.1.0 keeps only the last of each.
    if let Ok(events) = remote.history(&item.name, &item.version) {
        for event in events {
            let did = if event.action == "version.appeal" { "asks for a second look" } else { "decided" };
            out!("{} {did}: {}", event.actor, event.detail);
        }
    } else {
        if let Some(review) = &item.review {
            out!("{} decided: {}", review.reviewer, review.reason);
        }
        if let Some(appeal) = &item.appeal {
            out!("The author asks for a second look: {appeal}");
        }
    }
    out!("");
    out!(
        "{}:",
        baseline.as_ref().map_or_else(|| "Everything is new".to_owned(), |baseline| format!("New since {baseline}"))
    );
    for line in render::gains(gains) {
        out!("{line}");
    }
    for finding in new_findings {
        let age = if repeated.contains(&finding.fingerprint) { "  (not new)" } else { "" };
        out!("  {:.8}  {}  {}  {}{age}", finding.fingerprint, finding.severity, finding.rule, finding.location());
        if let Some(excerpt) = &finding.excerpt {
            out!("            | {excerpt}");
        }
    }
    for waiver in waivers {
        out!("  {:.8}  waived  {}  {}: {}", waiver.fingerprint, waiver.rule, waiver.path, waiver.review.reason);
    }
}

fn print_likeness(Likeness { original, passages, burst, .. }: &Likeness, differences: &[FileDiff]) {
    for passage in passages {
        out!("");
        out!("This passage is also in {}:", render::list(&passage.skills));
        out!("  | {}", passage.text);
    }
    if !burst.is_empty() {
        out!("");
        out!("Its publisher's account was new, and in the day before published {}", render::list(burst));
    }
    if let Some(Original { name, version, owner }) = original {
        out!("");
        out!(
            "It is a near copy of {name}@{version} by {owner}{}",
            if differences.is_empty() { ", with the same files" } else { ", but for:" }
        );
        differences.iter().for_each(super::diff::print);
    }
}

fn fingerprint(case: &Case, start: &str) -> Result<Hash> {
    let findings = case.new_findings.iter().chain(&case.other_findings).map(|finding| finding.fingerprint);
    let all = findings.chain(case.waivers.iter().map(|waiver| waiver.fingerprint));
    let matching: std::collections::BTreeSet<_> = all.filter(|hash| hash.to_string().starts_with(start)).collect();
    if matching.len() == 1
        && let Some(only) = matching.first()
    {
        return Ok(*only);
    }
    Err(Error::failed(format!("`{start}` is not the id of exactly one finding"))
        .hint("`registry review show` lists them"))
}

/// Tells of rejected versions with the same files, and at a terminal asks whether to go on.
fn check_twins(remote: &Remote, name: &SkillName, version: &Version, context: &Context) -> Result<()> {
    // If the case can't be read, the decision itself will say why.
    let mut twins = remote.case(name, version).map(|case| case.item.reasons).unwrap_or_default();
    twins.retain(|reason| reason.starts_with("same files as the rejected"));
    if twins.is_empty() || context.yes || !has_terminal() {
        for twin in twins {
            say!("warning: {name}@{version} has the {twin}");
        }
    } else if !ask(&format!("{name}@{version} has the"), twins, "Approve it anyway?") {
        return Err(Error::new(ErrorKind::NeedsApproval, format!("{name}@{version} was not approved")));
    }
    Ok(())
}

fn decide(
    Decide { versions, reason }: Decide,
    verdict: Verdict,
    outcome: &str,
    remote: &Remote,
    context: &Context,
) -> Exit {
    let (decision, mut results, mut exit) = (Decision { verdict, reason }, Vec::new(), 0);
    for (name, version) in versions {
        let checked = if verdict == Verdict::Approve { check_twins(remote, &name, &version, context) } else { Ok(()) };
        let error = checked.and_then(|()| remote.decide(&name, &version, &decision)).err();
        match &error {
            Some(error) => exit = exit.max(output::failure(error)),
            None if !context.json => out!("{name}@{version} is {outcome}"),
            None => {}
        }
        results.push(error.map_or_else(
            || json!({ "name": name, "version": version }),
            |error| json!({ "name": name, "version": version, "error": error }),
        ));
    }
    context.show(&results, |_| {})?;
    Ok(exit)
}
