//! The hosts that a line of code names.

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

/// `line` is in lowercase.
pub(super) fn named_in(line: &str) -> Vec<String> {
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
            .map(group);
        hosts.extend(bare.filter(|host| !FILE_ENDINGS.contains(&host.rsplit('.').next().unwrap_or_default())));
    }
    hosts
}

/// Whether a line has URLs, all of them at allowed hosts, and nothing else that could be an address.
pub(super) fn names_only(line: &str, is_allowed: impl Fn(&str) -> bool) -> bool {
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
