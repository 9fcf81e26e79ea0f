//! Searching the stored versions, and banning hosts.

use actix_web::HttpResponse;
use actix_web::web::Query;
use askama::Template;
use registry_protocol::api::{HostBan, NewHostBan, TraceQuery, Traced};

use super::form::Form;
use super::text;
use super::visitor::{Stamp, Visitor};
use crate::error::Result;
use crate::ops::memory::bans;
use crate::ops::review::campaigns;

#[derive(Template)]
#[template(path = "campaigns.html")]
struct CampaignsPage<'a> {
    /// Each field's name, label and value.
    fields: [(&'static str, &'static str, &'a str); 4],
    found: Option<Traced>,
    bans: Vec<HostBan>,
    is_admin: bool,
    stamp: &'a Stamp,
}

impl CampaignsPage<'_> {
    fn more(&self, cursor: &str) -> String {
        let fields = self.fields.iter().map(|(name, _, value)| (*name, *value));
        text::link("/campaigns", &fields.chain([("cursor", cursor)]).collect::<Vec<_>>())
    }
}

pub(super) async fn page(visitor: Visitor, query: Query<TraceQuery>) -> Result<HttpResponse> {
    let (registry, actor) = (&visitor.registry, visitor.actor()?);
    let fields = [
        ("host", "Host", &query.host),
        ("secret", "Secret", &query.secret),
        ("rule", "Rule", &query.rule),
        ("passage", "Passage", &query.passage),
    ];
    let fields = fields.map(|(name, label, value)| (name, label, value.as_deref().unwrap_or_default().trim()));
    let bans = bans::list(registry, actor).await?;
    let is_search = fields.iter().any(|(.., value)| !value.is_empty());
    let found = if is_search { Some(campaigns::search(registry, &visitor.viewer()?, &query).await?) } else { None };
    visitor
        .page("Campaigns", &CampaignsPage { fields, found, bans, is_admin: actor.is_admin(), stamp: &visitor.stamp })
        .await
}

pub(super) async fn change_ban(form: Form) -> Result<HttpResponse> {
    let (registry, actor) = (&form.visitor.registry, form.visitor.actor()?);
    if let Some(host) = form.optional::<String>("lift")? {
        bans::lift(registry, actor, &host).await?;
        return Ok(form.visitor.done("/campaigns", "The ban is lifted. What was revoked stays revoked."));
    }
    let mut ban = NewHostBan::default();
    (ban.host, ban.reason) = (form.text("host").to_owned(), form.text("reason").to_owned());
    let stored = campaigns::ban(registry, actor, &ban, None).await?.items.len();
    let notice = format!("The host is banned. Stored versions that name it and are not revoked: {stored}.");
    Ok(form.visitor.done(&text::link("/campaigns", &[("host", &ban.host)]), &notice))
}
