use registry_protocol::SkillName;

use super::changes::Gate;
use super::follow::{Folders, follow};
use crate::context::Context;
use crate::output::Exit;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The collection to install and follow
    #[arg(long, value_name = "COLLECTION")]
    preset: SkillName,
    #[command(flatten)]
    folders: Folders,
    #[command(flatten)]
    gate: Gate,
}

pub(crate) fn run(Args { preset, folders, gate }: Args, context: &Context) -> Exit {
    let client = gate.client(context)?;
    let mut project = gate.project(&folders.into(), &client)?;
    project.use_likely_agents();
    let exit = follow(&client, &mut project, &preset, &gate, context)?;
    // The agent's list of skills is written once, and must not lack one that was not approved.
    if exit == 0 && !gate.dry_run {
        for file in project.add_project_files()? {
            say!("Wrote {file}");
        }
    }
    Ok(exit)
}
