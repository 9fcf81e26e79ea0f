//! A version's files: as numbered lines, as raw bytes, and as a diff.

use std::collections::HashMap;

use actix_web::HttpResponse;
use actix_web::web::{Path, Query};
use askama::Template;
use registry_protocol::api::VersionDetail;
use registry_protocol::{
    Attribution, Escalation, Finding, Grant, Handle, Report, Severity, SkillName, SkillPath, VerifiedRelease, Version,
};
use registry_scanner::{Change, FileDiff, SkillFile, SkillTree, cut_line, diff_briefly};
use serde::Deserialize;

use super::text;
use super::visitor::Visitor;
use crate::error::{Error, Result};
use crate::http::files::{inert_file, send_archive};
use crate::ops::catalog;
use crate::ops::catalog::archive::{Archive, Purpose};

/// What one page shows of a file or a diff. Whatever is cut is said to be, with a link to the rest.
const MOST_LINES: usize = 3000;
const LONGEST_LINE: usize = 2000;
const MOST_BYTES: usize = 300_000;

pub(super) struct Line {
    pub(super) number: usize,
    pub(super) text: String,
    /// The severity of the worst finding on it.
    pub(super) flag: Option<Severity>,
}

/// Up to `count` lines from the one numbered `first`, flagged by the findings in their file.
pub(super) fn lines(file: &SkillFile, first: usize, count: usize, findings: &[Finding]) -> Vec<Line> {
    let flag = |number| {
        findings.iter().filter(|finding| finding.line == Some(number as u32)).map(|finding| finding.severity).max()
    };
    let wanted = (1..).zip(file.bytes.split_inclusive(|byte| *byte == b'\n')).skip(first.saturating_sub(1)).take(count);
    let mut bytes_so_far = 0;
    wanted
        .take_while(|(_, bytes)| {
            bytes_so_far += bytes.len().min(LONGEST_LINE);
            bytes_so_far <= MOST_BYTES
        })
        .map(|(number, bytes)| Line {
            number,
            text: cut_line(String::from_utf8_lossy(bytes).trim_end_matches(['\r', '\n']), LONGEST_LINE),
            flag: flag(number),
        })
        .collect()
}

#[derive(Template)]
#[template(path = "changes.html")]
pub(super) struct Changes {
    name: SkillName,
    version: Version,
    /// Each with whether it was cut.
    files: Vec<(FileDiff, bool)>,
}

impl askama::filters::HtmlSafe for Changes {}

impl Changes {
    pub(super) async fn between(old: Option<&Archive<'_>>, new: &Archive<'_>) -> Result<Self> {
        let files = new.compare(old, |old, new| diff_briefly(&old, &new, MOST_LINES, LONGEST_LINE)).await?;
        Ok(Self { name: new.version().skill.0.clone(), version: new.version().version.0.clone(), files })
    }
}

type FilePath = Path<(SkillName, Version, SkillPath)>;

pub(super) async fn open<'a>(visitor: &'a Visitor, name: &SkillName, number: &Version) -> Result<Archive<'a>> {
    catalog::archive::open(&visitor.registry, &visitor.viewer()?, name, number, Purpose::Reading).await
}

/// Gives each finding the severity that it was signed with, which is what clients go by. A waiver that came or ended
/// later changes only later versions.
pub(super) fn as_signed(findings: &mut [Finding], release: Option<&VerifiedRelease>) {
    let signed = release.iter().flat_map(|release| &release.report.findings);
    let signed: HashMap<_, _> = signed.map(|finding| (finding.fingerprint, finding.severity)).collect();
    for finding in findings.iter_mut() {
        finding.severity = signed.get(&finding.fingerprint).copied().unwrap_or(finding.severity);
    }
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
}

#[derive(Template)]
#[template(path = "file.html")]
struct FilePage<'a> {
    version: &'a VersionDetail,
    path: &'a SkillPath,
    size: u64,
    findings: Vec<Finding>,
    /// `None` for a binary file.
    lines: Option<Vec<Line>>,
    /// The first line of the next page.
    next: Option<usize>,
}

