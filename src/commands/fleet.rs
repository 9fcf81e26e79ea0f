use std::path::PathBuf;

use registry_client::{Error, Remote, Result};
use registry_protocol::api::{CheckIn, FleetQuery, FleetSkill, FleetSkillQuery, Incident, Machine, Page};
use registry_protocol::{Handle, SkillName, Version};

use super::changes::exact;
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
    /// List the machines that you may see, as they last reported
    List {
        /// Only those where an agent can find this skill
        #[arg(long, value_name = "NAME[@VERSION]")]
        skill: Option<String>,
        /// Only those that were last seen with a revoked skill on disk
        #[arg(long)]
        revoked: bool,
        /// Only those that have not been seen for this long, as in 7d
        #[arg(long, value_name = "DURATION")]
        stale: Option<String>,
        /// Only this user's
        #[arg(long)]
        user: Option<Handle>,
    },
    /// Count the machines that have each version
    Skills {
        /// Count unmanaged skills, by their content
        #[arg(long)]
        unmanaged: bool,
        /// Count what waits for approval
        #[arg(long, conflicts_with = "unmanaged")]
        pending: bool,
    },
    /// Show who had a revoked version, and who has confirmed that it is gone; with --json, as evidence
    Incident {
        #[arg(value_name = "NAME@VERSION", value_parser = exact)]
        version: (SkillName, Version),
    },
    /// Print the skills on those machines, in CycloneDX
    Sbom,
    /// Send a report that `sync --show-report` wrote, as one of your machines
    Upload { file: PathBuf },
    /// Delete all that a machine has reported
    Forget {
        /// Its id
        machine: String,
        /// Whose it is [default: yours]
        #[arg(long)]
        user: Option<Handle>,
    },
}

fn every<T>(mut page: impl FnMut(Option<String>) -> Result<Page<T>>) -> Result<Vec<T>> {
    let Page { mut items, mut next_cursor } = page(None)?;
    while next_cursor.is_some() {
        let next = page(next_cursor)?;
        next_cursor = next.next_cursor.filter(|_| !next.items.is_empty());
        items.extend(next.items);
    }
    Ok(items)
}

fn print_machines(machines: &[Machine]) {
    if machines.is_empty() {
        return say!("No machine matches.");
    }
    let row = |Machine { machine, user, last_seen, revoked, report, .. }: &Machine| {
        let skills = report.skills.iter().filter(|skill| skill.is_on_disk()).count();
        let (label, seen) = (render::shorten(&report.label, 30), format!("{} ago", render::age(*last_seen)));
        [
            user.to_string(),
            label,
            seen,
            report.client.clone(),
            render::list(&report.hooks),
            skills.to_string(),
            render::list(revoked),
            machine.clone(),
        ]
    };
    render::print_table(
        ["USER", "MACHINE", "SEEN", "CLIENT", "HOOKS", "SKILLS", "REVOKED", "ID"],
        machines.iter().map(row),
    );
}

fn print_skills(skills: &[FleetSkill]) {
    if skills.is_empty() {
        return say!("No machine reports any.");
    }
    let row = |skill: &FleetSkill| {
        let version =
            skill.version.clone().or(skill.content_digest.map(|digest| format!("{:.19}", digest.to_string())));
        let remarks = skill.revoked.then(|| "revoked".to_owned()).into_iter();
        let remarks: Vec<_> =
            remarks.chain(skill.release.iter().map(|release| format!("has the files of {release}"))).collect();
        [skill.name.clone(), version.unwrap_or_default(), skill.machines.to_string(), remarks.join(", ")]
    };
    render::print_table(["NAME", "VERSION", "MACHINES", ""], skills.iter().map(row));
}

fn print_incident(incident: &Incident) {
    let Incident { name, version, machines, users, exposed, unseen, forgotten, .. } = incident;
    out!("{name}@{version} was revoked at {}", render::moment(incident.revoked_at));
    out!("It was on {} of {}", render::count(*machines as usize, "machine"), render::count(*users as usize, "user"));
    out!("Still exposed: {exposed}, of which not seen since: {unseen}");
    if *forgotten > 0 {
        out!("Forgotten before they confirmed: {forgotten}");
    }
    for (secret, count) in incident.secrets() {
        out!("Rotate {secret}, on {}", render::count(count as usize, "machine"));
    }
    let rows = incident.exposures.iter().map(|it| {
        let until =
            it.until.map_or_else(|| format!("not confirmed; seen {} ago", render::age(it.last_seen)), render::moment);
        [it.user.to_string(), render::shorten(&it.label, 30), render::moment(it.from), until, render::list(&it.granted)]
    });
    if *machines > 0 {
        render::print_table(["USER", "MACHINE", "FROM", "UNTIL", "GRANTED"], rows);
    }
}

fn upload(remote: &Remote, file: &PathBuf) -> Result<String> {
    let unreadable = |cause: String| {
        Error::failed(format!("can't read {}: {cause}", file.display()))
            .hint("make it with `registry sync --show-report FILE`")
    };
    let text = std::fs::read_to_string(file).map_err(|error| unreadable(error.to_string()))?;
    let check_in: CheckIn =
        serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| unreadable(error.to_string()))?;
    remote.upload_check_in(&check_in)?;
    Ok(format!(
        "Uploaded the report of {}, from {}",
        check_in.report.unwrap_or_default().label,
        render::moment(check_in.made_at)
    ))
}

pub(crate) fn run(args: Args, context: &Context) -> Exit {
    let remote = context.client()?.remote()?;
    match args.action {
        Action::List { skill, revoked, stale, user } => {
            let mut query = FleetQuery::default();
            (query.skill, query.revoked, query.stale, query.user) =
                (skill, revoked, stale, user.map(|user| user.to_string()));
            let machines = every(|cursor| {
                query.cursor = cursor;
                remote.machines(&query)
            })?;
            context.show(&machines, |machines| print_machines(machines))
        }
        Action::Skills { unmanaged, pending } => {
            let mut query = FleetSkillQuery::default();
            query.kind = unmanaged.then_some("unmanaged").or(pending.then_some("pending")).map(str::to_owned);
            let skills = every(|cursor| {
                query.cursor = cursor;
                remote.fleet_skills(&query)
            })?;
            context.show(&skills, |skills| print_skills(skills))
        }
        Action::Incident { version: (name, version) } => {
            context.show(&remote.incident(&name, &version)?, |evidence| print_incident(&evidence.incident))
        }
        Action::Sbom => {
            output::json(&remote.fleet_sbom()?);
            Ok(0)
        }
        Action::Upload { file } => context.done(upload(&remote, &file)?),
        Action::Forget { machine, user } => {
            remote.forget_machine(&user.map_or_else(|| remote.whoami().map(|me| me.handle), Ok)?, &machine)?;
            context.done(format!("Forgot {machine}; if it still syncs, it will report again"))
        }
    }
}
