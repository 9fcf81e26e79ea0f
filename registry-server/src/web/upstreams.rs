//! The pages of upstreams, and of what each run brought.

use actix_web::HttpResponse;
use actix_web::web::Path;
use askama::Template;
use registry_protocol::Severity;
use registry_protocol::api::{Batch, BatchVersion, Scope, Upstream, Verdict};

use super::form::Form;
use super::visitor::{Stamp, Visitor};
use super::{review, text};
use crate::error::Result;
use crate::ops::upstreams::{self, batches};

#[derive(Template)]
#[template(path = "upstreams.html")]
struct UpstreamsPage {
    upstreams: Vec<Upstream>,
}

pub(super) async fn list(visitor: Visitor) -> Result<HttpResponse> {
    visitor
        .page("Upstreams", &UpstreamsPage { upstreams: upstreams::list(&visitor.registry, visitor.actor()?).await? })
        .await
}

#[derive(Template)]
#[template(path = "batch.html")]
struct BatchPage<'a> {
    number: i64,
    batch: Batch,
    stamp: &'a Stamp,
}

impl BatchPage<'_> {
    /// A version with a serious finding is ticked only by hand.
    fn is_ticked(&self, version: &BatchVersion) -> bool {
        version.case.item.severity < Severity::High && !self.batch.run.rewritten
    }
}

pub(super) async fn batch(visitor: Visitor, number: Path<i64>) -> Result<HttpResponse> {
    let batch = batches::show(&visitor.registry, &visitor.viewer()?, *number).await?;
    visitor.page(&format!("Batch {number}"), &BatchPage { number: *number, batch, stamp: &visitor.stamp }).await
}

pub(super) async fn decide(form: Form, number: Path<i64>) -> Result<HttpResponse> {
    form.visitor.actor()?.require(Scope::Review)?;
    let (verdict, done) =
        if form.text("verdict") == "reject" { (Verdict::Reject, "Rejected") } else { (Verdict::Approve, "Approved") };
    Ok(form
        .visitor
        .done(&format!("/batches/{number}"), &format!("{done} {}", review::decide_ticked(&form, verdict).await?)))
}