#[derive(Deserialize)]
pub(super) struct Start {
    from: Option<u32>,
}

pub(super) async fn file(visitor: Visitor, target: FilePath, start: Query<Start>) -> Result<HttpResponse> {
    let (registry, viewer, (name, number, path)) = (&visitor.registry, visitor.viewer()?, &*target);
    let archive = open(&visitor, name, number).await?;
    let version = catalog::version_detail(registry, &viewer, name, number).await?;
    let size = version.files.iter().find(|file| file.path == *path).map(|file| file.size);
    let size = size.ok_or_else(|| Error::not_found(format!("{name}@{number} has no file `{path}`")))?;
    let mut findings = Vec::from_iter(version.report.findings.iter().filter(|it| it.path == path.as_str()).cloned());
    as_signed(&mut findings, catalog::resolve::verified(registry, &viewer, name, number).await?.unzip().0.as_ref());

    let (first, flags) = (start.from.unwrap_or(1) as usize, findings.clone());
    let page = move |tree: SkillTree| {
        let (_, file) = tree.iter().find(|(_, file)| file.text().is_some())?;
        let lines = lines(file, first, MOST_LINES, &flags);
        let has_more = |last: &usize| file.bytes.split_inclusive(|byte| *byte == b'\n').nth(*last).is_some();
        let next = lines.last().map(|line| line.number).filter(has_more).map(|last| last + 1);
        Some((lines, next))
    };
    let (lines, next) = archive.read(|other| other == path, page).await?.unzip();
    visitor
        .page(path.as_str(), &FilePage { version: &version, path, size, findings, lines, next: next.flatten() })
        .await
}

pub(super) async fn raw(visitor: Visitor, target: FilePath) -> Result<HttpResponse> {
    let (name, number, path) = &*target;
    inert_file(&visitor.registry, path, open(&visitor, name, number).await?.file(path).await?)
}

pub(super) async fn archive(visitor: Visitor, path: Path<(SkillName, Version)>) -> Result<HttpResponse> {
    let archive =
        catalog::archive::open(&visitor.registry, &visitor.viewer()?, &path.0, &path.1, Purpose::Download).await?;
    send_archive(&visitor.request, archive).await
}

#[derive(Deserialize)]
pub(super) struct Pair {
    from: Version,
    to: Version,
}

#[derive(Template)]
#[template(path = "diff.html")]
struct DiffPage<'a> {
    name: &'a SkillName,
    pair: &'a Pair,
    gains: Vec<(&'static str, Vec<Escalation>)>,
    changes: Changes,
}

/// Whom a version was signed for, its author's key and its scan, as a client's gate sees them.
async fn at_the_gate(visitor: &Visitor, name: &SkillName, number: &Version) -> Result<(Handle, Attribution, Report)> {
    let (registry, viewer) = (&visitor.registry, visitor.viewer()?);
    let VersionDetail { attribution, mut report, .. } =
        catalog::version_detail(registry, &viewer, name, number).await?;
    let (release, _) = catalog::resolve::verified(registry, &viewer, name, number).await?.unzip();
    as_signed(&mut report.findings, release.as_ref());
    let owner = match release {
        Some(release) => release.owner.clone(),
        None => viewer.skill(registry.db.read(), name).await?.owner.0,
    };
    Ok((owner, attribution, report))
}

pub(super) async fn diff(visitor: Visitor, name: Path<SkillName>, pair: Query<Pair>) -> Result<HttpResponse> {
    let (old, new) = (open(&visitor, &name, &pair.from).await?, open(&visitor, &name, &pair.to).await?);
    let sides = [at_the_gate(&visitor, &name, &pair.from).await?, at_the_gate(&visitor, &name, &pair.to).await?];
    let [before, after] = sides.each_ref().map(|(owner, attribution, report)| (owner, attribution.signer(), report));
    let gains = text::grouped(Grant::gains_between(&name, before, after));
    let page = DiffPage { name: &name, pair: &pair, gains, changes: Changes::between(Some(&old), &new).await? };
    visitor.page(&format!("{name} {} to {}", pair.from, pair.to), &page).await
}
