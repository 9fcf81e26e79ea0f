//! The queue, and the one page on which a version is judged.

use std::collections::BTreeSet;

use actix_web::HttpResponse;
use actix_web::web::{Path, Query};
use askama::Template;
use registry_protocol::api::{
    Case, Decision, Likeness, NewWaiver, Original, Queue, QueueItem, QueueQuery, Scope, Verdict, VersionDetail,
    VersionState,
};
use registry_protocol::{
    CentralApproval, Escalation, Finding, SkillName, SkillPath, SkillSpec, VerifiedRelease, Version,
};
use registry_scanner::SkillTree;

use super::form::Form;
use super::source::{self, Changes, Line};
use super::text;
use super::visitor::{Stamp, Visitor};
use crate::error::{Error, Result};
use crate::ops::review::history::{self, History};
use crate::ops::{self, catalog};

type Target = Path<(SkillName, Version)>;

#[derive(Template)]
#[template(path = "queue.html")]
struct QueuePage<'a> {
    queue: Queue,
    state: &'a str,
    severity: &'a str,
    q: &'a str,
    filters: String,
    stamp: &'a Stamp,
}

impl QueuePage<'_> {
    fn link(&self, state: &str, cursor: &str) -> String {
        text::link("/review", &[("state", state), ("severity", self.severity), ("q", self.q), ("cursor", cursor)])
    }

    fn tabs(&self) -> [(&'static str, &'static str, u64); 4] {
        let Queue { held, published, rejected, .. } = self.queue;
        [
            ("", "All", held + published + rejected),
            ("held", "Held", held),
            ("published", "Published", published),
            ("rejected", "Second look", rejected),
        ]
    }

    /// The rules that are the only reason for some published version, so that those can be selected together.
    fn sole_reasons(&self) -> BTreeSet<&str> {
        self.queue.items.iter().filter(|item| item.state.is_released()).filter_map(sole_reason).collect()
    }

    fn has_published(&self) -> bool {
        self.queue.items.iter().any(|item| item.state.is_released())
    }
}

/// Without its count, as in `helper-script (3)`.
fn sole_reason(item: &QueueItem) -> Option<&str> {
    let [reason] = &item.reasons[..] else { return None };
    reason.split(" (").next()
}

/// The queue's filters as a query, which every page and form on the way back to the queue passes on.
fn filters(query: &QueueQuery) -> String {
    let filters = [("state", &query.state), ("severity", &query.severity), ("q", &query.q)];
    text::link("", &filters.map(|(name, value)| (name, value.as_deref().unwrap_or_default())))
}

pub(super) async fn queue(visitor: Visitor, query: Query<QueueQuery>) -> Result<HttpResponse> {
    let queue = ops::review::queue::list(&visitor.registry, &visitor.viewer()?, &query).await?;
    let [state, severity, q] =
        [&query.state, &query.severity, &query.q].map(|value| value.as_deref().unwrap_or_default());
    visitor
        .page("Review", &QueuePage { queue, state, severity, q, filters: filters(&query), stamp: &visitor.stamp })
        .await
}

/// One that another reviewer has just decided, or that is the reviewer's own, doesn't stop the others.
pub(super) async fn acknowledge(form: Form, query: Query<QueueQuery>) -> Result<HttpResponse> {
    form.visitor.actor()?.require(Scope::Review)?;
    let outcome = decide_ticked(&form, Verdict::Acknowledge).await?;
    Ok(form.visitor.done(&format!("/review{}", filters(&query)), &format!("Acknowledged {outcome}")))
}

