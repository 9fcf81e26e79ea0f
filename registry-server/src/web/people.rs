//! Users, teams and the audit trail.

use actix_web::HttpResponse;
use actix_web::web::Query;
use askama::Template;
use registry_protocol::Handle;
use registry_protocol::api::{AuditEvent, AuditQuery, Invitation, NewUser, Page, Role, Team, User, UserChange};

use super::form::Form;
use super::text;
use super::visitor::{Stamp, Visitor};
use crate::error::{Error, Result};
use crate::http::files;
use crate::ops;
use crate::ops::access::Actor;
use crate::ops::accounts::{teams, tokens, users};

#[derive(Template)]
#[template(path = "people.html")]
struct PeoplePage<'a> {
    me: &'a Actor,
    /// Only for administrators.
    users: Option<Vec<User>>,
    teams: Vec<Team>,
    invitation: Option<Invitation>,
    stamp: &'a Stamp,
}

pub(super) async fn page(visitor: Visitor) -> Result<HttpResponse> {
    let (registry, me) = (&visitor.registry, visitor.actor()?);
    let users = if me.is_admin() { Some(users::list(registry, me).await?) } else { None };
    visitor
        .page(
            "People",
            &PeoplePage {
                me,
                users,
                teams: teams::list(registry, me).await?,
                invitation: visitor.secret(),
                stamp: &visitor.stamp,
            },
        )
        .await
}

async fn confirm_disabling(form: &Form, handle: &Handle) -> Result<HttpResponse> {
    let (registry, me) = (&form.visitor.registry, form.visitor.actor()?);
    let tokens = tokens::list(registry, me, Some(handle)).await?;
    let mut consequences = vec![
        format!("`{handle}` is signed out, and can't sign in until you enable them again"),
        format!("their tokens end for good, and whatever uses one stops: they have {}", tokens.len()),
        "their skills stay published".to_owned(),
    ];
    for team in teams::list(registry, me).await?.iter().filter(|team| team.owners.contains(handle)) {
        if teams::is_last_owner(registry.db.read(), &team.handle, handle).await? {
            consequences.push(format!("they are the only owner of {}", team.handle));
        }
    }
    form.confirm(&format!("Disable {handle}"), &consequences).await
}

pub(super) async fn change_user(form: Form) -> Result<HttpResponse> {
    let (registry, me, handle) = (&form.visitor.registry, form.visitor.actor()?, form.required("name")?);
    let mut change = UserChange::default();
    match form.text("action") {
        "add" => {
            let invitation = users::add(registry, me, &NewUser { handle, role: form.required("role")? }).await?;
            return form.visitor.done_with_secret("/people", &invitation);
        }
        "invite" => return form.visitor.done_with_secret("/people", &users::invite(registry, me, &handle).await?),
        "role" => change.role = Some(form.required("role")?),
        "disable" if !form.is_confirmed() => return confirm_disabling(&form, &handle).await,
        action @ ("disable" | "enable") => change.disabled = Some(action == "disable"),
        _ => return Err(Error::invalid("the form has no action")),
    }
    let user = users::change(registry, me, &handle, &change).await?;
    let follows_groups = change.role.is_some() && user.single_sign_on && !registry.settings.oidc.oidc_role.is_empty();
    let until =
        if follows_groups { ", but only until they next sign in: roles follow the provider's groups" } else { "" };
    let standing = if user.disabled { "disabled" } else { user.role.as_str() };
    Ok(form.visitor.done("/people", &format!("{handle} is now {standing}{until}.")))
}

pub(super) async fn change_team(form: Form) -> Result<HttpResponse> {
    let (registry, me, team) = (&form.visitor.registry, form.visitor.actor()?, form.required::<Handle>("team")?);
    let prefix = || form.text("prefix").trim().trim_end_matches(['*', '-']).parse();
    match form.text("action") {
        "create" => teams::create(registry, me, &team).await?,
        "add" => teams::set_member(registry, me, &team, &form.required("name")?, Some(form.required("owner")?)).await?,
        "remove" => teams::set_member(registry, me, &team, &form.required("name")?, None).await?,
        action @ ("reserve" | "release") => {
            teams::set_prefix(registry, me, &team, &prefix()?, action == "reserve").await?
        }
        _ => return Err(Error::invalid("the form has no action")),
    }
    Ok(form.visitor.done("/people", &format!("Saved {team}.")))
}

#[derive(Template)]
#[template(path = "audit.html")]
struct AuditPage<'a> {
    events: Page<AuditEvent>,
    /// Each filter's name, label, input type and value.
    filters: [(&'static str, &'static str, &'static str, &'a str); 5],
}

impl AuditPage<'_> {
    fn link(&self, path: &str, cursor: &str) -> String {
        text::link(
            path,
            &self
                .filters
                .iter()
                .map(|(name, .., value)| (*name, *value))
                .chain([("cursor", cursor)])
                .collect::<Vec<_>>(),
        )
    }
}

pub(super) async fn audit(visitor: Visitor, query: Query<AuditQuery>) -> Result<HttpResponse> {
    let events = ops::audit::list(&visitor.registry, visitor.actor()?, &query).await?;
    let filters = [
        ("actor", "Who", "text", &query.actor),
        ("action", "Action", "text", &query.action),
        ("target", "Target", "text", &query.target),
        ("from", "From", "date", &query.from),
        ("to", "To", "date", &query.to),
    ];
    let filters = filters.map(|(name, label, kind, value)| (name, label, kind, value.as_deref().unwrap_or_default()));
    visitor.page("Audit trail", &AuditPage { events, filters }).await
}

pub(super) async fn export_audit(visitor: Visitor, query: Query<AuditQuery>) -> Result<HttpResponse> {
    files::audit_csv(visitor.registry.clone().into_inner(), visitor.actor()?, query.into_inner()).await
}
