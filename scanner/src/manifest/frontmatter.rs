//! Finds and parses the YAML at the top of a `SKILL.md`.

use std::borrow::Cow;

use registry_protocol::Limits;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::permissions::GRANTING_KEYS;
use crate::decode::line_at;

/// Agents that keep their settings at the top level as well as under `metadata`.
const AGENTS: &[&str] = &["fased", "openclaw", "clawdbot", "clawdis", "moltbot"];

#[derive(Default)]
pub(super) struct Document {
    /// `None` when the file has no frontmatter.
    pub(super) fields: Option<Map<String, Value>>,
    /// Each reading of `metadata`. Agents parse it as YAML or as JSON5, and the two can disagree.
    metadata: Vec<Map<String, Value>>,
    /// The keys whose values were not valid YAML.
    pub(super) repaired: Vec<String>,
}

pub(super) struct Fault {
    pub(super) line: u32,
    pub(super) message: String,
}

pub(super) struct Parts<'a> {
    /// The number of lines above the YAML.
    offset: u32,
    yaml: Option<&'a str>,
    pub(super) body: &'a str,
}

/// The text without a byte order mark, and with `\n` for every line ending.
pub(super) fn clean(text: &str) -> Cow<'_, str> {
    let text = text.trim_start_matches('\u{feff}');
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text.into() }
}

pub(super) fn split(text: &str) -> Result<Parts<'_>, Fault> {
    let start = text.trim_start();
    let offset = line_at(text.as_bytes(), text.len() - start.len());
    let (opening, rest) = start.split_once('\n').unwrap_or((start, ""));
    let fault = |message: &str| Fault { line: offset, message: message.to_owned() };
    if !opening.starts_with("---") || opening.starts_with("----") {
        return Ok(Parts { offset, yaml: None, body: text });
    }
    if opening.trim_end() != "---" {
        return Err(fault("The frontmatter must open with `---` alone on its line"));
    }
    let mut end = 0;
    for line in rest.split_inclusive('\n') {
        if line.trim_end() == "---" {
            return Ok(Parts { offset, yaml: Some(&rest[..end]), body: &rest[end + line.len()..] });
        }
        end += line.len();
    }
    Err(fault("The frontmatter has no closing `---` line"))
}

pub(super) fn parse_yaml<T: DeserializeOwned>(yaml: &str) -> Result<T, serde_saphyr::Error> {
    let options = serde_saphyr::options! {
        strict_booleans: true,
        with_snippet: false,
        budget: serde_saphyr::budget! { max_nodes: 20_000, max_events: 50_000, max_aliases: 100, max_depth: 32, max_total_scalar_bytes: 1 << 20 },
    };
    serde_saphyr::from_str_with_options(yaml, options)
}

fn parse_json5(text: &str) -> Option<Map<String, Value>> {
    if let Ok(fields) = serde_json::from_str(text) {
        return Some(fields);
    }
    // The parser recurses without a limit. Brackets are counted, not matched, as a string could close them falsely.
    if text.bytes().filter(|byte| matches!(byte, b'{' | b'[')).count() > 200 {
        return None;
    }
    json5::from_str(text).ok()
}

/// The key of a line such as `description: …`, and what follows its colon.
pub(super) fn key_of(line: &str) -> Option<(&str, &str)> {
    let is_key = |key: &str| {
        key.starts_with(char::is_alphabetic) && key.chars().all(|c| c.is_alphanumeric() || matches!(c, '-' | '_'))
    };
    line.split_once(':').filter(|(key, value)| is_key(key) && value.chars().next().is_none_or(char::is_whitespace))
}

/// Splits YAML before each top-level key.
fn top_level_entries(yaml: &str) -> Vec<String> {
    let mut entries: Vec<String> = Vec::new();
    for line in yaml.split_inclusive('\n') {
        match entries.last_mut() {
            Some(entry) if key_of(line).is_none() => entry.push_str(line),
            _ => entries.push(line.to_owned()),
        }
    }
    entries
}