/// Says how many were decided, and why any was left.
pub(super) async fn decide_ticked(form: &Form, verdict: Verdict) -> Result<String> {
    let (viewer, decision) = (form.visitor.viewer()?, Decision { verdict, reason: form.required("reason")? });
    let (mut done, mut refusals) = (0, Vec::new());
    for label in form.all("version") {
        let spec: SkillSpec = label.parse()?;
        let number = spec
            .selector
            .as_ref()
            .and_then(|selector| selector.exact())
            .ok_or_else(|| Error::invalid("a version is missing"))?;
        match ops::review::decide(&form.visitor.registry, &viewer, &spec.name, number, &decision).await {
            Ok(()) => done += 1,
            Err(error) => refusals.push(error),
        }
    }
    let left = refusals
        .first()
        .map(|first| format!(" Left {}: {:.300}.", refusals.len(), first.to_string()))
        .unwrap_or_default();
    if done == 0 {
        return Err(refusals
            .pop()
            .unwrap_or_else(|| Error::invalid("no version was selected").hint(format!("tick the ones to {verdict}"))));
    }
    Ok(format!("{done}.{left}"))
}

#[derive(Template)]
#[template(path = "case.html")]
struct CasePage<'a> {
    case: &'a Case,
    version: VersionDetail,
    gains: Vec<(&'static str, Vec<Escalation>)>,
    findings: Vec<Placed>,
    changes: Changes,
    history: History,
    likeness: Likeness,
    /// The version that it is a near copy of, and how it differs from that.
    copy: Option<(Original, Changes)>,
    /// What clients go by, if it is signed.
    release: Option<VerifiedRelease>,
    endorsement: Option<CentralApproval>,
    filters: String,
    stamp: &'a Stamp,
}

/// A new finding, the lines around it, and whether the finding before it showed those already.
type Placed = (Finding, Vec<Line>, bool);

impl CasePage<'_> {
    /// The findings whose waiver came or ended after it was signed, as they were signed.
    fn signed_otherwise(&self) -> Vec<&Finding> {
        let today = || self.case.new_findings.iter().chain(&self.case.other_findings);
        let differs = |signed: &&Finding| {
            today().any(|it| it.fingerprint == signed.fingerprint && it.severity != signed.severity)
        };
        self.release.iter().flat_map(|release| &release.report.findings).filter(differs).collect()
    }

    fn is_repeated(&self, finding: &Finding) -> bool {
        self.case.repeated.contains(&finding.fingerprint)
    }
}

fn context(tree: &SkillTree, finding: &Finding) -> Vec<Line> {
    let file = finding.path.parse().ok().and_then(|path| tree.get(&path)).filter(|file| file.text().is_some());
    let around = |(file, line): (_, u32)| {
        source::lines(
            file,
            (line as usize).saturating_sub(2),
            (line as usize).min(3) + 2,
            std::slice::from_ref(finding),
        )
    };
    file.zip(finding.line).map(around).unwrap_or_default()
}

/// Worst first, but with the findings of one line together.
fn by_place(findings: &[Finding], tree: &SkillTree) -> Vec<Placed> {
    let first_here =
        |finding: &Finding| findings.iter().position(|other| other.path == finding.path && other.line == finding.line);
    let mut placed: Vec<_> =
        findings.iter().enumerate().map(|(index, finding)| (first_here(finding), index, finding)).collect();
    placed.sort_by_key(|(first, ..)| *first);
    placed
        .into_iter()
        .map(|(first, index, finding)| (finding.clone(), context(tree, finding), first != Some(index)))
        .collect()
}

/// Whether the source line doesn't show what matched, because that was encoded, disguised or far along the line.
fn needs_excerpt(finding: &Finding, lines: &[Line]) -> bool {
    let start = |excerpt: &str| excerpt.trim_matches('…').split(['*', '…']).next().unwrap_or_default().to_owned();
    finding
        .excerpt
        .as_deref()
        .is_some_and(|excerpt| !lines.iter().any(|line| line.flag.is_some() && line.text.contains(&start(excerpt))))
}

