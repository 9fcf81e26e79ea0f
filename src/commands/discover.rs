use registry_runtime::Skill;

use super::roots::{Roots, warn};
use crate::context::Context;
use crate::output::Exit;
use crate::render;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    roots: Roots,
}

pub(crate) fn run(args: Args, context: &Context) -> Exit {
    let runtime = args.roots.open(context)?;
    warn(runtime.warnings());
    context.show(&runtime.skills(), |skills| {
        if skills.is_empty() {
            return say!("No skill was found. `registry path` shows where it looked.");
        }
        let row = |skill: &Skill| {
            [skill.name.clone(), render::source(skill), render::status(skill), render::path(&skill.path)]
        };
        render::print_table(["NAME", "SOURCE", "STATUS", "FOLDER"], skills.iter().map(row));
    })
}
