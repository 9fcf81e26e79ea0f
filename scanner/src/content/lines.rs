//! Matches the text of code that was not parsed, one line at a time.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::bytes::Regex;
use registry_protocol::Capability;

use super::Language;
use super::observe::{Observed, Place};
use super::pieces::Piece;
use crate::code::{self, Fact};
use crate::signals::compile;
use crate::signals::text::Text;
use crate::targets::secrets::{is_secret, was_secret};
use crate::targets::{files, hosts};

/// Past this many, only a secret and a host on one line are paired.
const MOST_PAIRS: usize = 64;

static SHELL_VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| compile(r"(?:\$\{?(?i:env:)?|%|printenv )([A-Z][A-Z0-9_]{1,80})\b"));
static PROGRAM_VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r#"(?:(?:process|Bun|meta)\.env\??\.|(?:environ(?:\.get|\.pop)?|[gG]etenv|env(?:\.get)?|ENV(?:\.fetch)?|GetEnvironmentVariable) ?[\[({]\s?["'`]|\$[eE]nv:)(\w{1,80})|\{([\w\s,:]{1,400})\} ?= ?process\.env"#,
    )
});
static STARTS_PROGRAM: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r#"\b(subprocess\.(run|call|popen|check_\w+|get\w*output)\(|from subprocess import|import subprocess as|os\.(system|popen|exec\w+|spawn\w+)\(|create_subprocess_|pty\.spawn|child_process['"]|['"]?execa['"(]|bun\.spawn|deno\.(command|run)\b|exec\.command\(|shell_exec\(|open3\.)"#,
    )
});
static WHOLE_ENVIRONMENT: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"os\.environ\.(items|copy|keys|values)\(|(dumps|str|dict|print|list|sorted)\(os\.environ[,)]",
        r"\*\*os\.environ\b|\bfor \w+ in os\.environ\b",
        r"(stringify|entries|keys|values|log)\(process\.env[,)]|\.\.\.process\.env ?([,}]|$)",
        r"\$\((print)?env\)|^(print)?env ?[|>]",
    ];
    compile(&forms.join("|"))
});
/// `env` with no program to run prints every variable.
static PRINTS_ENVIRONMENT: LazyLock<Regex> = LazyLock::new(|| compile(r"(^|[;&(])\s*(print)?env\s*($|[|>;&])"));
/// A command in a sentence, or in a block with no language, that plainly goes to the network.
static NETWORK_COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?:^|`)(?:\$ )?((?:\w+=\S* )*(?:sudo )?(?:curl|wget|ssh|scp|nc|git clone|irm|iwr|invoke-webrequest|invoke-restmethod) [^`]*)",
    )
});

/// The same for a call in a block whose language is not parsed, and for commands that version 1 of the rules lacked.
static NETWORK_CALL: LazyLock<Regex> = LazyLock::new(|| {
    compile(concat!(
        r#"\b(?:get|post|put|patch|delete|fetch|connect|request|websocket|eventsource)\w*\( ?["'](?:\w+:)?\w+://[^"']*"#,
        r#"|\b(?:baseurl\(|from|import|source|ur[il]\((?:string:)?|\.src ?=) ?["']https?://[^"']*"#,
        r"|(?:^(?:- )?run:|^run|^kubectl|^helm|^npx) \S+ .*://.*",
        r"|`(?:helm repo add|pip install|npx|uvx) [^`]*://[^`]*",
    ))
});

/// Which lines of Markdown are in a fenced block, and whether that is one for a shell.
#[derive(Default)]
struct Fence(Option<(String, bool)>);