pub(super) async fn case(visitor: Visitor, target: Target, query: Query<QueueQuery>) -> Result<HttpResponse> {
    let (registry, viewer, (name, number)) = (&visitor.registry, visitor.viewer()?, &*target);
    let case = ops::review::queue::case(registry, &viewer, name, number).await?;
    let (archive, new_findings) = (source::open(&visitor, name, number).await?, case.new_findings.clone());
    let old = match &case.baseline {
        Some(baseline) => Some(source::open(&visitor, name, baseline).await?),
        None => None,
    };
    let likeness = ops::review::campaigns::likeness(registry, &viewer, name, number).await?;
    let copy = match likeness.original.clone() {
        Some(original) => {
            let copied = source::open(&visitor, &original.name, &original.version).await?;
            Some((original, Changes::between(Some(&copied), &archive).await?))
        }
        None => None,
    };
    let is_flagged = |path: &SkillPath| case.new_findings.iter().any(|finding| finding.path == path.as_str());
    let page = CasePage {
        case: &case,
        likeness,
        copy,
        version: catalog::version_detail(registry, &viewer, name, number).await?,
        gains: text::grouped(case.gains.iter().cloned()),
        findings: archive.read(is_flagged, move |tree| by_place(&new_findings, &tree)).await?,
        changes: Changes::between(old.as_ref(), &archive).await?,
        history: history::of(registry, &viewer, name, number).await?,
        release: catalog::resolve::verified(registry, &viewer, name, number).await?.unzip().0,
        endorsement: ops::assign::approvals::of(registry, &viewer, name, number).await?,
        filters: filters(&query),
        stamp: &visitor.stamp,
    };
    visitor.page(&format!("Review {name} {number}"), &page).await
}

pub(super) async fn decide(form: Form, target: Target, query: Query<QueueQuery>) -> Result<HttpResponse> {
    let (name, number) = &*target;
    let decision = Decision { verdict: form.required("verdict")?, reason: form.text("reason").to_owned() };
    let (registry, viewer) = (&form.visitor.registry, form.visitor.viewer()?);
    if decision.verdict == Verdict::Approve && !form.is_confirmed() {
        let (_, version) = history::find(registry, &viewer, name, number).await?;
        let twins = history::rejected_twins(registry, &viewer, &version).await?;
        if !twins.is_empty() {
            return form.confirm(&format!("Approve {name} {number}"), &twins).await;
        }
    }
    ops::review::decide(registry, &viewer, name, number, &decision).await?;
    let outcome = match decision.verdict {
        Verdict::Approve => "is signed and published",
        Verdict::Reject => "is rejected",
        _ => "is acknowledged",
    };
    Ok(form.visitor.done(&format!("/review{}", filters(&query)), &format!("{name} {number} {outcome}.")))
}

pub(super) async fn waive(form: Form, target: Target, query: Query<QueueQuery>) -> Result<HttpResponse> {
    let (registry, viewer, (name, number)) = (&form.visitor.registry, form.visitor.viewer()?, &*target);
    let notice = if let Some(fingerprint) = form.optional("withdraw")? {
        ops::review::waivers::withdraw(registry, &viewer, name, fingerprint).await?;
        "The waiver is withdrawn."
    } else {
        let waiver = NewWaiver {
            fingerprint: form.required("fingerprint")?,
            reason: form.text("reason").to_owned(),
            days: form.optional("days")?,
        };
        ops::review::waivers::grant(registry, &viewer, name, number, &waiver).await?;
        "The finding is waived in every version that is signed from now on, while it is unchanged."
    };
    Ok(form.visitor.done(&format!("/review/{name}/{number}{}", filters(&query)), notice))
}

pub(super) async fn endorse(form: Form, target: Target) -> Result<HttpResponse> {
    let (registry, viewer, (name, number)) = (&form.visitor.registry, form.visitor.viewer()?, &*target);
    let reason = if form.text("action") == "undo" { None } else { Some(form.text("reason")) };
    ops::assign::approvals::endorse(registry, &viewer, name, number, reason).await?;
    let notice = if reason.is_some() { "Endorsed." } else { "Taken back. It stays where it is installed." };
    Ok(form.visitor.done(&format!("/review/{name}/{number}"), notice))
}
