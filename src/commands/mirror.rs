use std::path::{Path, PathBuf};

use indicatif::HumanBytes;
use registry_client::{BundleSummary, Bundled, Error, Remote, Result};
use registry_protocol::api::{AudienceMapping, Chosen, ExportRequest, ImportReply, MirrorGrant, MirrorStatus};
use registry_protocol::{Audience, Handle, NamePattern, RegistryKey};
use serde_json::json;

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
    /// Write a bundle: everything that you may read, or chosen skills. Every bundle has every revocation
    Export(Export),
    /// Check a bundle offline, and list what it holds
    Verify {
        file: PathBuf,
        /// The registry's key [default: the pinned one]
        #[arg(long)]
        key: Option<RegistryKey>,
    },
    /// Load a bundle into an offline mirror, as its administrator
    Import { file: PathBuf },
    /// Show how far behind a mirror is, and the size for `export --since`
    Status,
    /// Let a mirror's user or team read private skills
    Grant {
        /// A name, or a prefix as in 'acme-*'
        name: NamePattern,
        #[arg(value_name = "USER|TEAM")]
        account: Handle,
        /// Take the grant back
        #[arg(long)]
        remove: bool,
    },
    /// List a mirror's grants
    Grants,
    /// Give a mirror's user or team what the origin assigns to an audience
    Map {
        /// team:NAME or user:NAME, at the origin
        audience: Audience,
        #[arg(value_name = "USER|TEAM")]
        account: Handle,
        /// Take them out of it
        #[arg(long)]
        remove: bool,
    },
    /// List who on a mirror is in which of the origin's audiences
    Maps,
}

#[derive(clap::Args)]
struct Export {
    file: PathBuf,
    /// NAME, NAME@VERSION, or a prefix as in 'acme-*'
    #[arg(value_name = "SKILL", value_parser = chosen)]
    skills: Vec<Chosen>,
    /// The versions in skills.lock
    #[arg(long)]
    locked: bool,
    /// Only what is new since this log size, from `mirror status`. Named and locked skills always travel whole
    #[arg(long, value_name = "SIZE", default_value_t = 0, hide_default_value = true)]
    since: u64,
}

fn chosen(text: &str) -> Result<Chosen, String> {
    let (name, versions) = match text.contains('@') {
        true => exact(text).map(|(name, version)| (name.to_string(), vec![version]))?,
        false => (text.to_owned(), Vec::new()),
    };
    Ok(Chosen { name: name.parse::<NamePattern>().map_err(|error| error.to_string())?, versions, since: 0 })
}

pub(crate) fn run(args: Args, context: &Context) -> Exit {
    let remote = || context.client()?.remote();
    match args.action {
        Action::Export(args) => export(args, context),
        Action::Verify { file, key } => verify(&file, key, context),
        Action::Import { file } => import(&file, &remote()?, context),
        Action::Status => context.show(&remote()?.mirror_status()?, print_status),
        Action::Grant { name, account, remove } => {
            let done = format!("{account} {} read {name}", if remove { "has lost the grant to" } else { "may" });
            remote()?.set_mirror_grant(&MirrorGrant { account, name }, !remove)?;
            context.done(done)
        }
        Action::Map { audience, account, remove } => {
            let done = format!("{account} is {} {audience}", if remove { "no longer in" } else { "in" });
            remote()?.map_audience(&AudienceMapping { account, audience }, !remove)?;
            context.done(done)
        }
        Action::Maps => context.show(&remote()?.audience_mappings()?, |mappings| {
            let rows = mappings.iter().map(|mapping| [mapping.audience.to_string(), mapping.account.to_string()]);
            render::print_table(["AUDIENCE", "ACCOUNT"], rows);
        }),
        Action::Grants => context.show(&remote()?.mirror_grants()?, |grants| {
            let rows = grants.iter().map(|grant| [grant.name.to_string(), grant.account.to_string()]);
            render::print_table(["SKILLS", "READER"], rows);
        }),
    }
}

fn export(Export { file, mut skills, locked, since }: Export, context: &Context) -> Exit {
    let client = context.client()?;
    let remote = if locked {
        let (remote, versions, others) = client.project_to_read(".".as_ref())?.to_export()?;
        for name in &others {
            say!("warning: `{name}` is from another source, and is left out");
        }
        skills.extend(versions);
        remote
    } else {
        client.remote()?
    };
    let mut request = ExportRequest::default();
    (request.since, request.skills) = (if skills.is_empty() { since } else { 0 }, skills);
    request.with_dependencies = true;
    let (bar, mut private) = (output::meter(None), 0);
    let summary = remote.export(&request, &file, &mut |bytes, releases| {
        bar.set_position(bytes);
        private += releases.iter().filter(|release| release.private).count();
    });
    bar.finish_and_clear();
    context.show(&summary?, |summary| {
        out!("Wrote {}: {}", file.display(), describe(summary));
        if private > 0 {
            say!("warning: it holds {}, and is not encrypted", render::count(private, "private release"));
        }
    })
}

