//! What the terminal catalog shows, and how each key changes that.

use registry_client::{Client, Error, RegistryUrl, Result};
use registry_protocol::api::Found;
use registry_runtime::{Blocked, Options, Runtime, Scope, Skill};

use super::registries::{Answer, Connection, Listing, Request};
use crate::commands::{grant, machine};
use crate::render;

enum Source {
    /// The skills on disk: all of them, or those of one scope.
    Here(Option<Scope>),
    Registry(RegistryUrl, Connection),
}

pub(super) enum Item {
    Here(Box<Skill>),
    /// Disabled, and taken off disk by a sync.
    PutAway(String),
    Offered(RegistryUrl, Box<Found>),
}

pub(super) struct Row {
    item: Item,
    pub(super) name: String,
    /// A word on its state.
    pub(super) mark: String,
    /// The preview's first lines.
    about: Vec<String>,
}

pub(super) struct Catalog {
    pub(super) options: Options,
    pub(super) runtime: Runtime,
    sources: Vec<Source>,
    pub(super) tab: usize,
    pub(super) query: String,
    pub(super) rows: Vec<Row>,
    pub(super) place: usize,
    pub(super) preview: Vec<String>,
    pub(super) scroll: u16,
    /// What stands above the rows: their number, or why there are none.
    pub(super) heading: String,
    /// The outcome of the last action.
    pub(super) outcome: Option<Result<String, String>>,
}

pub(super) fn section(heading: &str, lines: Vec<String>, otherwise: &str) -> Vec<String> {
    let heading = if lines.is_empty() { format!("{heading}: {otherwise}") } else { format!("{heading}:") };
    [String::new(), heading].into_iter().chain(lines).collect()
}

fn explain(error: &Error) -> String {
    error.hint.as_ref().map_or_else(|| error.message.clone(), |hint| format!("{}; {hint}", error.message))
}

fn row_of(skill: &Skill) -> Row {
    let version = skill.version.as_ref().map(|version| format!(" {version}")).unwrap_or_default();
    let about = vec![
        format!("{}{version}", skill.name),
        format!("{} · {}", render::source(skill), render::status(skill)),
        render::path(&skill.path),
        String::new(),
        skill.description.clone().unwrap_or_default(),
    ];
    let mark = if skill.blocked.is_none() && !skill.eligible { "not ready".to_owned() } else { render::status(skill) };
    Row { name: skill.name.clone(), mark, about, item: Item::Here(skill.clone().into()) }
}

fn permissions(runtime: &Runtime, skill: &Skill) -> Result<Vec<String>> {
    let scan = registry_scanner::Scan::path(&skill.path, &registry_scanner::Policy::default(), false)
        .map_err(Error::failed)?;
    let name = skill.name.parse().or_else(|_| "skill".parse())?;
    let asked = section("It asks for", render::powers(&name, scan.report()), "nothing");
    Ok([asked, section("Granted to its scripts", grant::in_words(&runtime.standing(skill)?.granted), "nothing")]
        .concat())
}

impl Catalog {
    pub(super) fn open(options: Options, query: String) -> Result<Self> {
        let (runtime, client) = (Runtime::open(options.clone())?, Client::open(options.client.clone())?);
        let mut sources = vec![Source::Here(None)];
        let mut scopes: Vec<_> = runtime.skills().iter().map(|skill| skill.scope).collect();
        scopes.dedup();
        if scopes.len() > 1 {
            sources.extend(scopes.into_iter().map(|scope| Source::Here(Some(scope))));
        }
        let (remotes, outcome) =
            client.remotes().map_or_else(|error| (Vec::new(), Some(Err(explain(&error)))), |all| (all, None));
        sources
            .extend(remotes.into_iter().map(|remote| Source::Registry(remote.url().clone(), Connection::open(remote))));
        let tab = usize::from(runtime.skills().is_empty() && sources.len() > 1);
        let (rows, preview, heading) = Default::default();
        let mut catalog =
            Self { options, runtime, sources, tab, query, rows, place: 0, preview, scroll: 0, heading, outcome };
        catalog.search();
        Ok(catalog)
    }

    pub(super) fn tabs(&self) -> Vec<String> {
        let title = |source: &Source| match source {
            Source::Here(None) => "installed".to_owned(),
            Source::Here(Some(scope)) => render::word(scope),
            Source::Registry(url, _) => {
                url.to_string().split_once("://").map_or(String::new(), |(_, rest)| rest.to_owned())
            }
        };
        self.sources.iter().map(title).collect()
    }

    pub(super) fn selected(&self) -> Option<&Item> {
        self.rows.get(self.place).map(|row| &row.item)
    }

