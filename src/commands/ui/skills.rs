//! The first page: every skill on this machine.

use askama::Template;
use registry_client::{Agent, Error, Result};
use registry_protocol::SkillName;
use registry_runtime::{Blocked, Skill};

use super::page::{self, Reply, Visit};
use crate::commands::{machine, new};
use crate::render;

#[derive(Template)]
#[template(path = "skills.html")]
struct Skills<'a> {
    query: &'a str,
    skills: Vec<&'a Skill>,
    put_away: Vec<String>,
    warnings: &'a [String],
    folders: Vec<String>,
}

/// Where a new skill may go: the folders that hold skills already, and the usual ones.
fn folders(visit: &Visit, runtime: &registry_runtime::Runtime) -> Vec<String> {
    let workspace = machine::workspace(&visit.options).canonicalize().unwrap_or_default();
    let is_usual = |path: &std::path::Path| {
        path.ends_with(".agents/skills") && path.parent().and_then(|it| it.parent()) == Some(&workspace)
            || std::env::home_dir().is_some_and(|home| Agent::user_folders(&home).first().is_some_and(|it| it == path))
    };
    let roots = runtime.roots().iter().filter(|root| root.scope != registry_runtime::Scope::Bundled);
    let mut folders: Vec<_> =
        roots.filter(|root| root.path.is_dir() || is_usual(&root.path)).map(|root| render::path(&root.path)).collect();
    folders.dedup();
    folders
}

pub(super) fn list(visit: &Visit) -> Result<Reply> {
    let (runtime, query) = (visit.runtime()?, visit.field("q"));
    let skills = machine::find(&Vec::from_iter(runtime.skills()), query);
    let mut put_away = machine::put_away(&runtime, &visit.options)?;
    put_away.retain(|name| name.contains(query.trim()));
    page::show(
        "Skills",
        &Skills { query, skills, put_away, warnings: runtime.warnings(), folders: folders(visit, &runtime) },
    )
}

pub(super) fn set_enabled(visit: &Visit) -> Result<Reply> {
    let notice = machine::set_enabled(&visit.options, visit.field("name"), visit.field("enabled") == "true")?;
    page::done(notice, visit.skill().map_or("./".to_owned(), |(_, skill)| page::skill_link(&skill)))
}

pub(super) fn create(visit: &Visit) -> Result<Reply> {
    let (name, folder): (SkillName, _) = (visit.field("name").trim().parse()?, visit.field("folder"));
    if !folders(visit, &visit.runtime()?).iter().any(|known| known == folder) {
        return Err(Error::failed(format!("{folder} is not a folder for skills")));
    }
    let made = new::create(&name, folder.as_ref()).map_err(|error| error.hint("choose another name"))?;
    visit.client()?.mark_own(&made, Some(name.to_string()))?;
    let (runtime, path) = (visit.runtime()?, made.canonicalize().map_err(Error::failed)?);
    let link = page::file_link(runtime.find(&path.to_string_lossy())?, "SKILL.md");
    page::done(format!("{name} is created, and marked as your own."), link)
}
