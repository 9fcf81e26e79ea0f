//! Yanking and revoking.

use actix_web::HttpResponse;
use actix_web::web::Path;
use askama::Template;
use registry_protocol::api::{StateChange, Sweep, SweepTarget, Swept, VersionState};
use registry_protocol::{SkillName, Version};

use super::form::Form;
use super::text;
use super::visitor::Stamp;
use crate::error::{Error, ErrorKind, Result};
use crate::ops::catalog::{self, withdraw};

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
        return form.confirm(&format!("Revoke {name} {number}"), &consequences).await;
    }
    withdraw::set_state(&form.visitor.registry, &viewer, name, number, &change).await?;
    // A reviewer reads a private skill only while it is in the queue, which a revoked version has left.
    let is_readable = viewer.skill(form.visitor.registry.db.read(), name).await.is_ok();
    let page = if is_readable { format!("/skills/{name}/{number}") } else { "/review".to_owned() };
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
    /// Why the list is shown a second time.
    refusal: Option<Error>,
    stamp: &'a Stamp,
}

/// Shows what a sweep would hit, and makes it once that is confirmed.
pub(super) async fn sweep(form: Form) -> Result<HttpResponse> {
    let actor = form.visitor.actor()?;
    let (field, target) = match form.optional("content")? {
        Some(content) => ("content", SweepTarget::Content(content)),
        None => ("publisher", SweepTarget::Publisher(form.required("publisher")?)),
    };
    let (registry, previewed) = (&form.visitor.registry, form.optional("listed")?);
    let mut sweep = Sweep { target, reason: form.text("reason").to_owned(), dry_run: !form.is_confirmed() };
    let (hits, refusal) = match withdraw::sweep(registry, actor, &sweep, previewed).await {
        Err(error) if error.kind == ErrorKind::Stale => {
            sweep.dry_run = true;
            (withdraw::sweep(registry, actor, &sweep, None).await?, Some(error))
        }
        hits => (hits?, None),
    };
    if sweep.dry_run {
        let page = SweepPage {
            field,
            value: form.text(field),
            reason: &sweep.reason,
            hits,
            refusal,
            stamp: &form.visitor.stamp,
        };
        return form.visitor.page("Revoke", &page).await;
    }
    let held = hits.iter().filter(|hit| matches!(hit.state, VersionState::Held | VersionState::Rejected)).count();
    Ok(form
        .visitor
        .done("/audit", &format!("Revoked {}, and rejected {held} that waited for review.", hits.len() - held)))
}