    /// A registry's rows come later. Until then there are none, so that no key acts on a row of another search.
    fn search(&mut self) {
        self.rows.clear();
        match &self.sources[self.tab] {
            Source::Registry(_, connection) => {
                _ = connection.requests.send(Request::Search(self.query.clone()));
                self.heading = "searching…".to_owned();
            }
            Source::Here(scope) => {
                let skills =
                    self.runtime.skills().iter().filter(|skill| scope.is_none_or(|scope| scope == skill.scope));
                self.rows.extend(machine::find(&Vec::from_iter(skills), &self.query).into_iter().map(row_of));
                let away = machine::put_away(&self.runtime, &self.options).unwrap_or_default();
                for name in away.into_iter().filter(|name| scope.is_none() && name.contains(self.query.trim())) {
                    let about = vec![name.clone(), "disabled, and not on disk".to_owned()];
                    self.rows.push(Row { item: Item::PutAway(name.clone()), name, mark: "disabled".to_owned(), about });
                }
                self.heading = render::count(self.rows.len(), "skill");
            }
        }
        self.show_selected();
    }

    fn list(&mut self, registry: &RegistryUrl, listing: Listing) {
        self.heading = render::count(listing.skills.len(), "skill") + if listing.has_more { ", and more" } else { "" };
        self.rows.clear();
        for (found, notice) in listing.skills {
            let (skill, mut marks) = (&found.skill, Vec::new());
            let is_installed = self.runtime.skills().iter().any(|it| it.name == skill.name.as_str());
            for (is, mark) in
                [(is_installed, "installed"), (notice.is_some(), "deprecated"), (found.related, "related")]
            {
                marks.extend(is.then_some(mark));
            }
            let mut about = vec![
                format!("{} {}", skill.name, skill.version.as_ref().map(ToString::to_string).unwrap_or_default()),
                format!("by {} · {}", skill.owner, render::count(skill.downloads as usize, "download")),
            ];
            about.extend(notice.map(|notice| notice.in_words(&skill.name)));
            about.extend([String::new(), skill.description.clone().unwrap_or_default()]);
            let name = skill.name.to_string();
            self.rows.push(Row {
                name,
                mark: marks.join(", "),
                about,
                item: Item::Offered(registry.clone(), found.into()),
            });
        }
        self.show_selected();
    }

    fn show_selected(&mut self) {
        self.scroll = 0;
        if !self.rows.is_empty() {
            self.place = self.place.min(self.rows.len() - 1);
        }
        self.preview = self.rows.get(self.place).map(|row| row.about.clone()).unwrap_or_default();
        match (self.selected(), &self.sources[self.tab]) {
            (Some(Item::Here(skill)), _) => {
                let lines =
                    permissions(&self.runtime, skill).unwrap_or_else(|error| vec![String::new(), explain(&error)]);
                self.preview.extend(lines);
            }
            (Some(Item::Offered(_, found)), Source::Registry(_, connection)) => {
                if let Some(version) = &found.skill.version {
                    _ = connection.requests.send(Request::Preview(found.skill.name.clone(), version.clone()));
                }
            }
            _ => {}
        }
    }

    /// Says whether anything has come from the registry that is shown.
    pub(super) fn take_answers(&mut self) -> bool {
        let Source::Registry(url, connection) = &self.sources[self.tab] else { return false };
        let (url, Ok(answer)) = (url.clone(), connection.answers.try_recv()) else { return false };
        match answer {
            Answer::Search(text, _) if text != self.query => {}
            Answer::Search(_, Ok(listing)) => self.list(&url, listing),
            Answer::Search(_, Err(error)) => {
                (self.heading, self.preview) = ("no answer".to_owned(), vec![explain(&error)])
            }
            Answer::Preview(name, lines) => {
                if let Some(row) = self.rows.get(self.place).filter(|row| row.name == name.as_str()) {
                    let lines = lines.unwrap_or_else(|error| vec![String::new(), explain(&error)]);
                    self.preview = [row.about.clone(), lines].concat();
                }
            }
        }
        true
    }

    pub(super) fn edit_query(&mut self, edit: impl FnOnce(&mut String)) {
        edit(&mut self.query);
        (self.place, self.outcome) = (0, None);
        self.search();
    }

    pub(super) fn switch_tab(&mut self, step: isize) {
        self.tab = (self.tab as isize + step).rem_euclid(self.sources.len() as isize) as usize;
        self.edit_query(|_| {});
    }

    pub(super) fn move_by(&mut self, step: isize) {
        self.place = self.place.saturating_add_signed(step);
        self.show_selected();
    }

    pub(super) fn scroll_preview(&mut self, step: isize) {
        self.scroll = usize::from(self.scroll).saturating_add_signed(step).min(self.preview.len() * 2) as u16;
    }

    pub(super) fn toggle(&mut self) {
        let Some(row) = self.rows.get(self.place) else { return };
        let is_off = |skill: &Skill| skill.name == row.name && skill.blocked == Some(Blocked::Disabled);
        let is_disabled = matches!(row.item, Item::PutAway(_)) || self.runtime.skills().iter().any(is_off);
        self.report(machine::set_enabled(&self.options, &row.name, is_disabled));
    }

    /// Shows how an action went, and the skills as they are after it.
    pub(super) fn report(&mut self, outcome: Result<String>) {
        let refreshed = self.runtime.refresh();
        self.outcome = Some(outcome.and_then(|done| refreshed.map(|()| done)).map_err(|error| explain(&error)));
        self.search();
    }
}
