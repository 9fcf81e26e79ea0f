//! What `browse` and `ui` do to this machine's skills. Each step is the one that its command takes.

use std::path::Path;

use registry_client::{Agent, Change, Client, Error, Outcome, Project, RegistryUrl, Result};
use registry_runtime::{Blocked, Options, Runtime, Skill};

/// Where a skill is installed to.
#[derive(Default, clap::Args)]
pub(super) struct Destination {
    /// Install into the folder that this agent reads [default: those that the project uses]
    #[arg(long, short, value_name = "AGENT", value_delimiter = ',')]
    pub(super) agent: Vec<Agent>,
    /// Install among your own skills, in place of the project's
    #[arg(long, short)]
    pub(super) global: bool,
}

pub(super) fn workspace(options: &Options) -> &Path {
    options.workspace.as_deref().unwrap_or(Path::new("."))
}

impl Destination {
    pub(super) fn open<'a>(&self, client: &'a Client, options: &Options) -> Result<Project<'a>> {
        let mut project = if self.global { client.global_project()? } else { client.project(workspace(options))? };
        for agent in &self.agent {
            project.use_agent(*agent);
        }
        Ok(project)
    }
}

/// A client that asks only this registry.
pub(super) fn client_for(options: &Options, registry: RegistryUrl) -> Result<Client> {
    let mut chosen = options.client.clone();
    chosen.choose(registry);
    Client::open(chosen)
}

/// One line on what was installed, or the first failure.
pub(super) fn in_words(outcomes: Vec<Outcome<Change>>) -> Result<String> {
    let mut lines = Vec::new();
    for Outcome { name, result, .. } in outcomes {
        let change = result?;
        let state = if change.action == registry_client::Action::Removed { "removed" } else { "installed" };
        lines.push(format!("{name} {} is {state}.", change.version));
        lines.extend(change.warnings.iter().map(|warning| format!("Warning: {warning}.")));
    }
    Ok(lines.join(" "))
}

fn disabled_entries(options: &Options) -> Result<Vec<String>> {
    let config: serde_json::Value = Client::open(options.client.clone())?.read_config()?;
    let entries = config["skills"]["entries"].as_object().into_iter().flatten();
    Ok(entries.filter(|(_, entry)| entry["enabled"] == false).map(|(name, _)| name.clone()).collect())
}

/// Enabling also turns on the entries for its folder and its `skillKey`, unless another skill goes by one of those.
pub(super) fn set_enabled(options: &Options, name: &str, is_enabled: bool) -> Result<String> {
    let mut runtime = Runtime::open(options.clone())?;
    let name = runtime.set_enabled(name, is_enabled)?;
    if !is_enabled {
        return Ok(format!("{name} is disabled."));
    }
    for key in disabled_entries(options)? {
        let names: Vec<_> = runtime.skills().iter().filter(|it| it.goes_by(&key)).map(|it| it.name.clone()).collect();
        if !names.is_empty() && names.iter().all(|other| *other == name) {
            runtime.set_enabled(&key, true)?;
        }
    }
    registry_client::put_back_enabled(&options.client)?;
    if runtime.skills().iter().any(|skill| skill.name == name && skill.blocked == Some(Blocked::Disabled)) {
        return Err(Error::failed(format!(
            "`{name}` is still disabled, by an entry that it shares with another skill"
        ))
        .hint("enable that one too"));
    }
    Ok(format!("{name} is enabled."))
}

/// The disabled entries of the configuration that no skill on disk has, as when a sync has taken it out.
pub(super) fn put_away(runtime: &Runtime, options: &Options) -> Result<Vec<String>> {
    let is_away = |key: &String| !runtime.skills().iter().any(|skill| skill.goes_by(key));
    Ok(disabled_entries(options)?.into_iter().filter(is_away).collect())
}

/// The skills that a search finds, blocked ones too. First come those whose names hold the text.
pub(super) fn find<'a>(skills: &[&'a Skill], text: &str) -> Vec<&'a Skill> {
    let typed = text.trim().to_lowercase();
    let is_named = |skill: &&Skill| skill.name.contains(&typed);
    let suiting = registry_search::suiting(skills.iter().map(|skill| skill.summary()), text);
    let suiting = suiting.into_iter().map(|place| skills[place]).filter(|skill| !is_named(skill));
    skills.iter().copied().filter(is_named).chain(suiting).collect()
}
