//! The pages of machines and their skills.

mod chart;
pub(super) mod incidents;

use actix_web::HttpResponse;
use actix_web::http::header::ContentDisposition;
use actix_web::web::{Bytes, Path, Query};
use askama::Template;
use futures_util::{TryStreamExt, stream};
use registry_protocol::Handle;
use registry_protocol::api::{FleetQuery, FleetSkill, FleetSkillQuery, Machine, Page};

use super::form::Form;
use super::text;
use super::visitor::{Stamp, Visitor};
use crate::csv;
use crate::error::{Error, Result};
use crate::ops::fleet::machines::{self, Totals};
use crate::ops::fleet::{self, skills};
use crate::time::now;

const ROWS: usize = 50;

/// What every fleet page starts with.
struct Top {
    tab: &'static str,
    /// Whose machines the visitor is shown.
    whose: &'static str,
}

impl Top {
    fn new(visitor: &Visitor, tab: &'static str) -> Result<Self> {
        let actor = visitor.actor()?;
        let whose = match (fleet::sees_every_machine(actor), actor.led_teams.is_empty()) {
            (true, _) => "every machine",
            (false, false) => "your machines, and those of the teams that you own",
            (false, true) => "your machines",
        };
        Ok(Self { tab, whose })
    }
}

fn value(text: &Option<String>) -> &str {
    text.as_deref().unwrap_or_default()
}

/// The link to the machines that have a skill, as `/fleet` takes one.
fn holders(skill: &str, state: &str) -> String {
    text::link("/fleet", &[("skill", skill), ("state", state)])
}

fn download(name: &str, kind: &str) -> actix_web::HttpResponseBuilder {
    let mut reply = HttpResponse::Ok();
    reply.content_type(kind).insert_header(ContentDisposition::attachment(name));
    reply
}

#[derive(Template)]
#[template(path = "fleet/machines.html")]
struct MachinesPage<'a> {
    top: Top,
    totals: Totals,
    machines: Page<Machine>,
    query: &'a FleetQuery,
    stale_after: std::time::Duration,
}

impl MachinesPage<'_> {
    fn stale_span(&self) -> String {
        text::span(self.stale_after.as_millis() as i64)
    }

    fn link(&self, path: &str, cursor: &str) -> String {
        let (FleetQuery { skill, state, stale, user, q, .. }, flag) =
            (self.query, |is_set| if is_set { "true" } else { "" });
        let texts = [("skill", skill), ("state", state), ("stale", stale), ("user", user), ("q", q)]
            .map(|(name, it)| (name, value(it)));
        let others =
            [("revoked", flag(self.query.revoked)), ("unhooked", flag(self.query.unhooked)), ("cursor", cursor)];
        text::link(path, &[&texts[..], &others].concat())
    }

    fn stale_link(&self) -> String {
        text::link("/fleet", &[("stale", &humantime::format_duration(self.stale_after).to_string())])
    }

    fn is_stale(&self, machine: &Machine) -> bool {
        now() - machine.last_seen > self.stale_after.as_millis() as i64
    }
}

fn count_in(machine: &Machine, state: &str) -> usize {
    machine.report.skills.iter().filter(|skill| skill.state == state).count()
}

pub(super) async fn machines(visitor: Visitor, query: Query<FleetQuery>) -> Result<HttpResponse> {
    let (registry, viewer) = (&visitor.registry, visitor.viewer()?);
    let page = MachinesPage {
        top: Top::new(&visitor, "machines")?,
        totals: machines::totals(registry, &viewer).await?,
        machines: machines::list(registry, &viewer, &query, ROWS).await?,
        query: &query,
        stale_after: registry.settings.fleet.fleet_stale_after,
    };
    visitor.page("Fleet", &page).await
}

/// A row for each skill of each machine, and one for a machine that has none.
fn machines_as_csv(machines: &[Machine]) -> Result<Vec<u8>> {
    let mut rows = Vec::new();
    for Machine { machine, user, last_seen, report, .. } in machines {
        let nothing = [Default::default()];
        for skill in if report.skills.is_empty() { &nothing[..] } else { &report.skills } {
            rows.push([
                machine.clone(),
                user.to_string(),
                report.label.clone(),
                csv::time(*last_seen),
                report.client.clone(),
                report.hooks.join(" "),
                skill.name.clone(),
                skill.version.as_ref().map(ToString::to_string).unwrap_or_default(),
                skill.state.clone(),
                skill.content_digest.map(|digest| digest.to_string()).unwrap_or_default(),
                skill.projects.join("; "),
                skill.granted.join("; "),
            ]);
        }
    }
    csv::rows(rows)
}

