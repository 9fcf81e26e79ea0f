//! Tells the code that is worth parsing. Most is not, and parsing is the costliest part of a scan.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{Language, Surroundings};
use crate::signals::compile;

/// An address, a way to the network or to run text, or a part of a sensitive file's path.
static REACHES: LazyLock<Regex> = LazyLock::new(|| {
    compile(concat!(
        r"://|git@|/dev/[tu][cd]p|\b(curl|wget|ssh|sftp|scp|rsync|nc|ncat|socat|telnet|ping|dig|nslookup|xh|eval)\b|\bexec\(",
        r"|\b(docker|podman|nerdctl) (run|pull|push|login|create)\b|\b(cosign|crane|skopeo|oras|trivy|grype|syft) ",
        r#"|\bfetch\b|\b(requests|axios|socket|net|tls|dns)\.\w|(import|from) (requests|socket)|urllib|urlopen|httpx|aiohttp|http\.client"#,
        r#"|["':]https?["']|smtplib|imaplib|ftplib|WebSocket|XMLHttp|--host| -h |(?i:(host|hostname|server)["']? ?[:=] ?["']?[\w-]+[."'])"#,
        r#"|(?i:["'/ ]\.(ssh|aws|azure|kube|gnupg|docker|netrc|npmrc|pypirc|git-cred|config|env\b|claude|codex|openclaw|clawdbot|moltbot|electrum|ethereum))"#,
        r"|(?i:dotenv|_history|/etc/s|login.? data|logins\.json|cookies\.sq|key4|keychain|-password|wallet\.dat|solana/|exodus|(openclaw|clawdbot|moltbot|fased)\.json)",
    ))
});
static READS_ENVIRONMENT: LazyLock<Regex> =
    LazyLock::new(|| compile(r"environ|(?i:env)\w*\s?[(.\[]|\.env\b|\$\{?[A-Z]|printenv|export [A-Z]"));
static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| compile(r"\b[A-Z][A-Za-z0-9]*[A-Z_][A-Za-z0-9_]*|\b[a-z]+_(key|token|secret|password)\b"));

/// Whether code has any word without which it could reach no host, secret or sensitive file.
pub(crate) fn may_matter(language: Language, source: &str, surroundings: &Surroundings) -> bool {
    let comment = if language == Language::JavaScript { "//" } else { "#" };
    let mut code = source.split(['\n', '\r']).filter(|line| !line.trim_start().starts_with(comment));
    let names_secret =
        || VARIABLE.find_iter(source.as_bytes()).any(|name| surroundings.is_secret(&source[name.range()], false));
    REACHES.is_match(source.as_bytes()) && code.any(|line| REACHES.is_match(line.as_bytes()))
        || READS_ENVIRONMENT.is_match(source.as_bytes()) && names_secret()
}
