use registry_runtime::Runtime;

use super::roots::{Roots, warn};
use crate::context::Context;
use crate::output::Exit;
use crate::render;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Give these skills' whole instructions [default: those of --agent-config, or else a list of all]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// The most characters to print [default: 16000 for a list, and no limit for instructions]
    #[arg(long, value_name = "CHARS")]
    budget: Option<usize>,
    #[command(flatten)]
    roots: Roots,
}

pub(crate) fn run(Args { names, budget, roots }: Args, context: &Context) -> Exit {
    let options = roots.options(context)?;
    let names = if names.is_empty() { options.only.clone() } else { Some(names) };
    let runtime = Runtime::open(options)?;
    let prompt = match names {
        Some(names) => runtime.instructions(&names, budget.unwrap_or(usize::MAX)),
        None => runtime.listing(budget.unwrap_or(16_000)),
    };
    warn(&[runtime.warnings(), &prompt.warnings].concat());
    if prompt.left_out > 0 {
        say!("warning: the budget left out {}", render::count(prompt.left_out, "skill"));
    }
    context.show(&prompt, |prompt| {
        for line in prompt.text.lines() {
            out!("{line}");
        }
    })
}
