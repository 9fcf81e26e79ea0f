use registry_runtime::Runtime;

use super::roots::{Roots, warn};
use crate::context::Context;
use crate::output::Exit;
use crate::render;

/// In characters.
pub(super) const LIST_BUDGET: usize = 16_000;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Give these skills' whole instructions [default: those of --agent-config, or else a list of all]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// List only the skills that suit this task, best first
    #[arg(long, value_name = "TEXT", conflicts_with = "names", allow_hyphen_values = true)]
    query: Option<String>,
    /// The most skills to list for it
    #[arg(long, value_name = "N", default_value = "5", requires = "query")]
    top: std::num::NonZeroUsize,
    /// The most characters to print [default: 16000 for a list, and no limit for instructions]
    #[arg(long, value_name = "CHARS")]
    budget: Option<usize>,
    #[command(flatten)]
    roots: Roots,
}

pub(crate) fn run(Args { names, query, top, budget, roots }: Args, context: &Context) -> Exit {
    let options = roots.options(context)?;
    let names = if names.is_empty() { options.only.clone() } else { Some(names) };
    let runtime = Runtime::open(options)?;
    let prompt = match (query, names) {
        (Some(request), _) => runtime.listing_for(&request, top.get(), budget.unwrap_or(LIST_BUDGET)),
        (None, Some(names)) => runtime.instructions(&names, budget.unwrap_or(usize::MAX)),
        (None, None) => runtime.listing(budget.unwrap_or(LIST_BUDGET)),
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
