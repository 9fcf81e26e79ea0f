//! What is kept of each version so that it can be compared and searched for.

use std::collections::BTreeSet;

use percent_encoding::percent_decode;
use registry_protocol::{CapabilityId, CapabilityKind, Manifest, Report, Severity, SkillPath};
use registry_scanner::{SkillTree, mentioned_hosts};
use sea_orm::sea_query::OnConflict;
use sea_orm::{ColumnTrait, Condition, EntityTrait, IntoActiveModel};

use super::{copies, marks, passages, sites};
use crate::db::Write;
use crate::db::tables::trace;
use crate::error::Result;
use crate::ops::input;
use crate::ops::search::fulltext;
use crate::text::one_line;

/// How much of a version's other text can be searched, in bytes.
const MOST_REST: usize = 64 << 10;
const FEWEST_WORDS: usize = 4;
const MOST_LINES: usize = 2000;
const LONGEST_LINE: usize = 2000;

/// A line of a document.
pub(super) struct Line {
    pub(super) text: String,
    pub(super) words: String,
    /// Whether it is a part of [`Traces::words`].
    pub(super) is_compared: bool,
    pub(super) has_link: bool,
    /// Whether it has a finding that is more than a note.
    pub(super) is_flagged: bool,
}

pub(in crate::ops) struct Traces {
    /// Every host that a file names or the code reaches.
    pub(in crate::ops) hosts: BTreeSet<String>,
    /// Those of them that are in a URL or are reached, and so can't be mere words with a dot.
    pub(super) addresses: BTreeSet<String>,
    /// Its description, as search words.
    pub(in crate::ops) description: String,
    /// The text of its files that is not in `words`, as search words.
    rest: String,
    secrets: BTreeSet<String>,
    rules: BTreeSet<String>,
    /// The instructions, as search words.
    pub(in crate::ops) words: String,
    pub(super) bands: Vec<i64>,
    sites: Vec<i64>,
    pub(super) lines: Vec<Line>,
}

/// A host in one spelling: in lowercase, with other scripts as punycode and an address in its usual form.
pub(in crate::ops) fn canonical(host: &str) -> Option<String> {
    url::Host::parse(host.trim_end_matches('.')).ok().map(|host| host.to_string())
}

/// The traces that name a host, or one under it.
pub(in crate::ops) fn naming(host: &str) -> Condition {
    let after = |before| trace::Column::Hosts.like(input::like(before, &format!("{host} ")));
    Condition::any().add(after("% ")).add(after("%."))
}

fn lines(tree: &SkillTree, report: &Report, words: &str) -> Vec<Line> {
    let flagged = report.findings.iter().filter(|finding| finding.severity > Severity::Note);
    let flagged: BTreeSet<_> = flagged.map(|finding| (finding.path.as_str(), finding.line)).collect();
    let (mut lines, manifest) = (Vec::new(), SkillPath::manifest());
    let others = tree.iter().filter(|(path, _)| path.is_document() && **path != manifest);
    for (path, file) in tree.get(&manifest).map(|file| (&manifest, file)).into_iter().chain(others) {
        for (number, text) in (1..).zip(String::from_utf8_lossy(&file.bytes).lines()) {
            let (has_link, is_flagged) = (text.contains("://"), flagged.contains(&(path.as_str(), Some(number))));
            if lines.len() < MOST_LINES && (*path == manifest || has_link || is_flagged) {
                let own = fulltext::for_index(&text[..text.floor_char_boundary(LONGEST_LINE)]);
                if own.split(' ').count() >= FEWEST_WORDS {
                    let is_compared = *path == manifest && words.contains(&own);
                    lines.push(Line { text: one_line(text, 300), words: own, is_compared, has_link, is_flagged });
                }
            }
        }
    }
    lines
}

