mod extension;
mod server;

use std::sync::{Arc, Mutex, PoisonError};

use registry_runtime::{Error, Runtime};

use self::server::{Powers, serve};
use super::roots::{Roots, warn};
use crate::context::Context;
use crate::output::Exit;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Offer `skill_run`
    #[arg(long)]
    allow_run: bool,
    /// Offer `install_skill`, for skills from your registries that need no approval
    #[arg(long)]
    allow_install: bool,
    #[command(flatten)]
    roots: Roots,
}

/// Refreshes the skills after each change, for as long as the configuration asks for that.
fn follow(runtime: &Mutex<Runtime>) {
    loop {
        let mut runtime = runtime.lock().unwrap_or_else(PoisonError::into_inner);
        let watcher = runtime.watch().and_then(|it| it.map(|watcher| runtime.refresh().map(|()| watcher)).transpose());
        drop(runtime);
        match watcher {
            Ok(Some(watcher)) => watcher.wait(),
            Ok(None) => return,
            Err(error) => {
                say!("warning: {error}");
                std::thread::sleep(std::time::Duration::from_secs(5));
            }
        }
    }
}

pub(crate) fn run(args: Args, context: &Context) -> Exit {
    let options = args.roots.options(context)?;
    let runtime = Runtime::open(options.clone())?;
    warn(runtime.warnings());
    let runtime = Arc::new(Mutex::new(runtime));
    let followed = runtime.clone();
    std::thread::spawn(move || follow(&followed));

    let threads = tokio::runtime::Builder::new_current_thread().enable_time().build().map_err(Error::failed)?;
    let served = threads.block_on(serve(runtime, options, Powers { run: args.allow_run, install: args.allow_install }));
    threads.shutdown_background();
    served.map(|()| 0)
}
