//! The hosts that a line of code, or one value, names.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::signals::compile;

/// A URL's authority, and the rest of it.
static URL: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r#"\b(?:https?|wss?|s?ftp|ssh|git|postgres(?:ql)?|mysql|redis|mongodb(?:\+srv)?|amqps?|mqtts?|smtps?)://([^\s/?#"'`\\<>()|,;]+)[^\s"'`<>()|;]*"#,
    )
});

/// A host with no scheme, where a command or a call takes one.
static BARE: LazyLock<Regex> = LazyLock::new(|| {
    let host = r"((?:[a-z0-9-]+\.)+(?:[a-z]{2,24}|\d{1,3}))";
    let places = [
        // An option's own value, such as the file after -o, is passed over with it.
        r#"\b(?:curl|wget|irm|iwr|nc|ncat|telnet|ssh|sftp) (?:(?:-[a-z]*[odhximuaewf]|--output|--header|--data\S*|-p|--max-time) (?:"[^"]*"|'[^']*'|[^\s-]\S*) |-\S+ )*["']?(?:[\w.-]+@)?"#,
        r"\b(?:git|scp|rsync) (?:\S+ ){0,6}[\w.-]+@",
        r"/dev/(?:tcp|udp)/",
        r#"\b(?:connect|create_connection|https?connection|smtp|smtp_ssl|imap4_ssl|ftp|tcpclient) ?\(\(? ?(?:\d+, ?)?["']"#,
        r#"\bhost(?:name)?["']? ?[:=] ?["']"#,
    ];
    compile(&format!(r#"(?:{}){host}(?:$|[\s/:"'`;|)?])"#, places.join("|")))
});

/// These name XML vocabularies, and nothing connects to them.
const NAMESPACES: &[&str] = &["www.w3.org", "schemas.openxmlformats.org", "schemas.microsoft.com", "json-schema.org"];
/// A file's name after a command looks like a host.
const FILE_ENDINGS: &[&str] =
    &["conf", "json", "txt", "html", "log", "pem", "png", "jpg", "pdf", "csv", "xml", "yaml", "yml", "gz", "wav", "js"];

/// `*` stands for a part that is filled in when the code runs.
fn host_of(authority: &str) -> Option<String> {
    let address = authority.rsplit('@').next().unwrap_or_default();
    if let Some((inside, _)) = address.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        if inside.len() >= 46 || !inside.contains(':') {
            return None;
        }
        return Some(format!("[{inside}]"));
    }
    let is_literal = |label: &str| label.chars().all(|c| c.is_alphanumeric() || matches!(c, '-' | '_'));
    let name = address.split(':').next().unwrap_or_default().trim_end_matches(['.', ']', '*']);
    // In `https://example.com$path`, the variable follows the host.
    let name = name
        .rfind('.')
        .and_then(|dot| name[dot..].find(['$', '{', '%']).filter(|at| *at > 1).map(|at| &name[..dot + at]))
        .unwrap_or(name);
    let labels: Vec<_> = name.split('.').map(|label| if is_literal(label) { label } else { "*" }).collect();
    let is_named = labels.last().is_some_and(|last| !matches!(*last, "*" | "")) && name.len() <= 253;
    if !is_named {
        return None;
    }
    let host = labels.join(".");
    if NAMESPACES.contains(&host.as_str()) { None } else { Some(host) }
}

/// In `curl -o setup.zip`, the name is a file's. The text is in lowercase, so `-O example.com` looks the same.
fn is_output_file(command: &[u8], name: &[u8]) -> bool {
    let name = String::from_utf8_lossy(name);
    String::from_utf8_lossy(command).contains(&format!(" -o {name} ")) && !is_likelier_than_file(&name)
}

/// `line` is in lowercase.
pub(crate) fn named_in(line: &str) -> Vec<String> {
    let group = |found: regex::bytes::Captures| String::from_utf8_lossy(&found[1]).into_owned();
    let mut hosts = Vec::new();
    if line.contains("://") {
        hosts.extend(URL.captures_iter(line.as_bytes()).filter_map(|found| host_of(&group(found))));
    }
    if BARE.is_match(line.as_bytes()) {
        // In overlapping pieces, since a search that starts again at each command could take quadratic time.
        let pieces = (0..line.len()).step_by(1024).map(|start| &line.as_bytes()[start..line.len().min(start + 2048)]);
        let bare = pieces
            .flat_map(|piece| {
                BARE.captures_iter(piece).filter(|found| piece.len() < 2048 || found.get_match().start() < 1024)
            })
            .filter(|found| !is_output_file(&found[0], &found[1]))
            .map(group);
        hosts.extend(bare.filter(|host| !FILE_ENDINGS.contains(&host.rsplit('.').next().unwrap_or_default())));
    }
    hosts
}

/// The host of a value that is a URL from its start, or git's `user@host:path`.
pub(crate) fn of_url(value: &str) -> Option<String> {
    static START: LazyLock<Regex> = LazyLock::new(|| {
        let schemes = "https?|wss?|s?ftp|ssh|git|postgres(?:ql)?|mysql|rediss?|mongodb|amqps?|mqtts?|smtps?|grpcs?|tcp|socks5h?\
            |oci|gel|edgedb|kafka|neo4j|bolt|nats|libsql|clickhouse|mssql|sqlserver|mariadb|ldaps?";
        compile(&format!(r#"\A(?:[a-z]+[+:])?(?:{schemes})(?:\+\w+)?://([^\s/?#"'`\\<>()|,;]+)|\Agit@([\w.-]+):"#))
    });
    let start = value.trim_start();
    let start = Some(&start[..start.floor_char_boundary(600)]).filter(|start| start.contains(':'))?.to_lowercase();
    let authority = START.captures(start.as_bytes())?.iter().skip(1).flatten().next()?;
    host_of(&String::from_utf8_lossy(authority.as_bytes()))
}

/// The host of a value such as `user@example.com:22/path`, where a call or a command takes one with no scheme.
pub(crate) fn of_bare(value: &str) -> Option<String> {
    let authority = value.split(['/', '?']).next().filter(|it| it.len() < 300 && !it.contains(char::is_whitespace))?;
    let host = host_of(&authority.to_lowercase())?;
    let ending = host.rsplit('.').next().unwrap_or_default();
    let is_name = || {
        let is_known = crate::suffixes::of(&host).is_some_and(|suffix| suffix.is_known());
        host.contains('.') && (is_known || ["internal", "local", "test", "example"].contains(&ending))
    };
    (host == "localhost" || host.parse::<std::net::Ipv4Addr>().is_ok() || is_name()).then_some(host)
}

/// Whether a word that could be a host or a file, as `setup.py` and `run.sh` could, is more likely a host.
pub(crate) fn is_likelier_than_file(word: &str) -> bool {
    let is_ending = |ending: &str| {
        FILE_ENDINGS.contains(&ending)
            || ["sh", "py", "md", "rs", "zip", "pub", "tf", "so", "in", "pl", "java", "properties"].contains(&ending)
    };
    of_bare(word).is_some_and(|host| !host.rsplit('.').next().is_some_and(is_ending))
}

/// Whether a host is somewhere on the internet, and not this machine, its network or a blank to fill in.
pub(crate) fn is_public(host: &str) -> bool {
    match host.parse::<std::net::Ipv4Addr>() {
        Ok(address) => !(address.is_private() || address.is_loopback() || address.is_unspecified()),
        Err(_) => host.contains(['.', '[']) && !host.contains('*') && !host.ends_with(".local") && host != "[::1]",
    }
}

/// The hosts that a text names, in code or not: those in URLs and commands, and the words that could be hosts.
#[doc(hidden)]
pub fn mentioned_hosts(text: &str) -> (Vec<String>, Vec<String>) {
    static NAME: LazyLock<Regex> = LazyLock::new(|| compile(r"\b[a-z0-9][a-z0-9-]*(\.[a-z0-9-]+)+"));
    let lower = text.to_lowercase();
    let words: BTreeSet<_> = NAME.find_iter(lower.as_bytes()).map(|word| &lower[word.range()]).collect();
    (named_in(&lower), words.into_iter().filter(|word| is_likelier_than_file(word)).map(str::to_owned).collect())
}

/// Whether a line has URLs, all of them at allowed hosts, and nothing else that could be an address.
pub(crate) fn names_only(line: &str, is_allowed: impl Fn(&str) -> bool) -> bool {
    static OTHER_ADDRESS: LazyLock<Regex> = LazyLock::new(|| compile(r"\w\.\w|\$|\d{8}|0x|\\|\[[0-9a-f]*:"));
    let is_good = |found: regex::bytes::Captures| {
        !found[0].contains(&b'$')
            && !found[0].contains(&b'{')
            && host_of(&String::from_utf8_lossy(&found[1])).is_some_and(|host| is_allowed(&host))
    };
    let mut verdicts = URL.captures_iter(line.as_bytes()).map(is_good);
    verdicts.next() == Some(true) && verdicts.all(|is_good| is_good) && {
        let line = line.replace("$(curl ", " ").replace("$(wget ", " ");
        !OTHER_ADDRESS.is_match(&URL.replace_all(line.as_bytes(), b" "))
    }
}
