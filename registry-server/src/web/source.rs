//! A version's files: as numbered lines, as raw bytes, and as a diff.

use actix_web::HttpResponse;
use actix_web::web::{Path, Query};
use askama::Template;
use registry_protocol::{Escalation, Finding, Grant, Severity, SkillName, SkillPath, Version};
use registry_scanner::{Change, FileDiff, SkillFile, SkillTree};
use serde::Deserialize;

use super::text;
use super::visitor::Visitor;
use crate::error::{Error, Result};
use crate::http::files::{inert_file, send_archive};
use crate::ops::catalog;
use crate::ops::catalog::archive::Purpose;
use crate::registry::Registry;

/// What one page shows of a file or a diff. Whatever is cut is said to be, with a link to the rest.
const MOST_LINES: usize = 3000;
const LONGEST_LINE: usize = 2000;

pub(super) struct Line {
    pub(super) number: usize,
    pub(super) text: String,
    /// The severity of the worst finding on it.
    pub(super) flag: Option<Severity>,
}

fn cut(line: &str) -> String {
    let shown = &line[..line.floor_char_boundary(LONGEST_LINE)];
    if shown.len() == line.len() {
        line.to_owned()
    } else {
        format!("{shown} … [{} more bytes on this line: see the raw file]", line.len() - shown.len())
    }
}

/// `count` lines from the one numbered `first`, flagged by the findings in their file.
pub(super) fn lines(file: &SkillFile, first: usize, count: usize, findings: &[&Finding]) -> Vec<Line> {
    let flag = |number| {
        findings.iter().filter(|finding| finding.line == Some(number as u32)).map(|finding| finding.severity).max()
    };
    let wanted = (1..).zip(file.bytes.split_inclusive(|byte| *byte == b'\n')).skip(first.saturating_sub(1)).take(count);
    wanted
        .map(|(number, bytes)| Line {
            number,
            text: cut(String::from_utf8_lossy(bytes).trim_end_matches(['\r', '\n'])),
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
    pub(super) async fn between(
        registry: &Registry,
        name: &SkillName,
        version: &Version,
        old: SkillTree,
        new: SkillTree,
    ) -> Result<Self> {
        let mut room = MOST_LINES;
        let fit = |mut file: FileDiff| {
            // Each file keeps some room, so that a long one can't push the others off the page.
            let (total, mut left) = (file.hunks.iter().map(Vec::len).sum::<usize>(), room.clamp(10, MOST_LINES / 4));
            let is_cut = total > left;
            room = room.saturating_sub(total.min(left));
            for hunk in &mut file.hunks {
                hunk.truncate(left);
                left -= hunk.len();
                for line in hunk {
                    line.text = cut(&line.text);
                }
            }
            file.hunks.retain(|hunk| !hunk.is_empty());
            (file, is_cut)
        };
        let files = registry.compute(move || registry_scanner::diff(&old, &new)).await?;
        Ok(Self { name: name.clone(), version: version.clone(), files: files.into_iter().map(fit).collect() })
    }
}

type FilePath = Path<(SkillName, Version, SkillPath)>;

async fn find(visitor: &Visitor, (name, number, path): &(SkillName, Version, SkillPath)) -> Result<SkillFile> {
    let tree = catalog::archive::files(&visitor.registry, &visitor.viewer()?, name, number).await?;
    tree.get(path).cloned().ok_or_else(|| Error::not_found(format!("{name}@{number} has no file `{path}`")))
}

#[derive(Template)]
#[template(path = "file.html")]
struct FilePage<'a> {
    version: &'a registry_protocol::api::VersionDetail,
    path: &'a SkillPath,
    size: u64,
    findings: Vec<&'a Finding>,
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
    let (file, (name, number, path)) = (find(&visitor, &target).await?, &*target);
    let version = catalog::version_detail(&visitor.registry, &visitor.viewer()?, name, number).await?;
    let findings: Vec<_> = version.report.findings.iter().filter(|finding| finding.path == path.as_str()).collect();
    let mut lines = file.text().map(|_| lines(&file, start.from.unwrap_or(1) as usize, MOST_LINES + 1, &findings));
    let next = lines.as_mut().filter(|lines| lines.len() > MOST_LINES).and_then(Vec::pop).map(|line| line.number);
    visitor
        .page(
            path.as_str(),
            &FilePage { version: &version, path, size: file.bytes.len() as u64, findings, lines, next },
        )
        .await
}

pub(super) async fn raw(visitor: Visitor, target: FilePath) -> Result<HttpResponse> {
    inert_file(&visitor.registry, &target.2, find(&visitor, &target).await?)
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

pub(super) async fn diff(visitor: Visitor, name: Path<SkillName>, pair: Query<Pair>) -> Result<HttpResponse> {
    let (registry, viewer) = (&visitor.registry, visitor.viewer()?);
    let owner = catalog::skill_detail(registry, &viewer, &name).await?.skill.owner;
    let before = catalog::version_detail(registry, &viewer, &name, &pair.from).await?.report;
    let after = catalog::version_detail(registry, &viewer, &name, &pair.to).await?.report;
    let old = catalog::archive::files(registry, &viewer, &name, &pair.from).await?;
    let new = catalog::archive::files(registry, &viewer, &name, &pair.to).await?;
    let gains = text::grouped(Grant::of(&owner, &before).escalations(&name, &owner, &after));
    let page = DiffPage {
        name: &name,
        pair: &pair,
        gains,
        changes: Changes::between(registry, &name, &pair.to, old, new).await?,
    };
    visitor.page(&format!("{name} {} to {}", pair.from, pair.to), &page).await
}
