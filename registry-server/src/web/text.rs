//! How templates show publishers' text, times, sizes, links and permissions.

use std::fmt::{self, Display, Write};

use askama::filters::{Escaper, Html, HtmlSafe};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use registry_protocol::{Escalation, SkillName, Version, is_hidden};

pub(super) use crate::http::root::path as root;

/// Escaped text, with each hidden character drawn as its code.
pub(super) struct Shown(String);

pub(super) fn shown(text: impl Display) -> Shown {
    Shown(text.to_string())
}

impl HtmlSafe for Shown {}

impl Display for Shown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_marked = |c: char| is_hidden(c) && !matches!(c, '\t' | '\n');
        for part in self.0.split_inclusive(is_marked) {
            let hidden = part.chars().next_back().filter(|c| is_marked(*c));
            Html.write_escaped_str(&mut *f, &part[..part.len() - hidden.map_or(0, char::len_utf8)])?;
            if let Some(c) = hidden {
                write!(f, "<span class=\"unseen\">U+{:04X}</span>", u32::from(c))?;
            }
        }
        Ok(())
    }
}

/// One of our own messages as a sentence, with what stands between backticks as code.
pub(super) struct Sentence(String);

pub(super) fn sentence(text: impl Display) -> Sentence {
    let mut text = text.to_string();
    if let Some(first) = text.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    Sentence(text)
}

impl HtmlSafe for Sentence {}

impl Display for Sentence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, part) in self.0.split('`').enumerate() {
            if index % 2 == 0 { shown(part).fmt(f)? } else { write!(f, "<code>{}</code>", shown(part))? }
        }
        if self.0.ends_with(['.', '?', '!']) { Ok(()) } else { f.write_char('.') }
    }
}

fn format_time(milliseconds: i64, format: &str) -> String {
    jiff::Timestamp::from_millisecond(milliseconds).map(|time| time.strftime(format).to_string()).unwrap_or_default()
}

pub(super) fn day(milliseconds: impl std::borrow::Borrow<i64>) -> String {
    format_time(*milliseconds.borrow(), "%-d %b %Y")
}

pub(super) fn moment(milliseconds: impl std::borrow::Borrow<i64>) -> String {
    format_time(*milliseconds.borrow(), "%Y-%m-%d %H:%M UTC")
}

/// A length of time, in its largest unit.
pub(super) fn span(milliseconds: i64) -> String {
    match milliseconds.max(0) / 1000 {
        seconds @ ..60 => format!("{seconds} s"),
        seconds @ ..3600 => format!("{} min", seconds / 60),
        seconds @ ..86_400 => format!("{} h", seconds / 3600),
        seconds => format!("{} d", seconds / 86_400),
    }
}

pub(super) fn ago(time: impl std::borrow::Borrow<i64>) -> String {
    format!("{} ago", span(crate::time::now() - time.borrow()))
}

/// With a comma between its thousands.
pub(super) fn number(count: impl std::borrow::Borrow<u64>) -> String {
    match *count.borrow() {
        small @ ..1000 => small.to_string(),
        large => format!("{},{:03}", number(large / 1000), large % 1000),
    }
}

pub(super) fn size(bytes: impl std::borrow::Borrow<u64>) -> String {
    match *bytes.borrow() {
        bytes @ ..1000 => format!("{bytes} B"),
        bytes @ ..1_000_000 => format!("{:.1} kB", bytes as f64 / 1e3),
        bytes => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}

/// A path with a query of the values that are not empty.
pub(super) fn link(path: &str, values: &[(&str, &str)]) -> String {
    let query = url::form_urlencoded::Serializer::new(String::new())
        .extend_pairs(values.iter().filter(|(_, value)| !value.is_empty()))
        .finish();
    if query.is_empty() { path.to_owned() } else { format!("{path}?{query}") }
}

pub(super) fn filtered_by(key: &str, value: impl Display) -> String {
    link("/", &[(key, &value.to_string())])
}

/// `view` is `files` or `raw`. A path inside a nested archive leads to that archive.
pub(super) fn file_link(name: &SkillName, version: &Version, view: &str, path: impl Display) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
    let path = path.to_string();
    let outer = path.split_once("!/").filter(|(outer, _)| outer.contains('.')).map_or(&*path, |(outer, _)| outer);
    format!(
        "/skills/{name}/{version}/{view}/{}",
        utf8_percent_encode(if outer.is_empty() { "SKILL.md" } else { outer }, ESCAPED)
    )
}

/// A kind of permission, in plain words.
pub(super) fn plainly(kind: &str) -> &'static str {
    match kind {
        "tool" => "Use tools",
        "wallet" => "Use your wallet",
        "host" => "Connect to",
        "sends" => "Send secrets",
        "link" => "Have you install from",
        "package" => "Packages",
        "skill" => "Other skills",
        "file" => "Use sensitive files",
        "process" => "Run code",
        "autorun" => "Run by itself",
        "secret" => "Read secrets",
        "config" => "Read settings",
        "program" => "Programs",
        "install" => "Install steps",
        "name" => "Go by the name",
        "skill-key" => "Use the settings of",
        "script" => "Changed code that runs by itself",
        "owner" => "New owner",
        "signer" => "New author's key",
        "finding" => "Findings",
        _ => "Other",
    }
}

/// Permissions under their headings, in the order that they first come.
pub(super) fn grouped(gains: impl IntoIterator<Item = Escalation>) -> Vec<(&'static str, Vec<Escalation>)> {
    let mut groups: Vec<(_, Vec<_>)> = Vec::new();
    for gain in Escalation::briefly(&Vec::from_iter(gains)) {
        let heading = plainly(gain.id.kind());
        match groups.iter_mut().find(|(known, _)| *known == heading) {
            Some((_, members)) => members.push(gain),
            None => groups.push((heading, vec![gain])),
        }
    }
    groups
}

/// An entry in a version's history, in plain words.
pub(super) fn deed(action: &str) -> &'static str {
    match action {
        "version.appeal" => "asked for a second look",
        "version.reject" => "rejected it",
        "version.approve" => "approved it",
        _ => "acknowledged it",
    }
}
