//! The page of assignments and the served policy.

use actix_web::HttpResponse;
use askama::Template;
use registry_protocol::api::{Assignment, AudienceMapping, CollectionSummary, Effect, NewPolicy, ServedPolicy};
use registry_protocol::{Audience, SkillName};

use super::form::{Form, together};
use super::text;
use super::visitor::{Stamp, Visitor};
use crate::error::Result;
use crate::ops::access::Actor;
use crate::ops::accounts::teams;
use crate::ops::assign::{self, mappings, policy};
use crate::ops::catalog::collections;

const EXAMPLE_POLICY: &str = r#"{
  skills: {
    policy: {
      // unmanaged: "warn",
      // scripts: "sandbox",
      // deny: ["wallet", "tool:Bash(curl:*)"],
    },
  },
}
"#;

#[derive(Template)]
#[template(path = "assignments.html")]
struct AssignmentsPage<'a> {
    assignments: Vec<Assignment>,
    /// What the visitor may assign, and to whom. An administrator may also type a user.
    collections: Vec<CollectionSummary>,
    audiences: Vec<Audience>,
    mappings: Vec<AudienceMapping>,
    /// Newest first.
    policies: Vec<ServedPolicy>,
    actor: &'a Actor,
    is_origin: bool,
    stamp: &'a Stamp,
}

impl AssignmentsPage<'_> {
    fn may_change(&self, assignment: &Assignment) -> bool {
        self.is_origin && collections::may_assign(self.actor, &assignment.audience)
    }

    fn policy_text(&self) -> &str {
        self.policies.first().map_or(EXAMPLE_POLICY, |policy| &policy.text)
    }
}

pub(super) async fn page(visitor: Visitor) -> Result<HttpResponse> {
    let (registry, viewer, actor) = (&visitor.registry, visitor.viewer()?, visitor.actor()?);
    let mut page = AssignmentsPage {
        assignments: assign::list(registry, &viewer).await?,
        collections: Vec::new(),
        audiences: vec![Audience::Everyone],
        mappings: Vec::new(),
        policies: Vec::new(),
        actor,
        is_origin: registry.mode.mirror_of().is_none(),
        stamp: &visitor.stamp,
    };
    if page.is_origin {
        page.policies = policy::history(registry, actor).await?;
        page.collections = collections::list(registry, &viewer).await?;
        page.collections.retain(|it| collections::require_curator(actor, &it.name, &it.owner).is_ok());
        page.audiences.extend(teams::list(registry, actor).await?.into_iter().map(|team| Audience::Team(team.handle)));
        page.audiences.retain(|audience| collections::may_assign(actor, audience));
    } else if actor.is_admin() {
        page.mappings = mappings::list(registry, actor).await?;
    }
    visitor.page("Assignments", &page).await
}

fn done(form: &Form, effect: &Effect, notice: &str) -> HttpResponse {
    let mut notice = if effect.changed { notice } else { "That was so already." }.to_owned();
    for warning in effect.warnings.iter().take(5) {
        notice += &format!(" Note: {warning:.300}.");
    }
    form.visitor.done("/assignments", &notice)
}

pub(super) async fn change(form: Form) -> Result<HttpResponse> {
    let (registry, viewer) = (&form.visitor.registry, form.visitor.viewer()?);
    form.visitor.actor()?;
    together! { name = form.required::<SkillName>("collection"), audience = form.required::<Audience>("audience") }
    let is_preview = is_preview(&form);
    let (effect, action, notice) = if form.text("action") == "unassign" {
        let effect = assign::unassign(registry, &viewer, (&name, &audience), is_preview).await?;
        (
            effect,
            format!("Take {name} back from {audience}"),
            "Taken back. Machines remove its skills at their next sync.",
        )
    } else {
        let effect = assign::assign(registry, &viewer, (&name, &audience), is_preview).await?;
        (effect, format!("Assign {name} to {audience}"), "Assigned. Machines get its skills at their next sync.")
    };
    if is_preview { preview(&form, &action, &effect).await } else { Ok(done(&form, &effect, notice)) }
}

pub(super) async fn set_policy(form: Form) -> Result<HttpResponse> {
    let mut new = NewPolicy::default();
    (new.text, new.dry_run) = (form.text("policy").to_owned(), is_preview(&form));
    let effect = policy::set(&form.visitor.registry, form.visitor.actor()?, &new).await?;
    if new.dry_run {
        return preview(&form, "Serve this policy", &effect).await;
    }
    Ok(done(&form, &effect, "Saved. Machines apply it at their next sync."))
}

/// Where machines check in, a change is first shown with what it would do to them.
fn is_preview(form: &Form) -> bool {
    form.visitor.registry.settings.fleet.is_on && !form.is_confirmed()
}

async fn preview(form: &Form, action: &str, effect: &Effect) -> Result<HttpResponse> {
    let mut lines: Vec<_> =
        effect.machines.iter().flatten().map(|change| format!("this will {}", change.in_words())).collect();
    if lines.is_empty() {
        lines.push("by their last reports, no machine's skills will change".to_owned());
    }
    lines.extend(effect.warnings.iter().cloned());
    form.confirm(action, &lines).await
}
