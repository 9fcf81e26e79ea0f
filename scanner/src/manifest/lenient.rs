//! Frontmatter as agents with simpler parsers read it.
//!
//! Claude Code ends it at the first `---`, even inside a quoted value, and mends what then fails to parse line by line.
//! So it can see a key where YAML has only text. A skill is given the tools and hooks of every reading.

use registry_protocol::Limits;
use serde_json::{Map, Value};

use super::frontmatter::{Fault, clean, key_of, parse_yaml};
use super::permissions::POWER_KEYS;
use crate::decode::line_at;

/// The top-level fields, for each place where some agent ends the frontmatter.
pub(super) fn readings(text: &str, limits: &Limits) -> Vec<Result<Map<String, Value>, Fault>> {
    let text = clean(text);
    let Some(rest) = text.trim_start().strip_prefix("---") else { return Vec::new() };
    let Some((_, rest)) = rest.split_once('\n').filter(|(opening, _)| opening.trim().is_empty()) else {
        return Vec::new();
    };
    let at_line_start = if rest.starts_with("---") { Some(0) } else { rest.find("\n---").map(|at| at + 1) };
    let mut ends = Vec::from_iter([rest.find("---"), at_line_start].into_iter().flatten());
    ends.dedup();

    let mut readings = Vec::new();
    for end in ends {
        let fault = |message: &str| Fault {
            line: line_at(text.as_bytes(), text.len() - rest.len() + end),
            message: format!("Claude Code ends the frontmatter at the `---` here, and {message}"),
        };
        readings.push(if end as u64 > limits.frontmatter_bytes {
            Err(fault("what is above it is too long"))
        } else {
            read(&rest[..end]).ok_or_else(|| fault("what it then grants can't be told; write the value without `---`"))
        });
    }
    readings
}

/// Splits before each line that starts in the first column, whatever quotes are open.
fn entries(yaml: &str) -> Vec<&str> {
    let starts = yaml.match_indices('\n').map(|(at, _)| at + 1);
    let starts = starts.filter(|at| yaml[*at..].starts_with(|c: char| !c.is_whitespace() && !"#-]}".contains(c)));
    let bounds: Vec<_> = [0].into_iter().chain(starts).chain([yaml.len()]).collect();
    bounds.windows(2).map(|pair| &yaml[pair[0]..pair[1]]).collect()
}

/// None if a part that may grant something can't be read at all.
fn read(yaml: &str) -> Option<Map<String, Value>> {
    let may_grant = |text: &str| text.contains('\\') || POWER_KEYS.iter().any(|key| text.contains(key));
    if !may_grant(yaml) {
        return Some(Map::new());
    }
    let whole = parse_yaml::<Map<String, Value>>(yaml).ok();
    let mut fields = whole.clone().unwrap_or_default();
    for entry in entries(yaml).into_iter().filter(|entry| may_grant(entry)) {
        let plain = key_of(entry);
        if plain.is_some_and(|(key, _)| whole.as_ref().is_some_and(|whole| whole.contains_key(key))) {
            continue;
        }
        match (parse_yaml::<Value>(entry), plain) {
            (Ok(Value::Object(read)), _) => {
                for (key, value) in read {
                    join(&mut fields, key, value);
                }
            }
            (Ok(_), _) => {}
            (Err(_), Some((key, value))) => join(&mut fields, key.to_owned(), unquoted(value)),
            (Err(_), None) if whole.is_some() => {}
            (Err(_), None) => return None,
        }
    }
    Some(fields)
}

/// Of two values under one key, agents differ in which they take.
fn join(fields: &mut Map<String, Value>, key: String, value: Value) {
    match fields.get_mut(&key) {
        Some(earlier) if *earlier != value => *earlier = Value::Array(vec![earlier.take(), value]),
        _ => _ = fields.insert(key, value),
    }
}

/// The words of a value whose quotes or brackets were never closed.
fn unquoted(value: &str) -> Value {
    let lines = value.lines().map(|line| line.trim().trim_start_matches("- ").replace(['"', '\'', '[', ']'], ""));
    lines.collect::<Vec<_>>().join(" ").trim().into()
}
