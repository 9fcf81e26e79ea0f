use registry_client::{RegistryUrl, Remote, Result};
use registry_protocol::api::{self, Deprecation, SearchQuery};
use serde::Serialize;

use crate::context::Context;
use crate::output::Exit;
use crate::render;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Words to find, or a task in a sentence [default: list every skill]
    query: Vec<String>,
    /// Also skills that lack some of the words. It is the default when none has them all
    #[arg(long)]
    related: bool,
    /// Only skills that have every word
    #[arg(long, conflicts_with = "related")]
    no_related: bool,
    /// List the categories
    #[arg(long, conflicts_with = "query")]
    categories: bool,
    #[arg(long)]
    category: Option<String>,
    #[arg(long)]
    tag: Option<String>,
    #[arg(long)]
    owner: Option<String>,
    /// Only skills that need no tool but these
    #[arg(long, value_name = "TOOL,…")]
    tools: Option<String>,
    /// The most skills to show from each registry [default: 25 for a query, or else all]
    #[arg(long, value_name = "N")]
    limit: Option<std::num::NonZeroUsize>,
}

#[derive(Serialize)]
struct Found<T> {
    #[serde(flatten)]
    item: T,
    registry: RegistryUrl,
}

#[derive(Serialize)]
struct Listed {
    #[serde(flatten)]
    found: api::Found,
    #[serde(skip_serializing_if = "Option::is_none")]
    deprecation: Option<Deprecation>,
}

fn gather<T>(remotes: &[Remote], ask: impl Fn(&Remote) -> Result<Vec<T>>) -> Result<Vec<Found<T>>> {
    let mut found = Vec::new();
    for remote in remotes {
        found.extend(ask(remote)?.into_iter().map(|item| Found { item, registry: remote.url().clone() }));
    }
    Ok(found)
}

pub(crate) fn run(args: Args, context: &Context) -> Exit {
    let remotes = context.client()?.remotes()?;
    let source = |url: &RegistryUrl| if remotes.len() > 1 { format!(" ({url})") } else { String::new() };
    if args.categories {
        return context.show(&gather(&remotes, Remote::categories)?, |categories| {
            let rows = categories
                .iter()
                .map(|found| [found.item.name.clone() + &source(&found.registry), found.item.skills.to_string()]);
            render::print_table(["CATEGORY", "SKILLS"], rows);
        });
    }
    context.show(&gather(&remotes, |remote| args.search(remote))?, |skills| {
        if skills.is_empty() {
            return say!("No skill matches.");
        }
        let rows = skills.iter().map(|Found { item: Listed { found, deprecation }, registry }| {
            let (skill, mark) = (&found.skill, if found.related { "(related) " } else { "" });
            let version = skill.version.as_ref().map_or_else(|| "-".to_owned(), ToString::to_string);
            let notice = deprecation.as_ref().map(|notice| notice.in_words(&skill.name));
            let description =
                render::shorten(notice.as_ref().or(skill.description.as_ref()).map_or("", String::as_str), 72);
            [
                skill.name.to_string() + &source(registry),
                version,
                skill.owner.to_string(),
                mark.to_owned() + &description,
            ]
        });
        render::print_table(["NAME", "VERSION", "OWNER", "DESCRIPTION"], rows);
        // Long instructions can have every word of a sentence by chance.
        let is_sentence = args.query.join(" ").split_whitespace().count() > 2;
        if is_sentence && !args.related && !args.no_related && skills.iter().all(|it| !it.item.found.related) {
            say!("hint: these have every word somewhere; --related adds the skills that are near in other ways");
        }
    })
}

impl Args {
    fn search(&self, remote: &Remote) -> Result<Vec<Listed>> {
        let most = self.limit.map_or(if self.query.is_empty() { 1_000_000 } else { 25 }, usize::from);
        let mut query = SearchQuery::default();
        (query.q, query.category, query.tag) = (Some(self.query.join(" ")), self.category.clone(), self.tag.clone());
        (query.owner, query.tools) = (self.owner.clone(), self.tools.clone());
        query.related = (self.related || self.no_related).then_some(self.related);
        let mut skills = Vec::new();
        loop {
            query.limit = Some((most - skills.len()).min(200) as u32);
            let mut reply = remote.search_in_full(&query)?;
            let page = reply.body;
            query.cursor = if page.items.is_empty() { None } else { page.next_cursor };
            skills.extend(
                page.items
                    .into_iter()
                    .map(|found| Listed { deprecation: reply.deprecations.remove(&found.skill.name), found }),
            );
            if query.cursor.is_some() && skills.len() >= most {
                say!("{} has more; raise --limit to see them", remote.url());
            }
            if query.cursor.is_none() || skills.len() >= most {
                return Ok(skills);
            }
        }
    }
}
