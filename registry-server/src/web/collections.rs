//! The pages of collections.

use actix_web::HttpResponse;
use actix_web::web::Path;
use askama::Template;
use registry_protocol::api::{Collection, CollectionChange, CollectionSummary, NewCollection};
use registry_protocol::{Handle, SkillName};

use super::form::{Form, together};
use super::text;
use super::visitor::{Stamp, Visitor};
use crate::error::{Error, Result};
use crate::ops::catalog::collections::{self, Obstacle};

#[derive(Template)]
#[template(path = "collections.html")]
struct ListPage<'a> {
    collections: Vec<CollectionSummary>,
    /// The visitor's, if they can make a collection.
    teams: Option<&'a [Handle]>,
    stamp: &'a Stamp,
}

#[derive(Template)]
#[template(path = "collection.html")]
struct CollectionPage<'a> {
    collection: Collection,
    /// Where `skills add` finds it, which only a stranger's view can be.
    address: Option<String>,
    obstacles: Vec<Obstacle>,
    can_edit: bool,
    can_manage: bool,
    stamp: &'a Stamp,
}

pub(super) async fn list(visitor: Visitor) -> Result<HttpResponse> {
    let collections = collections::list(&visitor.registry, &visitor.viewer()?).await?;
    let curator = if visitor.registry.mode.mirror_of().is_none() { visitor.actor().ok() } else { None };
    let page = ListPage { collections, teams: curator.map(|actor| &actor.teams[..]), stamp: &visitor.stamp };
    visitor.page("Collections", &page).await
}

pub(super) async fn show(visitor: Visitor, name: Path<SkillName>) -> Result<HttpResponse> {
    let (collection, _) = collections::show(&visitor.registry, &visitor.viewer()?, &name).await?;
    let (actor, owner, settings) = (visitor.actor().ok(), &collection.summary.owner, &visitor.registry.settings);
    let is_open = !collection.summary.private && !settings.require_sign_in;
    let page = CollectionPage {
        address: is_open.then(|| format!("{}/collections/{name}", settings.base_url())),
        obstacles: match actor {
            Some(_) => collections::obstacles(&visitor.registry, &visitor.viewer()?, Some(&name)).await?,
            None => Vec::new(),
        },
        can_edit: actor.is_some_and(|actor| collections::require_curator(actor, &name, owner).is_ok()),
        can_manage: actor.is_some_and(|actor| actor.leads(owner)),
        stamp: &visitor.stamp,
        collection,
    };
    visitor.page(name.as_str(), &page).await
}

fn settings(form: &Form) -> Result<CollectionChange> {
    let description = form.all("description").next().map(str::to_owned);
    let mut change = CollectionChange::default();
    (change.description, change.owner, change.private) =
        (description, form.optional("owner")?, form.optional("private")?);
    Ok(change)
}

pub(super) async fn create(form: Form) -> Result<HttpResponse> {
    let actor = form.visitor.actor()?;
    together! { name = form.required("name"), settings = settings(&form) }
    let new = NewCollection { name, settings };
    collections::create(&form.visitor.registry, actor, &new).await?;
    Ok(form.visitor.done(&format!("/collections/{}", new.name), "Created. Now add its skills."))
}

pub(super) async fn change(form: Form, name: Path<SkillName>) -> Result<HttpResponse> {
    let (registry, viewer) = (&form.visitor.registry, form.visitor.viewer()?);
    match form.text("action") {
        "add" => {
            together! { skill = form.required("skill"), range = form.optional("range") }
            collections::set_member(registry, &viewer, &name, &skill, Some(&range.unwrap_or_default())).await?;
        }
        "remove" => collections::set_member(registry, &viewer, &name, &form.required("skill")?, None).await?,
        "change" => collections::change(registry, &viewer, &name, &settings(&form)?).await?,
        "delete" => {
            collections::delete(registry, &viewer, &name).await?;
            return Ok(form.visitor.done("/collections", &format!("Deleted {name}.")));
        }
        _ => return Err(Error::invalid("the action is missing")),
    }
    Ok(form.visitor.done(&format!("/collections/{name}"), "Saved."))
}
