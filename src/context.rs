//! The flags that every command takes, and what commands do with them.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use clap::Args;
use registry_client::{Agent, Client, Options, Project, RegistryUrl, Result};
use serde::Serialize;

use crate::output::{self, Exit};

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub(crate) struct Context {
    /// The registry to use, where you know several [env: REGISTRY_URL]
    #[arg(long, global = true, value_name = "URL")]
    registry: Option<RegistryUrl>,
    /// A configuration file to use in place of config.json5
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Print JSON on stdout
    #[arg(long, global = true)]
    pub(crate) json: bool,
    /// Answer yes to questions. This never approves an update that gains a permission
    #[arg(long, short, global = true)]
    pub(crate) yes: bool,
}

impl Context {
    pub(crate) fn options(&self) -> Result<Options> {
        let mut options = Options::from_env()?;
        options.config.clone_from(&self.config);
        if let Some(url) = &self.registry {
            options.choose(url.clone());
        }
        Ok(options)
    }

    pub(crate) fn client(&self) -> Result<Client> {
        Client::open(self.options()?)
    }

    /// Says that a change was made.
    pub(crate) fn done(&self, message: String) -> Exit {
        self.show(&serde_json::json!({ "done": message }), |_| out!("{message}"))
    }

    /// Prints `value` as JSON, or lets `text` print it.
    pub(crate) fn show<T: Serialize>(&self, value: &T, text: impl FnOnce(&T)) -> Exit {
        if self.json {
            output::json(value)
        } else {
            text(value)
        }
        Ok(0)
    }
}

pub(crate) fn has_terminal() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Shows `details` and asks. With no terminal, the answer is no, at once.
pub(crate) fn ask(heading: &str, details: Vec<String>, question: &str) -> bool {
    if !has_terminal() {
        return false;
    }
    say!("{heading}");
    output::block(details);
    eprint!("{question} [y/N] ");
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).is_ok() && matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
}

#[derive(Args)]
pub(crate) struct FromBundle {
    /// Use this bundle, from `registry mirror export`, and contact no server
    #[arg(long, value_name = "FILE")]
    pub(crate) from_bundle: Option<PathBuf>,
}

/// Prints what the client has noticed of its sources.
pub(crate) fn warn(client: &Client) {
    for warning in client.take_warnings().iter() {
        say!("warning: {warning}");
    }
}

/// Where skills are installed.
#[derive(Args)]
pub(crate) struct Place {
    /// The folder that holds the skills [default: those that the project uses, or skills, beside skills.lock]
    #[arg(long, value_name = "DIR")]
    pub(crate) dir: Vec<PathBuf>,
    /// The folder that an agent reads: claude-code, codex, cursor, openclaw, fased, fx, …
    #[arg(long, short, value_name = "AGENT", value_delimiter = ',')]
    pub(crate) agent: Vec<Agent>,
    /// Your own skills, in ~/.agents/skills, in place of the project's
    #[arg(long, short)]
    pub(crate) global: bool,
    /// Give this folder a skills.lock of its own, even if one is above it
    #[arg(long, conflicts_with = "global")]
    pub(crate) here: bool,
}

impl Place {
    pub(crate) fn open<'a>(&self, client: &'a Client) -> Result<Project<'a>> {
        let project = match (self.global, self.here) {
            (true, _) => client.global_project()?,
            (_, true) => client.project_in(".".as_ref(), false)?,
            _ => client.project(".".as_ref())?,
        };
        if !self.global && std::fs::canonicalize(".").is_ok_and(|here| project.lockfile().parent() != Some(&here)) {
            say!("Using {}; --here gives this folder a skills.lock of its own", project.lockfile().display());
        }
        self.narrow(client, project)
    }

    /// For a command that changes nothing, and so need not wait for others like it.
    pub(crate) fn open_to_read<'a>(&self, client: &'a Client) -> Result<Project<'a>> {
        let project = match (self.global, self.here) {
            (true, _) => client.global_project_to_read()?,
            (_, true) => client.project_in(".".as_ref(), true)?,
            _ => client.project_to_read(".".as_ref())?,
        };
        self.narrow(client, project)
    }

    fn narrow<'a>(&self, client: &Client, mut project: Project<'a>) -> Result<Project<'a>> {
        for agent in &self.agent {
            project.use_agent(*agent);
        }
        for folder in &self.dir {
            project.use_folder(folder)?;
        }
        warn(client);
        Ok(project)
    }
}