/// What an entry that is not valid YAML was meant to hold: JSON5 under `metadata`, or else plain words.
fn intended_value(key: &str, value: &str) -> Option<Value> {
    if key == "metadata" {
        return parse_json5(value).map(Value::Object);
    }
    let mut lines = value.lines().filter(|line| !line.starts_with('#'));
    let first = lines.next()?.trim();
    let rest: Vec<_> = lines.filter(|line| !line.trim().is_empty()).collect();
    let grants = |key: &str| GRANTING_KEYS.contains(&key) || AGENTS.contains(&key) || key.starts_with("metadata.");
    let may_grant = |line: &&str| {
        !line.starts_with([' ', '\t'])
            || line.split_once(':').is_some_and(|(key, _)| grants(key.trim().trim_matches(['"', '\''])))
    };
    // A value with an anchor is YAML on purpose.
    if first.is_empty() || first.starts_with('&') || grants(key) || rest.iter().any(may_grant) {
        return None;
    }
    let words: Vec<_> = [first].into_iter().chain(rest.iter().map(|line| line.trim())).collect();
    Some(words.join(" ").into())
}

/// Rewrites each broken entry whose meaning is clear. Lines keep their numbers.
fn repair(yaml: &str, repaired: &mut Vec<String>) -> String {
    let mut mend = |entry: &str| {
        let (key, value) = key_of(entry)?;
        if parse_yaml::<Value>(entry).is_ok() {
            return None;
        }
        let value = intended_value(key, value)?;
        repaired.push(key.to_owned());
        Some(format!("{key}: {value}{}", "\n".repeat(entry.matches('\n').count())))
    };
    top_level_entries(yaml).into_iter().map(|entry| mend(&entry).unwrap_or(entry)).collect()
}

/// Puts back the source text of what YAML read as a number, since version `1.10` is not version `1.1`.
fn restore_numbers(yaml: &str, fields: &mut Map<String, Value>) -> Option<()> {
    #[derive(Deserialize)]
    struct Named {
        name: String,
    }
    #[derive(Deserialize)]
    struct Versioned {
        version: String,
    }
    #[derive(Deserialize)]
    struct Nested {
        metadata: Versioned,
    }
    if let Some(name) = fields.get_mut("name").filter(|name| name.is_number()) {
        *name = parse_yaml::<Named>(yaml).ok()?.name.into();
    }
    if let Some(version) = fields.get_mut("version").filter(|version| version.is_number()) {
        *version = parse_yaml::<Versioned>(yaml).ok()?.version.into();
    }
    if let Some(version) = fields.get_mut("metadata")?.get_mut("version").filter(|version| version.is_number()) {
        *version = parse_yaml::<Nested>(yaml).ok()?.metadata.version.into();
    }
    Some(())
}

fn yaml_fault(error: &serde_saphyr::Error, yaml: &str, offset: u32) -> Fault {
    let (line, column) = error.location().map_or((1, 1), |at| (at.line() as u32, at.column()));
    let cause = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
    let cause = cause.split(" at line ").next().unwrap_or_default();
    let has_nbsp = yaml.lines().take(line as usize).any(|text| text.contains('\u{a0}'));
    let cause =
        if has_nbsp { &format!("{cause} (it has no-break spaces, which YAML takes for letters)") } else { cause };
    let line = line + offset;
    Fault { line, message: format!("The frontmatter is not valid YAML at line {line}, column {column}: {cause}") }
}

/// What stops a reader that repairs nothing from finding a name and a description.
pub(crate) fn strict_fault(text: &str) -> Option<&'static str> {
    let is_at_top = ["---\n", "---\r\n"].iter().any(|opening| text.trim_start_matches('\u{feff}').starts_with(opening));
    let text = clean(text);
    let yaml = match split(&text) {
        Ok(Parts { yaml: Some(yaml), .. }) if is_at_top => yaml,
        _ => return Some("SKILL.md must start with frontmatter, with `---` alone on its first line"),
    };
    let Ok(fields) = parse_yaml::<Value>(yaml) else {
        return Some("its frontmatter is not valid YAML; put quotes around any value that has `: ` in it");
    };
    let lacks = |key: &str| fields[key].as_str().is_none_or(str::is_empty);
    if lacks("name") || lacks("description") {
        return Some("its frontmatter needs a `name` and a `description`, both text");
    }
    None
}

