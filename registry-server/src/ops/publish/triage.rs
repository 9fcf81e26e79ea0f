//! Decides whether an upload is held or listed for review, and says why.

use std::collections::{BTreeMap, BTreeSet};

use registry_protocol::api::VersionState;
use registry_protocol::{CapabilityId, Escalation, Finding, Grant, Handle, Report, Severity, SkillName};
use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect};

use super::Upload;
use super::plan::Plan;
use crate::db::tables::{skill, version};
use crate::error::Result;
use crate::ops::access::Viewer;
use crate::ops::catalog::{confusable, reports};
use crate::ops::memory::Recalled;
use crate::ops::memory::traces::Traces;
use crate::settings::Hold;

pub(super) struct Triage {
    /// With waivers applied.
    pub(super) report: Report,
    pub(super) is_held: bool,
    pub(super) severity: Severity,
    pub(super) reasons: Vec<String>,
    /// If it waits for the second reviewer: the reasons that it would have been published with, unless it is held anyway.
    pub(super) second_review: Option<Option<Vec<String>>>,
}

pub(in crate::ops) const AWAITS_SECOND_REVIEW: &str = "waits for the second reviewer";

impl Triage {
    pub(super) fn await_second_review(&mut self) {
        self.second_review = Some(Some(self.reasons.clone()).filter(|_| !self.is_held));
        self.is_held = true;
        self.reasons.push(AWAITS_SECOND_REVIEW.to_owned());
    }

    /// Reviewers can read what is in their queue, so a private version doesn't join it just to wait for a moment.
    pub(super) fn joins_queue(&self, is_private: bool) -> bool {
        self.reasons.iter().any(|reason| !is_private || reason != AWAITS_SECOND_REVIEW)
    }
}

/// The last published version before `before` that has nothing open.
pub(in crate::ops) fn baseline(versions: &[version::Model], before: i64) -> Option<&version::Model> {
    versions
        .iter()
        .filter(|row| *row.state == VersionState::Published && !row.in_queue && row.id < before)
        .max_by_key(|row| row.id)
}

/// The permissions and capabilities, and the findings above a note, that `report` has and `old` lacks.
pub(in crate::ops) fn changes(
    name: &SkillName,
    owner: &Handle,
    old: Option<&Report>,
    report: &Report,
) -> (Vec<Escalation>, Vec<Finding>) {
    let mut gains = old.map(|old| Grant::of(owner, old)).unwrap_or_default().escalations(name, owner, report);
    let fingerprint = |gain: &Escalation| {
        if let CapabilityId::Finding { fingerprint, .. } = gain.id { Some(fingerprint) } else { None }
    };
    let gated: BTreeSet<_> = gains.iter().filter_map(fingerprint).collect();
    gains.retain(|gain| fingerprint(gain).is_none());
    let known: BTreeSet<_> =
        old.iter().flat_map(|old| &old.findings).map(|finding| (finding.fingerprint, finding.severity)).collect();
    let is_new = |finding: &&Finding| {
        match known.range((finding.fingerprint, Severity::Note)..=(finding.fingerprint, Severity::Block)).next_back() {
            Some((_, severity)) => *severity < finding.severity,
            // The gate leaves out what has only moved with its script.
            None => gated.contains(&finding.fingerprint),
        }
    };
    (
        gains,
        report.findings.iter().filter(|finding| finding.severity >= Severity::Warn).filter(is_new).cloned().collect(),
    )
}

/// One reason for each rule, worst first, as in `helper-script (3)`.
pub(in crate::ops) fn by_rule<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Vec<String> {
    let mut counts = BTreeMap::new();
    for finding in findings {
        *counts.entry((std::cmp::Reverse(finding.severity), &finding.rule)).or_insert(0) += 1;
    }
    counts
        .into_iter()
        .map(|((_, rule), count)| if count == 1 { rule.clone() } else { format!("{rule} ({count})") })
        .collect()
}

