//! Reads every byte of every file, whatever its name: what is packed or encoded inside it too.

mod combine;
mod context;
mod encoded;
mod formats;
mod language;
mod lines;
mod links;
mod meaning;
mod observe;
mod pieces;
mod unicode;

use std::collections::BTreeSet;

use registry_protocol::{Capability, Hash, Permissions, Report, Severity};

use self::combine::Match;
use self::formats::{Budget, Format};
use self::language::Language;
use self::observe::{Observed, Place};
use crate::code::{Project, Surroundings};
use crate::decode::to_text;
use crate::findings::{Findings, Hit};
use crate::manifest::Snippet;
use crate::rules::opacity::{
    COMPILED_CODE, ENCODED_COMMAND, MEDIA_FILE, NESTED_ARCHIVE, OPAQUE_FILE, PADDING, UNINSPECTED,
};
use crate::rules::structure::HELPER_SCRIPT;
use crate::signals::redact;
use crate::signals::text::Text;
use crate::targets::hosts;
use crate::{Policy, Rule, SkillTree};

/// How many archives and encodings may be wrapped around one another. A tar.gz counts twice.
const DEEPEST: u8 = 4;

/// Where some bytes came from.
#[derive(Clone, Copy)]
struct Source<'a> {
    /// `archive.zip!/inner` for a file in an archive.
    path: &'a str,
    language: Language,
    /// The line that they were decoded from.
    encoded_at: Option<u32>,
    depth: u8,
}

struct Inspector<'a, 'p> {
    policy: &'p Policy,
    permissions: &'a Permissions,
    project: &'a Project<'a>,
    /// The files that have a hook or an inline command.
    runs_by_itself: BTreeSet<&'a str>,
    findings: &'a mut Findings<'p>,
    observed: Observed,
    budget: Budget,
}

/// Adds what the code does to `report`, which has the skill's permissions and scripts.
pub(crate) fn check<'p>(
    tree: &SkillTree,
    snippets: &[Snippet],
    report: &mut Report,
    policy: &'p Policy,
    findings: &mut Findings<'p>,
) {
    let budget = Budget { bytes: policy.limits().total_bytes, files: policy.limits().files };
    let scripts = tree.iter().filter(|(path, _)| report.scripts.contains_key(*path));
    let permissions = &report.permissions;
    let project =
        Project::new(scripts.map(|(path, file)| (path.as_str(), &file.bytes[..])).collect(), &permissions.secrets);
    let runs_by_itself = snippets.iter().filter(|snippet| snippet.runs).map(|snippet| snippet.path.as_str()).collect();
    let mut inspector = Inspector {
        policy,
        permissions,
        project: &project,
        runs_by_itself,
        findings,
        observed: Observed::default(),
        budget,
    };
    inspector.observed.is_first_rules = policy.is_first_rules();
    for (path, file) in tree.iter() {
        let language = Language::of(path.as_str(), &file.bytes, file.executable);
        inspector.bytes(&file.bytes, Source { path: path.as_str(), language, encoded_at: None, depth: 0 });
    }
    for snippet in snippets {
        inspector.snippet(snippet);
    }
    if inspector.observed.overflowed {
        let all_files = registry_protocol::ContentDigest::of(&tree.entries()).to_string();
        let hit = Hit { matched: &all_files, ..Hit::default() };
        inspector.findings.add(&UNINSPECTED, hit.saying("Its code names too many hosts and secrets to list"));
    }
    let observed = inspector.observed;
    observed.finish(report, policy);
}

impl Inspector<'_, '_> {
    /// A finding about bytes as a whole, which is new whenever they change.
    fn flag(&mut self, rule: &Rule, bytes: &[u8], source: Source, message: Option<String>) {
        self.findings.add(
            rule,
            Hit { line: source.encoded_at, matched: &Hash::of(bytes).to_string(), message, ..Hit::at(source.path) },
        );
    }