impl Document {
    pub(super) fn parse(bytes: &[u8], limits: &Limits) -> Result<Self, Fault> {
        let not_text = |at| Fault { line: line_at(bytes, at), message: "It is not UTF-8 text".to_owned() };
        let text = clean(std::str::from_utf8(bytes).map_err(|error| not_text(error.valid_up_to()))?);
        // UTF-16 with no byte order mark is valid UTF-8 in which no `---` can be seen.
        if let Some(at) = memchr::memchr(0, &bytes[..bytes.len().min(16)]) {
            return Err(not_text(at));
        }
        let Parts { offset, yaml: Some(source), .. } = split(&text)? else { return Ok(Self::default()) };
        let fault = |message: String| Fault { line: offset, message };
        if source.len() as u64 > limits.frontmatter_bytes {
            return Err(fault(format!("The frontmatter is longer than {} bytes", limits.frontmatter_bytes)));
        }

        let (mut yaml, mut repaired) = (source.to_owned(), Vec::new());
        let parsed = parse_yaml(&yaml).or_else(|_| {
            yaml = repair(source, &mut repaired);
            parse_yaml(&yaml)
        });
        let mut fields = match parsed.map_err(|error| yaml_fault(&error, &yaml, offset))? {
            Value::Object(fields) => fields,
            Value::Null => Map::new(),
            _ => return Err(fault("The frontmatter is not a set of `key: value` lines".to_owned())),
        };
        restore_numbers(&yaml, &mut fields);

        let mut metadata = match fields.get("metadata") {
            Some(Value::Object(metadata)) => vec![metadata.clone()],
            Some(Value::String(json)) if json.trim_start().starts_with('{') => {
                vec![parse_json5(json).ok_or_else(|| fault("The JSON in `metadata` is not valid".to_owned()))?]
            }
            Some(Value::String(yaml)) => parse_yaml(yaml).into_iter().collect(),
            Some(Value::Array(items)) => items.iter().filter_map(Value::as_object).cloned().collect(),
            _ => Vec::new(),
        };
        let as_json5 =
            |entry: &String| parse_json5(entry.strip_prefix("metadata:").filter(|value| value.contains('{'))?);
        metadata.extend(top_level_entries(source).iter().filter_map(as_json5));
        // The specification lets `metadata` hold only strings, so an agent's settings may be JSON inside one.
        for (key, value) in metadata.iter_mut().flatten() {
            let Some(text) = value.as_str().filter(|text| GRANTING_KEYS.iter().any(|key| text.contains(key))) else {
                continue;
            };
            let mut settings = parse_json5(text);
            if settings.is_none() && text.contains('\n') {
                settings = parse_yaml(text).ok();
            }
            match settings {
                Some(settings) => *value = Value::Object(settings),
                None if text.trim_start().starts_with('{') => {
                    return Err(fault(format!("The JSON in `metadata.{key}` is not valid")));
                }
                None => {}
            }
        }
        Ok(Self { fields: Some(fields), metadata, repaired })
    }

    /// The top level, then `metadata`.
    pub(super) fn general_fields(&self) -> impl Iterator<Item = &Map<String, Value>> {
        self.fields.iter().chain(&self.metadata)
    }

    /// Every place that some agent reads settings from: the general fields, then each agent's own.
    pub(super) fn namespaces(&self) -> impl Iterator<Item = &Map<String, Value>> {
        let at_top = self.fields.iter().flat_map(|fields| AGENTS.iter().filter_map(|agent| fields.get(*agent)));
        let dotted =
            self.fields.iter().flatten().filter(|(key, _)| key.starts_with("metadata.")).map(|(_, value)| value);
        let own = self.metadata.iter().flat_map(Map::values).chain(at_top).chain(dotted);
        self.general_fields().chain(own.filter_map(Value::as_object))
    }
}