fn describe(summary: &BundleSummary) -> String {
    let scope = match summary.since {
        None => "chosen skills".to_owned(),
        Some(0) => "everything".to_owned(),
        Some(since) => format!("what is new since {since}"),
    };
    format!(
        "{}, {} and {}, {}; {scope}, at log size {}, signed {}",
        render::count(summary.release_count as usize, "release"),
        render::count(summary.revocations, "revocation"),
        render::count(summary.rotations, "key rotation"),
        HumanBytes(summary.bytes),
        summary.size,
        render::moment(summary.signed_at),
    )
}

fn length_of(file: &Path) -> Option<u64> {
    file.metadata().ok().map(|metadata| metadata.len())
}

fn verify(file: &Path, key: Option<RegistryKey>, context: &Context) -> Exit {
    let (bar, mut releases) = (output::meter(length_of(file)), Vec::<Bundled>::new());
    let summary = context.client()?.verify_bundle(file, key.as_ref(), &mut |bytes, more| {
        bar.set_position(bytes);
        releases.extend_from_slice(more);
    });
    bar.finish_and_clear();
    let summary = summary?;
    releases.sort_by(|a, b| (&a.name, &a.version).cmp(&(&b.name, &b.version)));
    let mut shown = json!(summary);
    if context.json {
        shown["releases"] = json!(releases);
    }
    context.show(&shown, |_| {
        let row = |release: &Bundled| {
            let size = release.size.map_or_else(|| "-".to_owned(), |size| HumanBytes(size).to_string());
            let state = format!("{}{}", release.state, if release.private { ", private" } else { "" });
            [release.name.to_string(), release.version.to_string(), size, state]
        };
        if !releases.is_empty() {
            render::print_table(["NAME", "VERSION", "SIZE", "STATE"], releases.iter().map(row));
        }
        out!("Verified, from {}: {}", summary.registry, describe(&summary));
        if summary.is_older {
            say!("warning: you have seen a longer log than this bundle's");
        }
    })
}

fn import(file: &Path, remote: &Remote, context: &Context) -> Exit {
    let bar = output::meter(length_of(file));
    let sent = bar.clone();
    let reply = remote.import(file, move |bytes| {
        sent.inc(bytes);
        if Some(sent.position()) == sent.length() {
            sent.set_message("the mirror is storing it");
        }
    });
    bar.finish_and_clear();
    let reply = reply.map_err(|error| match error.hint {
        Some(_) => error,
        None => Error::hint(error, "run it again; an import is all or nothing, and safe to repeat"),
    });
    context.show(&reply?, |ImportReply { releases, bytes, revoked, withdrawn, lacking, is_older, status }| {
        let new = render::count(*releases as usize, "new release");
        out!("Imported {new} ({}), and revoked {}", HumanBytes(*bytes), render::count(*revoked as usize, "version"));
        if !withdrawn.is_empty() {
            out!("Withdrew what is no longer public: {}", render::list(withdrawn));
        }
        if *is_older {
            say!("warning: the mirror has seen a longer log than this bundle's, and keeps it");
        }
        if !lacking.is_empty() {
            let names = lacking.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ");
            let count = render::count(status.behind as usize, "skill");
            say!("hint: the origin has more of {count}; to carry that too, run `registry mirror export FILE {names}`");
        }
        out!("Next time, export with --since {}", status.since);
    })
}

fn print_status(status: &MirrorStatus) {
    let signed = status.signed_at.map(|time| format!("{} ({} ago)", render::moment(time), render::age(time)));
    let facts = [
        ("origin", Some(format!("{} ({})", status.origin, if status.offline { "offline" } else { "following" }))),
        ("key", Some(status.key.to_string())),
        ("log size", Some(status.size.to_string())),
        ("as of", Some(signed.unwrap_or_else(|| "never".to_owned()))),
        ("behind on", Some(render::count(status.behind as usize, "skill"))),
        ("problem", status.problem.clone()),
        ("next export", if status.offline { Some(format!("--since {}", status.since)) } else { None }),
    ];
    let rows = facts.into_iter().filter_map(|(fact, value)| Some([fact.to_owned(), value?]));
    for line in render::table(rows) {
        out!("{line}");
    }
}
