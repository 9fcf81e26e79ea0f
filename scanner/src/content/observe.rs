//! What a skill's code does: the hosts that it reaches, the secrets and files that it reads, and whether it starts
//! programs. These are capabilities, not alarms.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::bytes::Regex;
use registry_protocol::{Capability, CapabilityKind, Observation, Permissions};

use super::{Language, hosts};
use crate::Policy;
use crate::signals::compile;
use crate::signals::text::Text;

/// Nobody can review more than this.
const MOST_CAPABILITIES: usize = 1000;

const SECRET_WORDS: &[&str] = &[
    "KEY",
    "KEYS",
    "APIKEY",
    "TOKEN",
    "SECRET",
    "PASSWORD",
    "PASSWD",
    "PASS",
    "PASSPHRASE",
    "CREDENTIAL",
    "CREDENTIALS",
    "AUTH",
    "COOKIE",
    "COOKIES",
    "SESSION",
    "MNEMONIC",
    "SEED",
    "PAT",
    "JWT",
    "DSN",
    "WEBHOOK",
];

/// Text that gives a sensitive file away, and the name that it is shown under.
const FILES: &[(&str, &str)] = &[
    (r#"\.ssh\b[/\\"']|/\.ssh\b"#, "~/.ssh"),
    (r#"[/"']\.aws\b"#, "~/.aws"),
    (r"\.config/gcloud|\.azure/", "cloud credentials"),
    (r#"[/"']\.kube\b"#, "~/.kube"),
    (r"\.docker/config\.json", "~/.docker/config.json"),
    (r"\.gnupg\b", "~/.gnupg"),
    (r#"[/"']\.(netrc|git-credentials|npmrc|pypirc)\b|\.config/gh/hosts"#, "saved logins"),
    (
        r#"(^|[\s/\\"'`@=<])\.env($|[\s"'`);|]|\.(local|prod))|\b(load_dotenv|dotenv_values)\(|dotenv/config|dotenv['"]\)\.config"#,
        ".env",
    ),
    (r"\.(bash|zsh)_history", "shell history"),
    (r"/etc/(shadow|sudoers)", "system accounts"),
    (
        r#"[/\\"']login\\? data|logins\.json|cookies\.sqlite|key4\.db|default[/\\]+(network[/\\]+)?cookies"#,
        "browser passwords and cookies",
    ),
    (r"library/keychains|security (find-\w+-password|dump-keychain)", "the macOS keychain"),
    (r"wallet\.dat|\.electrum|\.ethereum/keystore|solana/id\.json|exodus\.wallet", "wallet files"),
    (
        r"(openclaw|clawdbot|moltbot|fased|\.claude)\.json|\.(claude|codex|openclaw|clawdbot|moltbot)/(\.?credentials|auth|settings)",
        "the agent's settings and credentials",
    ),
];

static ANY_FILE: LazyLock<Regex> =
    LazyLock::new(|| compile(&FILES.iter().map(|(pattern, _)| *pattern).collect::<Vec<_>>().join("|")));
static EACH_FILE: LazyLock<Vec<Regex>> = LazyLock::new(|| FILES.iter().map(|(pattern, _)| compile(pattern)).collect());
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

/// Each capability, with the first place where it was seen.
#[derive(Default)]
pub(super) struct Observed {
    seen: BTreeMap<Capability, (String, u32)>,
    pub(super) overflowed: bool,
}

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

impl Observed {
    pub(super) fn add(&mut self, kind: CapabilityKind, value: &str, path: &str, line: u32) {
        self.record(Capability { kind, value: value.to_owned() }, path, line);
    }

    fn record(&mut self, capability: Capability, path: &str, line: u32) {
        if self.seen.len() < MOST_CAPABILITIES {
            self.seen.entry(capability).or_insert_with(|| (path.to_owned(), line));
        } else {
            self.overflowed |= !self.seen.contains_key(&capability);
        }
    }

    pub(super) fn starts_programs(&mut self, path: &str, line: u32) {
        self.record(Capability::process(), path, line);
    }

    /// `at` is the line to report in place of the text's own, for text that was decoded from that line.
    pub(super) fn read(&mut self, text: &Text, language: Language, path: &str, at: Option<u32>) {
        let (mut fence, mut docstring) = (Fence::default(), Docstring::default());
        for (index, line) in text.lines.iter().enumerate() {
            let (exact, lower, number) = (text.line(index), text.lower_line(index), at.unwrap_or(line.number));
            match language {
                Language::Markdown if fence.is_shell(lower) => self.read_code(exact, lower, true, path, number),
                Language::Markdown if !NETWORK_COMMAND.is_match(lower.as_bytes()) => {}
                Language::Markdown => {
                    for command in NETWORK_COMMAND.captures_iter(lower.as_bytes()).filter_map(|found| found.get(1)) {
                        self.read_code(&exact[command.range()], &lower[command.range()], true, path, number);
                    }
                }
                Language::Program if docstring.is_prose(lower) => {}
                Language::Shell | Language::Hook | Language::Program => {
                    self.read_code(exact, lower, language.is_shell(), path, number);
                    let may_start = language.is_shell() || STARTS_PROGRAM.is_match(lower.as_bytes());
                    if may_start && !without_comment(lower, language.is_shell()).is_empty() {
                        self.starts_programs(path, number);
                    }
                }
                Language::Svg | Language::Data => return,
            }
        }
    }

    pub(super) fn read_code(&mut self, exact: &str, lower: &str, is_shell: bool, path: &str, line: u32) {
        let lower = without_comment(lower, is_shell);
        let exact = &exact[..lower.len()];
        if WHOLE_ENVIRONMENT.is_match(lower.as_bytes()) || (is_shell && PRINTS_ENVIRONMENT.is_match(lower.as_bytes())) {
            self.record(Capability::every_secret(), path, line);
        }
        for host in hosts::named_in(lower) {
            self.add(CapabilityKind::Host, &host, path, line);
        }
        if is_shell {
            self.read_secrets(&SHELL_VARIABLE, exact, path, line);
        }
        self.read_secrets(&PROGRAM_VARIABLE, exact, path, line);
        if ANY_FILE.is_match(lower.as_bytes()) {
            for (pattern, (_, name)) in EACH_FILE.iter().zip(FILES) {
                if pattern.is_match(lower.as_bytes()) {
                    self.add(CapabilityKind::File, name, path, line);
                }
            }
        }
    }

    /// Records each variable that `pattern` captures and whose name suggests a secret.
    fn read_secrets(&mut self, pattern: &Regex, exact: &str, path: &str, line: u32) {
        // Most lines have none, and testing for a match is cheaper than capturing.
        if !pattern.is_match(exact.as_bytes()) {
            return;
        }
        for found in pattern.captures_iter(exact.as_bytes()) {
            let names = found.iter().skip(1).flatten().flat_map(|names| exact[names.range()].split([',', ' ', ':']));
            for name in names.filter(|name| is_secret(name)) {
                self.add(CapabilityKind::Secret, name, path, line);
            }
        }
    }

    pub(super) fn finish(self, permissions: &Permissions, policy: &Policy) -> Vec<Observation> {
        let has_tool =
            |wanted: &str| permissions.tool_access.iter().any(|tool| tool.as_str() == wanted || tool.tool() == wanted);
        let observation = |(capability, (path, line)): (Capability, (String, u32))| {
            let declared = match capability.kind {
                CapabilityKind::Host => {
                    has_tool(&format!("WebFetch(domain:{})", capability.value)) || policy.allows_host(&capability.value)
                }
                CapabilityKind::Secret => permissions.secrets.contains(&capability.value),
                CapabilityKind::Process => has_tool("Bash") || !permissions.programs.is_empty(),
                _ => false,
            };
            Observation { capability, path, line, declared }
        };
        self.seen.into_iter().map(observation).collect()
    }
}

/// Each name that a sensitive file is reported under, and whether `path` is such a file.
#[doc(hidden)]
pub fn sensitive_files(path: &str) -> impl Iterator<Item = (&'static str, bool)> + use<> {
    // The patterns are for code, where a path has something before it and after it.
    let text = format!("/{} ", path.to_lowercase());
    FILES.iter().zip(&*EACH_FILE).map(move |((_, name), pattern)| (*name, pattern.is_match(text.as_bytes())))
}

fn is_secret(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    name != "KEY" && name.split('_').any(|word| SECRET_WORDS.contains(&word) || word.ends_with("PASSWORD"))
        || name.ends_with("DATABASE_URL")
}
