//! What the agent's commands share: where they look for skills.

use std::path::PathBuf;

use registry_runtime::{Options, Result, Runtime};

use crate::context::Context;

#[derive(clap::Args)]
pub(super) struct Roots {
    /// Where the search for project skills starts [default: the current folder]
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
    /// The skills that come with the agent
    #[arg(long, env = "REGISTRY_BUNDLED_DIR", value_name = "DIR")]
    bundled_dir: Option<PathBuf>,
    /// A further folder of skills
    #[arg(long, value_name = "DIR")]
    skills_dir: Vec<PathBuf>,
    /// The agent's tools. A skill that requires another is not eligible [default: don't check]
    #[arg(long, value_name = "TOOL", value_delimiter = ',')]
    tools: Option<Vec<String>>,
    /// An agent.config.json, whose `skills` array limits the agent to those
    #[arg(long, value_name = "FILE")]
    agent_config: Option<PathBuf>,
    /// The agent whose skills in `skills.agents`, and whose sandbox variables in `agents.list`, are used
    #[arg(long, value_name = "ID")]
    agent_id: Option<String>,
}

impl Roots {
    pub(super) fn options(&self, context: &Context) -> Result<Options> {
        let mut options = Options::default();
        (options.client, options.workspace, options.tools) =
            (context.options()?, self.workspace.clone(), self.tools.clone());
        (options.bundled_dir, options.skills_dirs) = (self.bundled_dir.clone(), self.skills_dir.clone());
        options.agent_id.clone_from(&self.agent_id);
        if let Some(file) = &self.agent_config {
            options.read_agent_config(file)?;
        }
        Ok(options)
    }

    pub(super) fn open(&self, context: &Context) -> Result<Runtime> {
        Runtime::open(self.options(context)?)
    }
}

/// One skill on disk.
#[derive(clap::Args)]
pub(crate) struct Named {
    /// The skill's name, or its folder
    pub(super) name: String,
    #[command(flatten)]
    pub(super) roots: Roots,
}

pub(super) fn warn(warnings: &[String]) {
    for warning in warnings {
        say!("warning: {warning}");
    }
}
