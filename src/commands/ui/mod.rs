//! A page for this machine's skills. It can grant, so `guard` lets in only the browser that opened its link.

mod agents;
mod approvals;
mod files;
mod grants;
mod guard;
mod install;
mod page;
mod serve;
mod settings;
mod skill;
mod skills;

use std::time::Duration;

use hyper::Method;
use registry_client::{Error, ErrorKind, Result};
use registry_runtime::Runtime;

use self::page::{Reply, Visit};
use super::roots::Roots;
use crate::context::Context;
use crate::output::Exit;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The port on 127.0.0.1 [default: any free one]
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,
    /// End after this long with no request from your browser
    #[arg(long, value_name = "TIME", default_value = "30m", value_parser = humantime::parse_duration)]
    idle: Duration,
    #[command(flatten)]
    roots: Roots,
}

/// Only a POST changes anything.
fn route(method: &Method, page: &str, visit: &Visit) -> Result<Reply> {
    match (method.as_str(), page) {
        ("GET", "") => skills::list(visit),
        ("POST", "create") => skills::create(visit),
        ("POST", "enable") => skills::set_enabled(visit),
        ("GET", "skill") => skill::show(visit),
        ("GET", "file") => files::show(visit),
        ("POST", "file") => files::save(visit),
        ("POST", "setting") => settings::change(visit),
        ("POST", "grant") => grants::add(visit),
        ("POST", "ungrant") => grants::remove(visit),
        ("POST", "wallet") => grants::set_wallet(visit),
        ("GET", "install") => install::search(visit),
        ("POST", "install") => install::install(visit),
        ("GET", "approvals") => approvals::list(visit),
        ("POST", "approve") => approvals::approve(visit),
        ("POST", "update") => approvals::update(visit),
        ("GET", "agents") => agents::list(visit),
        ("POST", "agents") => agents::change(visit),
        ("POST", "quit") => Ok(Reply::Quit),
        _ => Err(Error::new(ErrorKind::NotFound, "there is no such page")),
    }
}

pub(crate) fn run(args: Args, context: &Context) -> Exit {
    let options = args.roots.options(context)?;
    Runtime::open(options.clone())?;
    let listener = std::net::TcpListener::bind(("127.0.0.1", args.port)).map_err(|error| {
        Error::failed(format!("can't listen on port {}: {error}", args.port))
            .hint("choose another --port, or leave it out")
    })?;
    let guard = guard::Guard::new(listener.local_addr().map_err(Error::failed)?)?;
    let idle = humantime::format_duration(args.idle);
    say!("Open this link in your browser. It works once. The page ends after {idle} unused, or with Ctrl-C.");
    context.show(&serde_json::json!({ "url": guard.link() }), |_| out!("{}", guard.link()))?;
    let was_idle = serve::serve(listener, guard, options, args.idle).map_err(Error::failed)?;
    say!("The page has ended{}.", if was_idle { format!(", after {idle} unused") } else { String::new() });
    Ok(0)
}
