//! What a text means beyond its matches: what its code does, where its links lead, and what it only quotes.

use std::collections::{BTreeMap, BTreeSet};

use registry_protocol::{CapabilityId, Hash};

use super::combine::{self, Match};
use super::observe::Place;
use super::pieces::Piece;
use super::{Inspector, Language, Source, context, excerpt, links};
use crate::code::{self, Fact, Program, Surroundings};
use crate::findings::{Hit, shorten};
use crate::read::is_manifest_name;
use crate::rules::content::Quotable;
use crate::rules::links::is_vouched;
use crate::rules::opacity::{HIDDEN_HOST, INSTALL_LINK};
use crate::signals::redact;
use crate::signals::text::Text;
use crate::targets::hosts;

/// In a file with more matches than this, none is lowered for being quoted.
const MOST_QUOTED: usize = 200;

impl Inspector<'_, '_> {
    /// Records what the code does. Gives the secrets of a script that was not parsed.
    pub(super) fn observe(
        &mut self,
        text: &Text,
        pieces: &[Piece],
        surroundings: &Surroundings,
        source: Source,
    ) -> BTreeSet<String> {
        let (mut programs, mut parsed) = (BTreeMap::new(), Vec::new());
        for piece in pieces.iter().filter(|piece| code::may_matter(piece.language, &piece.source, surroundings)) {
            let program = programs.entry(piece.language).or_insert_with(|| Program::new(piece.language, surroundings));
            let facts = program.read(&piece.source, *piece.lines.start(), &[]);
            parsed.push((piece, facts.is_some()));
            for (fact, line) in facts.into_iter().flatten() {
                let place = Place { path: source.path, line };
                match fact {
                    Fact::SendsHidden { secret, host } => self.hidden_host(&secret, host.as_deref(), text, place),
                    _ => self.observed.record(fact, place),
                }
            }
        }
        let loose = self.observed.read_lines(text, source.language, &parsed, source.path, source.encoded_at);
        if source.language.is_code() { loose.secrets } else { BTreeSet::new() }
    }

    pub(super) fn hidden_host(&mut self, secret: &str, host: Option<&str>, text: &Text, place: Place) {
        // Where the host is not known, any change to the file may have changed it.
        let matched = format!("{secret}\0{}", host.map_or_else(|| Hash::of(&text.exact).to_string(), str::to_owned));
        let message = match host {
            Some(host) => format!("{secret} goes to {host}, whose name the code hides"),
            None => format!("{secret} goes to a host whose name the code hides"),
        };
        let line = text
            .lines
            .binary_search_by_key(&place.line, |line| line.number)
            .ok()
            .map(|index| excerpt(text.line(index), 0));
        let hit = Hit { matched: &matched, excerpt: line.as_deref(), ..Hit::at(place.path) };
        self.findings.add(&HIDDEN_HOST, hit.line(place.line).saying(message));
    }

    pub(super) fn links(&mut self, text: &Text, source: Source) {
        for link in links::find(text, is_manifest_name(source.path.rsplit('/').next().unwrap_or_default())) {
            let line = source.encoded_at.unwrap_or(text.lines[link.line].number);
            let url = shorten(&redact(&link.url[..link.url.floor_char_boundary(2000)]), 300);
            if link.is_urged && !is_vouched(&link.url, &self.permissions.install_steps) {
                let hit = Hit { matched: &link.url, excerpt: Some(&url), ..Hit::at(source.path) };
                let is_allowed = hosts::of_url(&link.url).is_some_and(|host| self.policy.allows_host(&host));
                self.findings.add(&INSTALL_LINK, Hit { is_allowed, ..hit }.line(line));
            }
            self.observed.add_other(CapabilityId::Link(url), Place { path: source.path, line });
        }
    }

    /// Marks the matches that are gone once what the text only quotes is left out.
    pub(super) fn mark_quoted(
        &self,
        matches: &mut [Match],
        (raw, text): (&str, &Text),
        pieces: &[Piece],
        surroundings: &Surroundings,
        language: Language,
    ) {
        for quotable in [Quotable::Command, Quotable::Words] {
            let mut open: Vec<_> = matches.iter_mut().filter(|found| found.quotable == Some(quotable)).collect();
            if open.is_empty() || open.len() > MOST_QUOTED {
                continue;
            }
            let numbers = open.iter().flat_map(|found| &found.lines).map(|index| text.lines[*index].number).collect();
            let rest =
                context::without_quoted(raw, (language, pieces), &numbers, surroundings, quotable == Quotable::Words);
            let rest = Text::new(&rest);
            let left = combine::matches(&rest, language, self.policy);
            let left: BTreeSet<_> = left.iter().map(|found| (&found.rule.id, rest.lines[found.line].number)).collect();
            open.iter_mut()
                .for_each(|found| found.is_quoted = !left.contains(&(&found.rule.id, text.lines[found.line].number)));
        }
    }
}
