use std::path::PathBuf;

use registry_client::Error;

use crate::context::{Context, ask};
use crate::output::Exit;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The skill's folder
    folder: PathBuf,
    /// Take the mark off
    #[arg(long)]
    undo: bool,
}

pub(crate) fn run(Args { folder, undo }: Args, context: &Context) -> Exit {
    let entry = if undo { None } else { Some(registry_runtime::entry_key(&folder)?) };
    let secrets = format!("the secrets of the entry `{}`", entry.as_deref().unwrap_or_default());
    let heading = format!("The scripts in {} will run outside the sandbox, with {secrets}.", folder.display());
    if !undo && !context.yes && !ask(&heading, Vec::new(), "Is it your own work?") {
        return Err(Error::new(
            registry_client::ErrorKind::NeedsApproval,
            format!("{} was not marked", folder.display()),
        )
        .hint(format!("if it is your own work, add --yes; its scripts then run outside the sandbox, with {secrets}")));
    }
    context.client()?.mark_own(&folder, entry)?;
    context.done(format!(
        "{} runs {}",
        folder.display(),
        if undo { "in the sandbox".to_owned() } else { format!("on the host, with {secrets}") }
    ))
}
