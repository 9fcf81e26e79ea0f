//! The pages of revocations, and how far each has got.

use actix_web::HttpResponse;
use actix_web::web::{Path, Query};
use askama::Template;
use registry_protocol::api::{Exposure, Incident, Page};
use registry_protocol::{SkillName, Version};

use super::chart::Chart;
use super::{ROWS, Top, download};
use crate::csv;
use crate::error::{Error, Result};
use crate::ops::fleet::incidents;
use crate::ops::input;
use crate::time::now;
use crate::web::text;
use crate::web::visitor::Visitor;

type Target = Path<(SkillName, Version)>;

#[derive(serde::Deserialize)]
pub(in crate::web) struct Paging {
    cursor: Option<String>,
}

#[derive(Template)]
#[template(path = "fleet/incidents.html")]
struct ListPage {
    top: Top,
    incidents: Page<Incident>,
}

pub(in crate::web) async fn list(visitor: Visitor, paging: Query<Paging>) -> Result<HttpResponse> {
    let top = Top::new(&visitor, "incidents")?;
    let incidents = incidents::list(&visitor.registry, &visitor.viewer()?, &paging.cursor, ROWS).await?;
    visitor.page("Incidents", &ListPage { top, incidents }).await
}

#[derive(Template)]
#[template(path = "fleet/incident.html")]
struct IncidentPage {
    top: Top,
    incident: Incident,
    chart: Option<Chart>,
    /// Where the next page of machines starts.
    next: Option<u64>,
}

impl IncidentPage {
    fn path(&self) -> String {
        format!("{}/fleet/incidents/{}/{}", text::root(), self.incident.name, self.incident.version)
    }

    /// A badge's class, and its words.
    fn standing(&self, exposure: &Exposure) -> (&'static str, String) {
        match exposure.until.map(|until| until - self.incident.revoked_at) {
            Some(..0) => ("", "gone before".to_owned()),
            Some(delay) => ("published", format!("gone after {}", text::span(delay))),
            None if exposure.last_seen < self.incident.revoked_at => ("warn", "not seen since".to_owned()),
            None => ("high", "still has it".to_owned()),
        }
    }

    fn other_grants(&self) -> Vec<(&String, &u64)> {
        self.incident.granted.iter().filter(|(what, _)| !what.starts_with("secret:")).take(100).collect()
    }
}

pub(in crate::web) async fn show(visitor: Visitor, target: Target, paging: Query<Paging>) -> Result<HttpResponse> {
    let (top, offset) = (Top::new(&visitor, "incidents")?, input::cursor(&paging.cursor)?.unwrap_or(0));
    let incident =
        incidents::show(&visitor.registry, &visitor.viewer()?, (&target.0, &target.1), (offset, ROWS)).await?;
    let next = Some(u64::from(offset) + ROWS as u64).filter(|next| *next < incident.machines);
    let page = IncidentPage { top, chart: Chart::of(&incident, now()), incident, next };
    visitor.page(&format!("Incident {} {}", target.0, target.1), &page).await
}

pub(in crate::web) async fn evidence(visitor: Visitor, target: Target) -> Result<HttpResponse> {
    let evidence = incidents::evidence(&visitor.registry, &visitor.viewer()?, &target.0, &target.1).await?;
    let name = format!("incident-{}-{}.json", target.0, target.1);
    Ok(download(&name, "application/json").body(serde_json::to_vec_pretty(&evidence).map_err(Error::internal)?))
}

pub(in crate::web) async fn as_csv(visitor: Visitor, target: Target) -> Result<HttpResponse> {
    let row = |Exposure { machine, user, label, from, until, last_seen, granted }: Exposure| {
        let until = until.map(csv::time).unwrap_or_default();
        [machine, user.to_string(), label, csv::time(from), until, csv::time(last_seen), granted.join("; ")]
    };
    let exposures =
        incidents::evidence(&visitor.registry, &visitor.viewer()?, &target.0, &target.1).await?.incident.exposures;
    let body =
        [csv::heading("machine,user,label,from,until,lastSeen,granted"), csv::rows(exposures.into_iter().map(row))?];
    Ok(download(&format!("incident-{}-{}.csv", target.0, target.1), "text/csv; charset=utf-8").body(body.concat()))
}