impl Fence {
    fn is_shell(&mut self, line: &str) -> bool {
        let line = line.trim_start_matches(|c: char| c.is_ascii_digit() || ">-*. ".contains(c));
        let label = line.trim_start_matches(['`', '~']);
        let marker = &line[..line.len() - label.len()];
        match &self.0 {
            Some((opening, _)) if marker.starts_with(opening.as_str()) && label.is_empty() => self.0 = None,
            Some((_, is_shell)) => return *is_shell,
            None if marker.len() >= 3 && !label.contains('`') => {
                let shells = [
                    "bash",
                    "sh",
                    "shell",
                    "zsh",
                    "fish",
                    "console",
                    "terminal",
                    "powershell",
                    "pwsh",
                    "ps1",
                    "cmd",
                    "bat",
                ];
                self.0 = Some((
                    marker.to_owned(),
                    shells.contains(&label.trim().split([' ', '{', ',', '-']).next().unwrap_or_default()),
                ));
            }
            None => {}
        }
        false
    }
}

/// Whether a line is inside a Python docstring.
#[derive(Default)]
struct Docstring(bool);

impl Docstring {
    /// A line that could be code is never prose, so a miscounted quote hides nothing.
    fn is_prose(&mut self, line: &str) -> bool {
        let is_prose = (self.0 || ["\"\"\"", "/*", "* "].iter().any(|opening| line.starts_with(opening)))
            && !line.contains(['(', '=', ',']);
        if line.matches("\"\"\"").count() % 2 == 1 {
            self.0 = !self.0 && line.starts_with("\"\"\"");
        }
        is_prose
    }
}

/// A marker that a quote follows may be inside a string, so it is kept.
fn without_comment(line: &str, is_shell: bool) -> &str {
    // To a shell, `//bin/sh` is a path. In JavaScript, `#name =` is a field.
    let (whole, trailing): (&[&str], &[&str]) =
        if is_shell { (&["#"], &[" # "]) } else { (&["# ", "#!", "//"], &[" # ", " // "]) };
    if whole.iter().any(|marker| line.starts_with(marker)) {
        return "";
    }
    let present = trailing.iter().filter(|marker| line.contains(**marker));
    let cut = present.filter_map(|marker| line.rfind(marker)).max();
    cut.filter(|cut| !line[*cut..].contains(['"', '\'', '`'])).map_or(line, |cut| &line[..cut])
}

/// The secrets and hosts of one script, block or command. Any of the secrets may go to any of the hosts.
#[derive(Default)]
pub(super) struct Loose {
    pub(super) secrets: BTreeSet<String>,
    hosts: Vec<(String, u32)>,
}

/// Each variable that `pattern` captures and whose name suggests a secret.
fn secrets_in<'a>(pattern: &Regex, exact: &'a str) -> Vec<&'a str> {
    // Most lines have none, and testing for a match is cheaper than capturing.
    if !pattern.is_match(exact.as_bytes()) {
        return Vec::new();
    }
    let groups = pattern.captures_iter(exact.as_bytes()).filter_map(|found| found.iter().skip(1).flatten().next());
    groups.flat_map(|names| exact[names.range()].split([',', ' ', ':'])).filter(|name| is_secret(name)).collect()
}

