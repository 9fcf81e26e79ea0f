//! Finds skills in the registries, and installs one through the gate.

use askama::Template;
use registry_client::{Error, Hooked, InstallOptions, RegistryUrl, Request, Result};
use registry_protocol::api::{Deprecation, Found, SearchQuery};

use super::approvals::{Asked, apply_if_shown, changed_meanwhile};
use super::page::{self, Reply, Visit};
use crate::commands::machine::{self, Destination};

struct Offered {
    registry: RegistryUrl,
    found: Found,
    deprecation: Option<Deprecation>,
    is_installed: bool,
}

#[derive(Template)]
#[template(path = "install.html")]
struct Search<'a> {
    query: &'a str,
    skills: Vec<Offered>,
    errors: Vec<Error>,
}

#[derive(Template)]
#[template(path = "gate.html")]
struct Gate<'a> {
    visit: &'a Visit,
    asked: Vec<Asked>,
}

pub(super) fn search(visit: &Visit) -> Result<Reply> {
    let (runtime, mut query) = (visit.runtime()?, SearchQuery::default());
    (query.q, query.related) = (Some(visit.field("q").to_owned()), Some(true));
    let mut page = Search { query: visit.field("q"), skills: Vec::new(), errors: Vec::new() };
    for remote in visit.client()?.remotes()? {
        match remote.search_in_full(&query) {
            Ok(mut reply) => page.skills.extend(reply.body.items.into_iter().map(|found| Offered {
                registry: remote.url().clone(),
                deprecation: reply.deprecations.remove(&found.skill.name),
                is_installed: runtime.skills().iter().any(|skill| skill.name == found.skill.name.as_str()),
                found,
            })),
            Err(error) => page.errors.push(error),
        }
    }
    page::show("Install", &page)
}

/// A skill that asks for anything is shown first, and installed by the form on that page.
pub(super) fn install(visit: &Visit) -> Result<Reply> {
    let (name, registry) = visit.field("skill").split_once(' ').ok_or_else(|| Error::failed("choose a skill"))?;
    let (client, agent) = (machine::client_for(&visit.options, registry.parse()?)?, visit.field("agent"));
    let agent = if agent.is_empty() { Vec::new() } else { vec![agent.parse()?] };
    let mut project = Destination { agent, global: visit.field("global") == "true" }.open(&client, &visit.options)?;
    let plan = project.plan(&Request::Skills(vec![name.parse()?]), &InstallOptions::default())?;
    match apply_if_shown(visit, plan) {
        Ok(outcomes) => page::done(machine::in_words(outcomes)?, "./"),
        Err(questions) if questions.is_empty() => Err(changed_meanwhile()),
        Err(questions) => {
            let asked = questions.iter().map(|question| Asked::of(&client, question, &format!("from {registry}")));
            page::show("Approve", &Gate { visit, asked: asked.collect() })
        }
    }
}
