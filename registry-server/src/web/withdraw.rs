//! Yanking and revoking.

use actix_web::HttpResponse;
use actix_web::web::Path;
use askama::Template;
use registry_protocol::api::{NewHostBan, StateChange, Sweep, SweepTarget, Swept, VersionState};
use registry_protocol::{SkillName, Version};

use super::form::Form;
use super::text;
use super::visitor::Stamp;
use crate::error::{Error, ErrorKind, Result};
use crate::ops::catalog::{self, withdraw};
use crate::ops::fleet::forecast;
use crate::ops::review::campaigns;

pub(super) async fn set_state(form: Form, path: Path<(SkillName, Version)>) -> Result<HttpResponse> {
    let (name, number) = &*path;
    let change = StateChange { state: form.required("state")?, reason: form.text("reason").to_owned() };
    let viewer = form.visitor.viewer()?;
    if change.state == VersionState::Revoked && !form.is_confirmed() {
        let detail = catalog::skill_detail(&form.visitor.registry, &viewer, name).await?;
        withdraw::require_revoker(viewer.actor()?, name, &detail.skill.owner)?;
        let mut consequences = vec![
            "this is for good: these files can never be published under this name again".to_owned(),
            format!("every install of it is refused, with this reason: {}", change.reason),
        ];
        consequences
            .extend(detail.twins_of(number).map(|twin| format!("it also revokes {twin}, which has the same files")));
        consequences.extend(forecast::of_revocation(&form.visitor.registry, &viewer, name, number).await?.in_words());
        return form.confirm(&format!("Revoke {name} {number}"), &consequences).await;
    }
    withdraw::set_state(&form.visitor.registry, &viewer, name, number, &change).await?;
    // A reviewer reads a private skill only while it is in the queue, which a revoked version has left.
    let is_readable = viewer.skill(form.visitor.registry.db.read(), name).await.is_ok();
    let page = match (is_readable, change.state == VersionState::Revoked && form.visitor.registry.settings.fleet.is_on)
    {
        (true, true) => format!("/fleet/incidents/{name}/{number}"),
        (true, false) => format!("/skills/{name}/{number}"),
        (false, _) => "/review".to_owned(),
    };
    Ok(form.visitor.done(&page, &format!("{name} {number} is {}.", change.state)))
}

#[derive(Template)]
#[template(path = "sweep.html")]
struct SweepPage<'a> {
    /// The form's field that names the target, and its value.
    field: &'a str,
    value: &'a str,
    reason: &'a str,
    hits: Vec<Swept>,
    /// How many machines have any of them, and how many users.
    holders: Option<(u64, u64)>,
    /// Why the list is shown a second time.
    refusal: Option<Error>,
    stamp: &'a Stamp,
}

/// Shows what a sweep would hit, and makes it once that is confirmed.
pub(super) async fn sweep(form: Form) -> Result<HttpResponse> {
    let actor = form.visitor.actor()?;
    let (registry, previewed, reason) = (&form.visitor.registry, form.optional("listed")?, form.text("reason"));
    let (field, target) = match form.optional("content")? {
        Some(content) => ("content", Some(SweepTarget::Content(content))),
        None if !form.text("host").is_empty() => ("host", None),
        None => ("publisher", Some(SweepTarget::Publisher(form.required("publisher")?))),
    };
    let sweep = async |dry_run, previewed| match target.clone() {
        Some(target) => {
            withdraw::sweep(registry, actor, &Sweep { target, reason: reason.to_owned(), dry_run }, previewed).await
        }
        None => {
            let mut ban = NewHostBan::default();
            (ban.host, ban.reason, ban.revoke, ban.dry_run) =
                (form.text("host").to_owned(), reason.to_owned(), true, dry_run);
            Ok(campaigns::ban(registry, actor, &ban, previewed).await?.items)
        }
    };
    let (hits, refusal) = match sweep(!form.is_confirmed(), previewed).await {
        Err(error) if error.kind == ErrorKind::Stale => (sweep(true, None).await?, Some(error)),
        hits => (hits?, None),
    };
    if !form.is_confirmed() || refusal.is_some() {
        let holders = forecast::of_sweep(registry, &hits).await?;
        let page =
            SweepPage { field, value: form.text(field), reason, hits, holders, refusal, stamp: &form.visitor.stamp };
        return form.visitor.page("Revoke", &page).await;
    }
    let held = hits.iter().filter(|hit| matches!(hit.state, VersionState::Held | VersionState::Rejected)).count();
    Ok(form
        .visitor
        .done("/audit", &format!("Revoked {}, and rejected {held} that waited for review.", hits.len() - held)))
}
