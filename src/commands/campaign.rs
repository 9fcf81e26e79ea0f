use registry_client::{Remote, Result};
use registry_protocol::api::{NewHostBan, TraceQuery, Traced};

use super::revoke::{confirm, lines};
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
    /// Find the stored versions that match all that is given, newest first
    #[command(group(clap::ArgGroup::new("what").required(true).multiple(true)))]
    Search {
        /// A host that any file names, or one under it
        #[arg(long, group = "what")]
        host: Option<String>,
        /// A secret that is declared or read
        #[arg(long, group = "what", value_name = "NAME")]
        secret: Option<String>,
        /// A rule that has a finding
        #[arg(long, group = "what", value_name = "ID")]
        rule: Option<String>,
        /// Words in a row, whatever their case and punctuation
        #[arg(long, group = "what", value_name = "TEXT")]
        passage: Option<String>,
    },
    /// As an administrator, reject later uploads that name a host or one under it, and list the stored ones
    Ban {
        host: String,
        /// Authors see this, and so do the users of what is revoked
        #[arg(long)]
        reason: String,
        /// Also revoke the stored ones, for good
        #[arg(long)]
        revoke: bool,
        /// List the stored ones, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// As an administrator, lift a host's ban. What was revoked stays revoked
    Unban { host: String },
    /// List the banned hosts
    Bans,
}

pub(crate) fn run(args: Args, context: &Context) -> Exit {
    let remote = context.client()?.remote()?;
    match args.action {
        Action::Search { host, secret, rule, passage } => {
            let mut query = TraceQuery::default();
            (query.host, query.secret, query.rule, query.passage) = (host, secret, rule, passage);
            context.show(&search(&remote, query)?, |found| print("Found", found, ""))
        }
        Action::Ban { host, reason, revoke, dry_run } => {
            let mut wanted = NewHostBan::default();
            (wanted.host, wanted.reason, wanted.revoke, wanted.dry_run) = (host, reason, revoke, dry_run);
            ban(&remote, &wanted, context)
        }
        Action::Unban { host } => {
            remote.unban_host(&host)?;
            context.done(format!("{host} is no longer banned"))
        }
        Action::Bans => context.show(&remote.banned_hosts()?, |bans| {
            if bans.is_empty() {
                return say!("No host is banned.");
            }
            let rows = bans.iter().map(|ban| {
                [ban.host.clone(), render::day(ban.banned_at), ban.banned_by.to_string(), ban.reason.clone()]
            });
            render::print_table(["HOST", "SINCE", "BY", "WHY"], rows);
        }),
    }
}

fn search(remote: &Remote, mut query: TraceQuery) -> Result<Traced> {
    let mut all = remote.traces(&query)?;
    while let Some(cursor) = all.next_cursor.take() {
        query.cursor = Some(cursor);
        let page = remote.traces(&query)?;
        all.next_cursor = page.next_cursor.filter(|_| !page.items.is_empty());
        all.items.extend(page.items);
    }
    Ok(all)
}

fn print(verb: &str, found: &Traced, tense: &str) {
    out!("{verb} {}", render::count(found.items.len(), "version"));
    for line in lines(&found.items, tense) {
        out!("{line}");
    }
    if found.unsearched > 0 {
        say!(
            "warning: {} from before an upgrade can't be searched yet",
            render::count(found.unsearched as usize, "version")
        );
        say!("hint: the server is scanning them again; run this again later");
    }
}

fn ban(remote: &Remote, wanted: &NewHostBan, context: &Context) -> Exit {
    let (revokes, mut listed) = (wanted.revoke && !wanted.dry_run, None);
    if revokes && !context.yes {
        let mut preview = wanted.clone();
        preview.dry_run = true;
        let hits = listed.insert(remote.ban_host(&preview, None)?.items);
        confirm(
            &format!("This revokes {}, for good:", render::count(hits.len(), "version")),
            lines(hits, ""),
            context,
        )?;
    }
    context.show(&remote.ban_host(wanted, listed.as_deref())?, |found| {
        if !wanted.dry_run {
            out!("{} is banned, with every host under it", wanted.host);
        }
        print(if revokes { "Revoked" } else { "It is named in" }, found, if revokes { "was " } else { "" });
        if !wanted.revoke && !found.items.is_empty() {
            say!("hint: to revoke them, run this again with --revoke");
        }
    })
}
