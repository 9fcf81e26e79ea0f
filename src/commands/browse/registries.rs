//! Asks registries on other threads, so that typing never waits for one.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use registry_client::{Remote, Result};
use registry_protocol::api::{Deprecation, Found, SearchQuery};
use registry_protocol::{Severity, SkillName, Version};

use crate::render;

const MOST_LISTED: u32 = 100;
/// What is asked within this time replaces what was asked before it.
const PAUSE: Duration = Duration::from_millis(60);

pub(super) enum Request {
    Search(String),
    Preview(SkillName, Version),
}

pub(super) struct Listing {
    pub(super) skills: Vec<(Found, Option<Deprecation>)>,
    pub(super) has_more: bool,
}

pub(super) enum Answer {
    Search(String, Result<Listing>),
    Preview(SkillName, Result<Vec<String>>),
}

pub(super) struct Connection {
    pub(super) requests: Sender<Request>,
    pub(super) answers: Receiver<Answer>,
}

fn search(remote: &Remote, text: &str) -> Result<Listing> {
    let mut query = SearchQuery::default();
    (query.q, query.limit, query.related) = (Some(text.to_owned()), Some(MOST_LISTED), Some(true));
    let mut reply = remote.search_in_full(&query)?;
    let with_notice = |found: Found| {
        let notice = reply.deprecations.remove(&found.skill.name);
        (found, notice)
    };
    Ok(Listing {
        has_more: reply.body.next_cursor.is_some(),
        skills: reply.body.items.into_iter().map(with_notice).collect(),
    })
}

fn preview(remote: &Remote, name: &SkillName, version: &Version) -> Result<Vec<String>> {
    let report = remote.version(name, version)?.report;
    let mut lines = super::catalog::section("It asks for", render::powers(name, &report), "nothing");
    let findings = report.findings.iter().filter(|finding| finding.severity >= Severity::Warn);
    let findings = findings.map(|finding| format!("  {}  {}  {}", finding.severity, finding.rule, finding.location()));
    lines.extend(super::catalog::section("Scan", findings.collect(), "no findings above a note"));
    Ok(lines)
}

impl Connection {
    pub(super) fn open(remote: Remote) -> Self {
        let ((requests, asked), (answered, answers)) = (channel(), channel());
        std::thread::spawn(move || {
            while let Ok(first) = asked.recv() {
                std::thread::sleep(PAUSE);
                let mut waiting: Vec<Request> = [first].into_iter().chain(asked.try_iter()).collect();
                // A new search makes any preview useless.
                let last = waiting.iter().rposition(|request| matches!(request, Request::Search(_)));
                _ = answered.send(match waiting.swap_remove(last.unwrap_or(waiting.len() - 1)) {
                    Request::Search(text) => Answer::Search(text.clone(), search(&remote, &text)),
                    Request::Preview(name, version) => Answer::Preview(name.clone(), preview(&remote, &name, &version)),
                });
            }
        });
        Self { requests, answers }
    }
}
