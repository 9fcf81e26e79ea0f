//! Which skills each agent may use: `skills.agents` in the configuration.

use std::collections::{BTreeMap, BTreeSet};

use askama::Template;
use registry_client::{Error, Hooked, Result};
use serde_json::{Value, json};

use super::page::{self, Reply, Visit};

#[derive(Template)]
#[template(path = "agents.html")]
struct Agents {
    /// Each with its only skills, if it has a list.
    agents: BTreeMap<String, Option<BTreeSet<String>>>,
    skills: BTreeSet<String>,
}

impl Agents {
    fn of(visit: &Visit) -> Result<Self> {
        let (runtime, config): (_, Value) = (visit.runtime()?, visit.client()?.read_config()?);
        let others = config["agents"]["list"].as_array().into_iter().flatten().filter_map(|agent| agent["id"].as_str());
        let ids = others.chain(Hooked::ALL.map(Hooked::name));
        let mut agents: BTreeMap<_, _> = ids.map(|id| (id.to_owned(), None)).collect();
        for (id, list) in config["skills"]["agents"].as_object().into_iter().flatten() {
            agents.insert(id.clone(), serde_json::from_value(list.clone()).map_err(Error::failed)?);
        }
        // A listed skill that is in another project must not drop out when the form is saved.
        let listed = agents.values().flatten().flatten().cloned();
        let skills = runtime.skills().iter().map(|skill| skill.name.clone()).chain(listed).collect();
        Ok(Self { agents, skills })
    }

    fn may_use(&self, agent: &str, skill: &str) -> bool {
        self.agents[agent].as_ref().is_none_or(|only| only.contains(skill))
    }
}

pub(super) fn list(visit: &Visit) -> Result<Reply> {
    page::show("Agents", &Agents::of(visit)?)
}

pub(super) fn change(visit: &Visit) -> Result<Reply> {
    let agent = visit.field("agent");
    if !Agents::of(visit)?.agents.contains_key(agent) {
        return Err(Error::failed(format!("there is no agent `{agent}`")));
    }
    let only = visit.field("all").is_empty().then(|| Vec::from_iter(visit.all("skill")));
    visit.client()?.write_config(&["skills", "agents"], agent, Some(json!(only)))?;
    let skills = only.map_or("every skill".to_owned(), |only| crate::render::count(only.len(), "skill"));
    page::done(format!("{agent} may use {skills}."), "agents")
}
