use registry_runtime::RunRecord;

use super::roots::Roots;
use crate::context::Context;
use crate::output::Exit;
use crate::render;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only this skill's
    name: Option<String>,
    /// How many of the latest to list
    #[arg(long, value_name = "N", default_value_t = 20)]
    limit: usize,
    #[command(flatten)]
    roots: Roots,
}

pub(crate) fn run(Args { name, limit, roots }: Args, context: &Context) -> Exit {
    let mut runs = roots.open(context)?.runs()?;
    runs.retain(|run| name.as_ref().is_none_or(|name| *name == run.skill));
    context.show(&&runs[runs.len().saturating_sub(limit)..], |runs| {
        if runs.is_empty() {
            return say!("No run is recorded.");
        }
        let row = |run: &RunRecord| {
            let mut refused: Vec<_> = run.refused.iter().map(|refusal| refusal.message.as_str()).collect();
            refused.dedup();
            [
                render::moment(run.started_at),
                run.version.as_ref().map_or_else(|| run.skill.clone(), |version| format!("{}@{version}", run.skill)),
                run.script.clone(),
                run.code.map_or_else(|| "-".to_owned(), |code| code.to_string()),
                if run.sandbox.is_none() { "any, on the host".to_owned() } else { render::list(&run.hosts) },
                if refused.is_empty() { "-".to_owned() } else { refused.join("; ") },
            ]
        };
        render::print_table(["STARTED", "SKILL", "SCRIPT", "EXIT", "HOSTS", "REFUSED"], runs.iter().map(row));
    })
}