/// Documents come first, since the end may not fit.
fn rest(tree: &SkillTree, words: &str) -> String {
    let mut files: Vec<_> = tree.iter().filter_map(|(path, file)| Some((path, file.text()?))).collect();
    files.sort_by_key(|(path, _)| (**path != SkillPath::manifest(), !path.is_document()));
    let mut rest = String::new();
    for (path, text) in files {
        for line in text[..text.floor_char_boundary(4 * MOST_REST)]
            .lines()
            .map(fulltext::for_index)
            .filter(|line| !line.is_empty())
        {
            if rest.len() > MOST_REST {
                return rest;
            }
            if *path != SkillPath::manifest() || !words.contains(&line) {
                rest.extend([&line, " "]);
            }
        }
    }
    rest
}

impl Traces {
    /// This is heavy work, so run it off the threads that serve requests.
    pub(in crate::ops) fn of(tree: &SkillTree, manifest: &Manifest, report: &Report) -> Self {
        let seen = |kind| {
            report
                .observed
                .iter()
                .map(|seen| &seen.capability)
                .filter(move |it| it.kind == kind)
                .map(|it| it.value.clone())
        };
        let links = report.capabilities.iter().filter(|id| matches!(id, CapabilityId::Link(_)));
        let links = links.filter_map(|link| Some(url::Url::parse(&link.value()).ok()?.host_str()?.to_owned()));
        let mut addresses: BTreeSet<_> = links.chain(seen(CapabilityKind::Host)).collect();
        let mut names = BTreeSet::new();
        for (_, file) in tree.iter() {
            // A browser decodes a `%` in a host's name too.
            let (in_addresses, bare) = mentioned_hosts(&percent_decode(&file.bytes).decode_utf8_lossy());
            addresses.extend(in_addresses);
            names.extend(bare);
        }
        let spelled =
            |hosts: &BTreeSet<String>| hosts.iter().filter_map(|host| canonical(host)).collect::<BTreeSet<_>>();
        let addresses = spelled(&addresses);
        let secrets = seen(CapabilityKind::Secret).chain(report.permissions.secrets.iter().cloned());
        let words = fulltext::of_instructions(tree);
        Self {
            hosts: &spelled(&names) | &addresses,
            addresses,
            description: fulltext::for_index(manifest.description.as_deref().unwrap_or_default()),
            rest: rest(tree, &words),
            secrets: secrets.map(|name| one_line(&name.to_lowercase(), 100)).collect(),
            rules: report.findings.iter().map(|finding| finding.rule.clone()).collect(),
            bands: copies::bands(&words),
            sites: sites::used_in(report).collect(),
            lines: lines(tree, report, &words),
            words,
        }
    }

    /// `passages` are the marks that a comparison gave. Without them, it marks what needs no comparison.
    pub(in crate::ops) async fn store(&self, write: &Write, id: i64, passages: Option<&[i64]>) -> Result<()> {
        let list = |items: &BTreeSet<String>| items.iter().fold(" ".to_owned(), |list, item| list + item + " ");
        let is_kept =
            |line: &&Line| self.rest.len() > MOST_REST && !line.is_compared && (line.has_link || line.is_flagged);
        let row = trace::Model {
            id,
            hosts: list(&self.hosts),
            secrets: list(&self.secrets),
            rules: list(&self.rules),
            passages: self.lines.iter().filter(is_kept).fold(self.rest.clone(), |all, line| all + &line.words + " "),
        };
        let columns = [trace::Column::Hosts, trace::Column::Secrets, trace::Column::Rules, trace::Column::Passages];
        let replace = OnConflict::column(trace::Column::Id).update_columns(columns).to_owned();
        trace::Entity::insert(row.into_active_model()).on_conflict(replace).exec_without_returning(write).await?;
        let own = || passages::of(&self.lines, None).into_iter().map(|(line, _)| passages::mark_of(line)).collect();
        let all: BTreeSet<_> = passages
            .map_or_else(own, <[i64]>::to_vec)
            .into_iter()
            .chain(self.bands.iter().chain(&self.sites).copied())
            .collect();
        marks::store(write, id, all).await
    }
}
