use clap::CommandFactory;

use crate::context::Context;
use crate::output::{self, Exit};

#[derive(clap::Args)]
pub(crate) struct Args {
    shell: clap_complete::Shell,
}

pub(crate) fn run(args: Args, _: &Context) -> Exit {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut crate::Cli::command(), "registry", &mut script);
    output::data(&String::from_utf8_lossy(&script));
    Ok(0)
}