pub(super) async fn machines_csv(visitor: Visitor, query: Query<FleetQuery>) -> Result<HttpResponse> {
    let (registry, viewer, query) = (visitor.registry.clone(), visitor.viewer()?, query.into_inner());
    // The first page is read here, so that a refusal comes before any output.
    let first = machines::list(&registry, &viewer, &query, 4 * ROWS).await?;
    let heading =
        csv::heading("machine,user,label,lastSeen,client,hooks,skill,version,state,contentDigest,projects,granted");
    let start = [heading, machines_as_csv(&first.items)?].concat();
    let rest = stream::try_unfold(
        (first.next_cursor, registry, viewer, query),
        |(cursor, registry, viewer, mut query)| async {
            let Some(cursor) = cursor else { return Ok::<_, Error>(None) };
            query.cursor = Some(cursor);
            let page = machines::list(&registry, &viewer, &query, 4 * ROWS).await?;
            Ok(Some((machines_as_csv(&page.items)?, (page.next_cursor, registry, viewer, query))))
        },
    );
    let pieces = futures_util::StreamExt::chain(stream::iter([Ok(start)]), rest);
    Ok(download("machines.csv", "text/csv; charset=utf-8").streaming(pieces.map_ok(Bytes::from)))
}

#[derive(Template)]
#[template(path = "fleet/machine.html")]
struct MachinePage<'a> {
    machine: Machine,
    may_forget: bool,
    stamp: &'a Stamp,
}

pub(super) async fn machine(visitor: Visitor, path: Path<(Handle, String)>) -> Result<HttpResponse> {
    let machine = machines::one(&visitor.registry, &visitor.viewer()?, &path.0, &path.1).await?;
    let may_forget = visitor.actor().is_ok_and(|actor| actor.handle == machine.user || actor.is_admin());
    visitor.page("Machine", &MachinePage { machine, may_forget, stamp: &visitor.stamp }).await
}

pub(super) async fn forget(form: Form, path: Path<(Handle, String)>) -> Result<HttpResponse> {
    let (registry, viewer) = (&form.visitor.registry, form.visitor.viewer()?);
    if !form.is_confirmed() {
        let label = machines::one(registry, &viewer, &path.0, &path.1).await?.report.label;
        let consequences =
            ["all that it has reported is deleted, also from incidents", "if it still syncs, it will report again"];
        return form.confirm(&format!("Forget {label}"), &consequences.map(str::to_owned)).await;
    }
    machines::forget(registry, &viewer, &path.0, &path.1).await?;
    Ok(form.visitor.done("/fleet", "The machine's record is deleted."))
}

#[derive(Template)]
#[template(path = "fleet/skills.html")]
struct SkillsPage<'a> {
    top: Top,
    skills: Page<FleetSkill>,
    q: &'a str,
}

impl SkillsPage<'_> {
    fn link(&self, path: &str, cursor: &str) -> String {
        text::link(path, &[("kind", self.top.tab), ("q", self.q), ("cursor", cursor)])
    }

    fn holders(&self, skill: &FleetSkill) -> String {
        let named =
            skill.version.as_ref().map_or_else(|| skill.name.clone(), |version| format!("{}@{version}", skill.name));
        match (self.top.tab, skill.content_digest) {
            ("unmanaged", Some(digest)) => {
                holders(&digest.to_string(), if skill.release.is_some() { "unmanaged" } else { "" })
            }
            ("pending", _) => holders(&named, "pending"),
            _ => holders(&named, ""),
        }
    }
}

pub(super) async fn skills(visitor: Visitor, query: Query<FleetSkillQuery>) -> Result<HttpResponse> {
    let tab = ["unmanaged", "pending"].into_iter().find(|kind| *kind == value(&query.kind)).unwrap_or("in-use");
    let top = Top::new(&visitor, tab)?;
    let skills = skills::list(&visitor.registry, &visitor.viewer()?, &query, 2 * ROWS).await?;
    visitor.page("Fleet", &SkillsPage { top, skills, q: value(&query.q) }).await
}

pub(super) async fn skills_csv(visitor: Visitor, query: Query<FleetSkillQuery>) -> Result<HttpResponse> {
    let row = |skill: FleetSkill| {
        let digest = skill.content_digest.map(|digest| digest.to_string()).unwrap_or_default();
        let (machines, revoked) = (skill.machines.to_string(), skill.revoked.to_string());
        [skill.name, skill.version.unwrap_or_default(), digest, machines, revoked, skill.release.unwrap_or_default()]
    };
    let all = skills::list(&visitor.registry, &visitor.viewer()?, &query, skills::MOST).await?.items;
    let body =
        [csv::heading("skill,version,contentDigest,machines,revoked,release"), csv::rows(all.into_iter().map(row))?];
    Ok(download("skills.csv", "text/csv; charset=utf-8").body(body.concat()))
}

pub(super) async fn sbom(visitor: Visitor) -> Result<HttpResponse> {
    let document = skills::bill_of_materials(&visitor.registry, &visitor.viewer()?).await?;
    Ok(download("fleet.cdx.json", "application/vnd.cyclonedx+json").body(format!("{document:#}\n")))
}
