//! Finds skills in the registries, and installs one through the gate.

use askama::Template;
use registry_client::{Client, Error, Hooked, Question, RegistryUrl, Result};
use registry_protocol::api::{Deprecation, Found, SearchQuery};

use super::approvals::{Asked, stamp_of};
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

/// A question that the form has no yes for is answered with no, and then shown.
pub(super) fn install(visit: &Visit) -> Result<Reply> {
    let (name, registry) = visit.field("skill").split_once(' ').ok_or_else(|| Error::failed("choose a skill"))?;
    let (registry, agent): (RegistryUrl, _) = (registry.parse()?, visit.field("agent"));
    let agent = if agent.is_empty() { Vec::new() } else { vec![agent.parse()?] };
    let (destination, mut questions) = (Destination { agent, global: visit.field("global") == "true" }, Vec::new());
    let is_approved = |question: &Question| visit.all("approve").any(|stamp| stamp == stamp_of(question).to_string());
    let mut answer = |question: &Question| {
        questions.push(question.clone());
        is_approved(question)
    };
    let outcomes = destination.install(&visit.options, (registry.clone(), name.parse()?), &mut answer)?;
    if questions.iter().all(is_approved) {
        return page::done(machine::in_words(outcomes)?, "./");
    }
    let mut chosen = visit.options.client.clone();
    chosen.choose(registry.clone());
    let (client, place) = (Client::open(chosen)?, format!("from {registry}"));
    page::show(
        "Approve",
        &Gate { visit, asked: questions.iter().map(|question| Asked::of(&client, question, &place)).collect() },
    )
}
