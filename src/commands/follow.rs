use registry_client::{Agent, Client, Project, Question};
use registry_protocol::SkillName;

use super::changes::{Gate, print_change, report, warn_of_unseen};
use crate::context::{Context, Place, warn};
use crate::output::Exit;

#[derive(clap::Args)]
pub(crate) struct Args {
    collection: SkillName,
    /// Stop following it. Its skills stay
    #[arg(long)]
    stop: bool,
    #[command(flatten)]
    folders: Folders,
    #[command(flatten)]
    gate: Gate,
}

#[derive(clap::Args)]
pub(super) struct Folders {
    /// The folder that holds the skills
    #[arg(long, value_name = "DIR")]
    dir: Vec<std::path::PathBuf>,
    /// The folder that an agent reads: claude-code, codex, cursor, …
    #[arg(long, short, value_name = "AGENT", value_delimiter = ',')]
    agent: Vec<Agent>,
    /// Give this folder a skills.lock of its own, even if one is above it
    #[arg(long)]
    here: bool,
}

impl From<Folders> for Place {
    fn from(Folders { dir, agent, here }: Folders) -> Self {
        Self { dir, agent, global: false, here }
    }
}

pub(super) fn follow(client: &Client, project: &mut Project, name: &SkillName, gate: &Gate, context: &Context) -> Exit {
    let left_out = project.agents_left_out();
    let outcomes = project.follow(name, &gate.options(), &mut |question: &Question| gate.answer(context, question))?;
    warn(client);
    let exit = report(context, &outcomes, |name, change| print_change(name, change, gate.dry_run));
    warn_of_unseen(&left_out, &outcomes);
    if !gate.dry_run {
        say!("This project follows `{name}`. Commit skills.lock and skills.follow.json.");
    }
    exit
}

pub(crate) fn run(Args { collection, stop, folders, gate }: Args, context: &Context) -> Exit {
    let client = gate.client(context)?;
    let mut project = gate.project(&folders.into(), &client)?;
    if stop {
        project.unfollow(&collection)?;
        return context.done(format!("This project no longer follows {collection}"));
    }
    follow(&client, &mut project, &collection, &gate, context)
}