/// Only names that the viewer can see are compared, or being held would tell them of a private one.
pub(in crate::ops) async fn lookalike(
    db: &impl ConnectionTrait,
    viewer: &Viewer,
    name: &SkillName,
    owner: &Handle,
    traces: &Traces,
) -> Result<Option<String>> {
    let readings = confusable::readings(name.as_str(), &format!("{} {}", traces.description, traces.words));
    let own =
        viewer.0.iter().flat_map(|actor| actor.teams.iter().chain([&actor.handle])).chain([owner]).map(Handle::as_str);
    let others = skill::Entity::find().select_only().column(skill::Column::Name).filter(viewer.readable());
    let others = others.filter(skill::Column::Listed.eq(true)).filter(skill::Column::Owner.is_not_in(own));
    let others = others.filter(confusable::candidates(&readings));
    let names: Vec<String> = others.order_by_desc(skill::Column::Downloads).into_tuple().all(db).await?;
    Ok(names.into_iter().find(|other| confusable::is_confusable(&readings, other)))
}

pub(super) async fn of_upload(
    upload: &Upload<'_>,
    db: &impl ConnectionTrait,
    plan: &Plan,
    report: Report,
    recalled: &Recalled,
) -> Result<Triage> {
    let Plan { owner, versions, .. } = plan;
    let (name, hold) = (&upload.skill.name, upload.registry.settings.hold);
    let previous = versions.iter().filter(|row| row.state.is_released()).max_by_key(|row| row.id);
    let clean = baseline(versions, i64::MAX);
    let old = match clean.or(previous) {
        Some(row) => Some(reports::as_baseline(db, row).await?),
        None => None,
    };
    // What a first version asks for is no escalation, and a finding is known only once somebody has seen it.
    let gains = if old.is_some() { changes(name, owner, old.as_ref(), &report).0 } else { Vec::new() };
    let seen = if clean.is_some() { old.as_ref() } else { None };
    let (_, new_findings) = changes(name, owner, seen, &report);
    let is_cause = |finding: &&Finding| new_findings.contains(finding) || (hold.is_caused_by(finding.severity));
    let causes: Vec<_> = report.findings.iter().filter(is_cause).collect();

    let mut severity = causes.iter().map(|finding| finding.severity).max().unwrap_or(Severity::Note);
    let mut reasons = by_rule(causes);
    if !gains.is_empty() {
        let kinds: BTreeSet<_> = gains.iter().map(|gain| gain.kind.as_str()).collect();
        reasons.extend(kinds.into_iter().map(|kind| match kind {
            "file" => "new sensitive file".to_owned(),
            "sends" => "new host for a secret".to_owned(),
            "link" => "new link to install from".to_owned(),
            _ => format!("new {kind}"),
        }));
        severity = severity.max(Severity::Warn);
    }
    if let Some(row) = versions
        .iter()
        .max_by_key(|row| row.id)
        .filter(|row| matches!(*row.state, VersionState::Rejected | VersionState::Revoked))
    {
        reasons.push(format!("follows the {} {}", *row.state, *row.version));
        severity = severity.max(Severity::Warn);
    }
    let mut is_held = hold.applies_to(report.worst());
    let likenesses = recalled.reasons(upload.is_private(plan));
    // A copy with a way out to another host is how working skills are turned, whatever the words around it are.
    let is_turned = recalled.added_host.is_some();
    if !likenesses.is_empty() {
        severity = severity.max(if is_turned { Severity::High } else { Severity::Warn });
        is_held = is_held || hold.applies_to(Some(severity).filter(|_| is_turned));
        reasons.splice(..0, likenesses);
    }
    // Until a version is published, or uploading a second one would get around the hold.
    if let Some(other) = if previous.is_none() {
        lookalike(db, &Viewer(Some(upload.actor.clone())), name, owner, &upload.skill.traces).await?
    } else {
        None
    } {
        reasons.insert(0, format!("name is like {other}"));
        (severity, is_held) = (severity.max(Severity::High), is_held || hold != Hold::Never);
    }
    if is_held && reasons.is_empty() {
        reasons.push("every version is reviewed".to_owned());
    }
    Ok(Triage { report, is_held, severity, reasons, second_review: None })
}