    fn bytes(&mut self, bytes: &[u8], source: Source) {
        let text = to_text(bytes);
        // Each byte that is not UTF-8 has become three.
        let is_binary = bytes[..bytes.len().min(8192)].contains(&0) || text.len() > bytes.len() + bytes.len() / 5;
        let is_file = source.encoded_at.is_none();
        let has_compiled_name =
            [".pyc", ".pyo", ".jsc"].iter().any(|ending| source.path.to_ascii_lowercase().ends_with(ending));
        match Format::of(bytes) {
            None if has_compiled_name => self.flag(&COMPILED_CODE, bytes, source, None),
            Some(Format::Compiled) => self.flag(&COMPILED_CODE, bytes, source, None),
            Some(format @ (Format::Zip | Format::Gzip | Format::Tar)) => self.archive(format, bytes, source),
            Some(Format::Sealed) => {
                self.flag(&UNINSPECTED, bytes, source, Some("An archive of a kind that is not opened".to_owned()))
            }
            Some(Format::Media) if is_file && is_binary => self.flag(&MEDIA_FILE, bytes, source, None),
            Some(Format::Pdf) if is_file => self.flag(&OPAQUE_FILE, bytes, source, None),
            None if is_file && is_binary => self.flag(&OPAQUE_FILE, bytes, source, None),
            _ => {}
        }
        // Noise would now and then look like a hidden character, but an agent reads a document whatever is in it.
        if !is_binary || source.language != Language::Data {
            for (number, line) in (1..).zip(text.lines()) {
                if let Some((rule, excerpt)) = unicode::check(line, source.language.is_code()) {
                    let hit = Hit { matched: line, excerpt: Some(&excerpt), ..Hit::at(source.path) };
                    self.findings.add(rule, hit.line(source.encoded_at.unwrap_or(number)));
                }
            }
        }
        let (raw, text) = (&text, Text::new(&text));
        if is_file
            && !is_binary
            && let Some(line) = text.padded
        {
            self.findings.add(&PADDING, Hit::at(source.path).line(line));
        }
        let is_followed = is_file && !self.policy.is_first_rules();
        let pieces = if is_followed { pieces::of(raw, source.language, source.path) } else { Vec::new() };
        let is_script = source.language.is_code();
        let surroundings = Surroundings { project: self.project, path: source.path, source: &text.lower, is_script };
        let loose_secrets = self.observe(&text, &pieces, &surroundings, source);
        let mut matches = combine::matches(&text, source.language, self.policy);
        // What a manifest has in a list may be a hook, or a command that runs when the skill is loaded.
        if is_followed && !self.runs_by_itself.contains(source.path) {
            self.mark_quoted(&mut matches, (raw, &text), &pieces, &surroundings, source.language);
        }
        self.report(matches, &text, source, None);
        if source.language == Language::Markdown && !self.policy.is_first_rules() {
            self.links(&text, source);
        }
        self.decode(&text, source, loose_secrets.first().filter(|_| is_followed));
    }

    fn archive(&mut self, format: Format, bytes: &[u8], source: Source) {
        let mut files = Vec::new();
        let outcome = if source.depth < DEEPEST {
            self.budget.unpack(format, bytes, &mut files)
        } else {
            Err(std::io::Error::other("it is wrapped too deeply"))
        };
        match outcome {
            Err(cause) => {
                self.flag(&UNINSPECTED, bytes, source, Some(format!("The archive can't be inspected: {cause}")))
            }
            Ok(()) if format == Format::Tar && source.depth > 0 => {}
            Ok(()) => self.flag(&NESTED_ARCHIVE, bytes, source, None),
        }
        for (name, bytes) in files {
            let name = &name[name.floor_char_boundary(name.len().saturating_sub(255))..];
            let path = if name.is_empty() { source.path.to_owned() } else { format!("{}!/{name}", source.path) };
            let language = Language::of(path.trim_end_matches(".gz"), &bytes, false);
            if language.is_code() && !name.is_empty() {
                self.findings.add(&HELPER_SCRIPT, Hit::at(&path));
            }
            self.bytes(&bytes, Source { path: &path, language, depth: source.depth + 1, ..source });
        }
    }

