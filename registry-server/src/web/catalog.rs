//! The front page: search, categories and tags.

use std::collections::BTreeMap;

use actix_web::HttpResponse;
use actix_web::web::Query;
use askama::Template;
use registry_protocol::SkillName;
use registry_protocol::api::{Category, Deprecation, Found, SearchQuery};

use super::text;
use super::visitor::Visitor;
use crate::error::Result;
use crate::ops::catalog::deprecations;
use crate::ops::search::{self, facets};

#[derive(Template)]
#[template(path = "catalog.html")]
struct Catalog<'a> {
    /// The words, the category, the tag and the owner.
    filters: [(&'static str, &'a str); 4],
    skills: Vec<Found>,
    deprecations: BTreeMap<SkillName, Deprecation>,
    categories: Vec<Category>,
    tags: Vec<String>,
    next: Option<String>,
    login: String,
}

impl Catalog<'_> {
    fn value(&self, key: &str) -> &str {
        self.filters.iter().find(|(known, _)| *known == key).map_or("", |(_, value)| value)
    }

    /// This search with one value changed.
    fn with(&self, key: &str, value: &str) -> String {
        let others = self.filters.iter().copied().filter(|(known, _)| *known != key);
        text::link("/", &others.chain([(key, value)]).collect::<Vec<_>>())
    }

    /// Whether the related skills start at this place in the list.
    fn starts_related(&self, place: &usize) -> bool {
        self.skills.iter().position(|found| found.related) == Some(*place)
    }

    fn is_filtered(&self) -> bool {
        self.filters.iter().any(|(_, value)| !value.is_empty())
    }
}

pub(super) async fn index(visitor: Visitor, query: Query<SearchQuery>) -> Result<HttpResponse> {
    let (registry, viewer, mut query) = (&visitor.registry, visitor.viewer()?, query.into_inner());
    (query.limit, query.related) = (Some(30), Some(true));
    let found = search::search(registry, &viewer, &query).await?;
    let mut in_any_category = query.clone();
    in_any_category.category = None;
    let filters = [("q", &query.q), ("category", &query.category), ("tag", &query.tag), ("owner", &query.owner)];
    let page = Catalog {
        filters: filters.map(|(key, value)| (key, value.as_deref().unwrap_or_default())),
        deprecations: deprecations::of(registry, &viewer, found.items.iter().map(|found| &found.skill.name)).await?,
        skills: found.items,
        categories: facets::categories(registry, &viewer, &in_any_category).await?,
        tags: facets::popular_tags(registry, &viewer, &query).await?,
        next: found.next_cursor,
        login: visitor.registry.login_command(None).await?,
    };
    visitor.page("Skills", &page).await
}