impl Observed {
    /// Reads the lines of `text`, of which those in a piece that `was_parsed` have little left to give. `at` is the
    /// line to report in place of the text's own, for text that was decoded from that line. Gives what a script leaves.
    pub(super) fn read_lines(
        &mut self,
        text: &Text,
        language: Language,
        pieces: &[(&Piece, bool)],
        path: &str,
        at: Option<u32>,
    ) -> Loose {
        let (mut fence, mut docstring, mut loose) = (Fence::default(), Docstring::default(), Loose::default());
        let mut pieces = pieces.iter().peekable();
        for (index, line) in text.lines.iter().enumerate() {
            let (exact, lower) = (text.line(index), text.lower_line(index));
            let place = Place { path, line: at.unwrap_or(line.number) };
            while pieces.next_if(|(piece, _)| *piece.lines.end() < line.number).is_some() {}
            let piece = pieces.peek().filter(|(piece, _)| piece.lines.contains(&line.number));
            let is_shell = match language {
                Language::Svg | Language::Data => break,
                Language::Markdown if fence.is_shell(lower) => true,
                Language::Markdown if piece.is_none() => {
                    self.pair(&std::mem::take(&mut loose), path);
                    if NETWORK_COMMAND.is_match(lower.as_bytes()) {
                        for found in NETWORK_COMMAND.captures_iter(lower.as_bytes()).filter_map(|found| found.get(1)) {
                            self.read_command(&exact[found.range()], &lower[found.range()], place);
                        }
                    }
                    if !self.is_first_rules {
                        self.read_other_language(exact, lower, fence.0.is_some(), place);
                    }
                    continue;
                }
                Language::Markdown => piece.is_some_and(|(piece, _)| piece.language == code::Language::Shell),
                Language::Program if docstring.is_prose(lower) => continue,
                _ => language.is_shell(),
            };
            let code = without_comment(lower, is_shell);
            self.read_environment(code, is_shell, place);
            if piece.is_none_or(|(_, was_parsed)| !was_parsed) {
                self.read_code(&exact[..code.len()], code, is_shell, place, &mut loose);
            }
            if language != Language::Markdown
                && !code.is_empty()
                && (is_shell || STARTS_PROGRAM.is_match(lower.as_bytes()))
            {
                self.add(Capability::process(), place);
            }
        }
        self.pair(&loose, path);
        loose
    }

    /// A line of a document that no parser and no shell takes. Only a plain request counts, and in a block, a secret.
    fn read_other_language(&mut self, exact: &str, lower: &str, is_in_block: bool, place: Place) {
        let code = without_comment(lower, false);
        if code.contains("://") {
            for found in NETWORK_CALL.find_iter(code.as_bytes()) {
                self.read_code(&exact[found.range()], &lower[found.range()], false, place, &mut Loose::default());
            }
        }
        if is_in_block && code.contains("env") {
            for name in secrets_in(&PROGRAM_VARIABLE, &exact[..code.len()]) {
                self.record(Fact::Secret(name.to_owned()), place);
            }
        }
    }

    /// One line for a shell.
    pub(super) fn read_command(&mut self, exact: &str, lower: &str, place: Place) {
        let code = without_comment(lower, true);
        self.read_environment(code, true, place);
        self.read_code(&exact[..code.len()], code, true, place, &mut Loose::default());
    }

    fn read_environment(&mut self, lower: &str, is_shell: bool, place: Place) {
        if WHOLE_ENVIRONMENT.is_match(lower.as_bytes()) || (is_shell && PRINTS_ENVIRONMENT.is_match(lower.as_bytes())) {
            self.add(Capability::every_secret(), place);
        }
    }

    fn read_code(&mut self, exact: &str, lower: &str, is_shell: bool, place: Place, loose: &mut Loose) {
        let mut secrets = secrets_in(&PROGRAM_VARIABLE, exact);
        secrets.extend(if is_shell { secrets_in(&SHELL_VARIABLE, exact) } else { Vec::new() });
        secrets.retain(|name| !self.is_first_rules || was_secret(name));
        secrets.iter().for_each(|name| self.record(Fact::Secret((*name).to_owned()), place));
        for host in hosts::named_in(lower) {
            for secret in secrets.iter().take(MOST_PAIRS) {
                self.record(Fact::Sends { secret: (*secret).to_owned(), host: host.clone() }, place);
            }
            if loose.hosts.len() <= MOST_PAIRS && loose.hosts.iter().all(|(seen, _)| *seen != host) {
                loose.hosts.push((host.clone(), place.line));
            }
            self.record(Fact::Host(host), place);
        }
        loose.secrets.extend(secrets.into_iter().map(str::to_owned));
        files::named_in(lower).for_each(|kind| self.record(Fact::File(kind), place));
    }

    fn pair(&mut self, loose: &Loose, path: &str) {
        for (host, line) in loose.hosts.iter().filter(|_| loose.hosts.len() * loose.secrets.len() <= MOST_PAIRS) {
            for secret in &loose.secrets {
                self.record(Fact::Sends { secret: secret.clone(), host: host.clone() }, Place { path, line: *line });
            }
        }
    }
}