    /// `secret` is one that the text reads, and that may go anywhere since the text was not parsed.
    fn decode(&mut self, text: &Text, source: Source, secret: Option<&String>) {
        for (offset, bytes) in encoded::find(&text.exact) {
            let index = text.lines.partition_point(|line| line.range.start <= offset).saturating_sub(1);
            let encoded_at = source.encoded_at.or(text.lines.get(index).map(|line| line.number));
            if let Some((secret, line)) = secret.zip(encoded_at)
                && let Some(host) = hosts::of_url(&to_text(&bytes))
            {
                self.hidden_host(secret, Some(&host), text, Place { path: source.path, line });
            }
            let language = match Language::of("", &bytes, false) {
                _ if source.language.is_code() => source.language,
                // As in a document, a command that plainly goes to the network counts.
                Language::Data if Format::of(&bytes).is_none() => Language::Markdown,
                own => own,
            };
            let inner = Source { language, encoded_at, depth: source.depth + 1, ..source };
            if source.depth < DEEPEST {
                self.bytes(&bytes, inner);
            } else {
                self.flag(&UNINSPECTED, &bytes, inner, Some("It is encoded too many times over".to_owned()));
            }
        }
    }

    fn report(&mut self, matches: Vec<Match>, text: &Text, source: Source, parsed_at: Option<u32>) {
        for found in matches {
            let (whole, line) = (text.line(found.line), &text.lines[found.line]);
            let matched = format!("{whole}\0{}", found.evidence);
            let excerpt = excerpt(whole, found.range.start - line.range.start);
            let number = source.encoded_at.or(parsed_at).unwrap_or(line.number);
            let hit = || {
                Hit { matched: &matched, excerpt: Some(&excerpt), is_allowed: found.is_allowed, ..Hit::at(source.path) }
                    .line(number)
            };
            self.findings.add(found.rule, Hit { is_quoted: found.is_quoted, ..hit() });
            if source.encoded_at.is_some() && found.rule.severity >= Severity::Warn {
                self.findings.add(&ENCODED_COMMAND, Hit { is_allowed: false, matched: whole, ..hit() });
            }
        }
    }

    fn snippet(&mut self, snippet: &Snippet) {
        let (text, path) = (Text::new(&snippet.text), snippet.path.as_str());
        let source = Source {
            path,
            language: if snippet.runs { Language::Hook } else { Language::Data },
            encoded_at: None,
            depth: 0,
        };
        if snippet.runs {
            for index in 0..text.lines.len() {
                self.observed.read_command(
                    text.line(index),
                    text.lower_line(index),
                    Place { path, line: snippet.line },
                );
            }
        }
        if snippet.starts_program {
            self.observed.add(Capability::process(), Place { path, line: snippet.line });
        }
        // A snippet that is written plainly was seen in its file, so it adds only the rules that are for hooks.
        let mut matches = combine::matches(&text, source.language, self.policy);
        matches.retain(|found| found.is_for_hook || !snippet.is_plain);
        self.report(matches, &text, source, Some(snippet.line));
        self.decode(&text, Source { encoded_at: Some(snippet.line), ..source }, None);
    }
}

/// A short line whole, or a long one from just before the match. Secrets go before it is cut, or half of one would
/// stay.
fn excerpt(line: &str, at: usize) -> String {
    let from = if line.len() <= 160 { 0 } else { at.saturating_sub(40) };
    let window = line.floor_char_boundary(from.saturating_sub(300))..line.floor_char_boundary(from + 1000);
    let redacted = redact(&line[window.clone()]);
    format!("{}{}", if from > 0 { "…" } else { "" }, &redacted[redacted.floor_char_boundary(from - window.start)..])
}
