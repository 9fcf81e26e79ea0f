//! Gathers what a manifest declares. A value of an unexpected shape is kept as text, never dropped.

use registry_protocol::{Permissions, ToolPattern};
use serde_json::{Map, Value};

use super::frontmatter::Document;
use super::snippets::Collector;
use super::{autorun, catalog, wallet};
use crate::decode::canonical;

/// Every key that [`collect`] reads from a namespace, apart from `name`.
pub(super) const GRANTING_KEYS: &[&str] = &[
    "allowed-tools",
    "allowed_tools",
    "allowedTools",
    "tools",
    "requires_tools",
    "toolAccess",
    "permissions",
    "walletActions",
    "requires_secrets",
    "secrets",
    "requires",
    "primaryEnv",
    "envVars",
    "requiredEnv",
    "install",
    "hooks",
    "always",
    "mcpServers",
    "skillKey",
    "metadata",
];
const TOOL_KEYS: &[&str] = GRANTING_KEYS.split_at(6).0;
/// The keys that [`collect_powers`] reads.
pub(super) const POWER_KEYS: &[&str] = &["allowed-tools", "allowedTools", "tools", "hooks", "mcpServers"];
/// The fields of an install step that don't change what is installed.
const STEP_LABELS: &[&str] = &["kind", "id", "label", "description", "bins", "os"];

/// The members of a list, which may also be written as a map or as one string.
fn members(value: &Value) -> Vec<String> {
    match value {
        Value::Null | Value::Bool(false) => Vec::new(),
        Value::String(text) => vec![text.trim().to_owned()],
        Value::Array(items) => items.iter().flat_map(members).collect(),
        Value::Object(fields) => match fields.get("name") {
            Some(Value::String(name)) => vec![name.clone()],
            _ => fields.iter().flat_map(|(key, value)| keyed_members(key, value)).collect(),
        },
        other => vec![other.to_string()],
    }
}

/// `API_KEY: what it is for` names its key; `required: A` and `either: [A, B]` group others.
fn keyed_members(key: &str, value: &Value) -> Vec<String> {
    let is_group = matches!(key, "required" | "optional");
    match value {
        Value::Bool(false) => Vec::new(),
        _ if is_group => members(value),
        Value::Array(_) => [key.to_owned()].into_iter().chain(members(value)).collect(),
        _ => vec![key.to_owned()],
    }
}

fn tools(value: &Value) -> Vec<ToolPattern> {
    match value {
        Value::Array(items) => items.iter().flat_map(tools).collect(),
        Value::Object(fields) if !value["name"].is_string() => {
            fields.iter().flat_map(|(key, value)| keyed_tool(key, value)).collect()
        }
        other => members(other).iter().flat_map(|list| ToolPattern::split(list)).collect(),
    }
}

/// `bash: true` is the tool. With any other setting, such as `bash: ask`, the pair is one name that covers only itself.
fn keyed_tool(key: &str, value: &Value) -> Vec<ToolPattern> {
    match value {
        Value::Bool(false) => Vec::new(),
        Value::Bool(true) | Value::Null => ToolPattern::split(key),
        _ => format!("{key}={}", canonical(value)).parse().into_iter().collect(),
    }
}

/// The members of a list of names, none of which holds a space or a comma.
pub(super) fn words(value: Option<&Value>) -> Vec<String> {
    let members = value.map(members).unwrap_or_default();
    let words = members.iter().flat_map(|member| member.split(|c: char| c == ',' || c.is_whitespace()));
    words.filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

fn install_steps(value: &Value) -> Vec<String> {
    let word = |value: &Value| match value.as_str() {
        Some(text) if !text.is_empty() && !text.contains([' ', '"', '=']) => text.to_owned(),
        _ => canonical(value),
    };
    match value {
        Value::Array(steps) => steps.iter().flat_map(install_steps).collect(),
        Value::Object(step) => {
            let fields = step.iter().filter(|(key, _)| !STEP_LABELS.contains(&key.as_str()));
            let mut fields: Vec<_> =
                fields.map(|(key, value)| format!("{}={}", word(&key.as_str().into()), word(value))).collect();
            fields.sort();
            // With nothing else to go by, an installer takes the package from a label.
            if fields.is_empty() && !step.is_empty() {
                return vec![canonical(value)];
            }
            let text = step.get("kind").map(word).into_iter().chain(fields).collect::<Vec<_>>().join(" ");
            if text.is_empty() { Vec::new() } else { vec![text] }
        }
        other => members(other),
    }
}

fn packages(kind: &str, value: Option<&Value>) -> Vec<String> {
    // `httpx >= 1, < 2` is one package, so only a list that is written as one string is split.
    let packages = match value {
        Some(Value::String(_)) => words(value),
        Some(Value::Array(items)) => items.iter().flat_map(install_steps).collect(),
        other => other.map(install_steps).unwrap_or_default(),
    };
    packages.iter().map(|package| format!("{kind} package={package}")).collect()
}

fn collect_grants(fields: &Map<String, Value>, into: &mut Permissions, faults: &mut Vec<String>) {
    into.tool_access.extend(TOOL_KEYS.iter().filter_map(|key| fields.get(*key)).flat_map(tools));
    match fields.get("walletActions").map(wallet::read) {
        Some(Ok(Some(wallet))) => {
            into.wallet_actions = Some(into.wallet_actions.take().map_or(wallet.clone(), |other| other.union(wallet)));
        }
        Some(Err(fault)) => faults.push(fault),
        _ => {}
    }
}

fn collect_needs(fields: &Map<String, Value>, into: &mut Permissions) {
    for key in ["requires_secrets", "secrets", "primaryEnv", "envVars"] {
        into.secrets.extend(words(fields.get(key)));
    }
    into.secrets.extend(words(fields.get("config").and_then(|config| config.get("requiredEnv"))));
    into.install_steps.extend(fields.get("install").map(install_steps).unwrap_or_default());
    let requires = match fields.get("requires") {
        Some(Value::Array(items)) => items.iter().collect(),
        other => Vec::from_iter(other),
    };
    for requires in requires {
        if !requires.is_object() {
            into.programs.extend(members(requires));
        }
        into.secrets.extend(words(requires.get("env")).into_iter().chain(words(requires.get("secrets"))));
        into.tool_access.extend(requires.get("tools").map(tools).unwrap_or_default());
        into.config.extend(words(requires.get("config")));
        into.programs.extend(words(requires.get("bins")).into_iter().chain(words(requires.get("anyBins"))));
        into.install_steps
            .extend(packages("pip", requires.get("pip")).into_iter().chain(packages("npm", requires.get("npm"))));
    }
}

/// Adds a manifest's permissions to `into`, and gives those that can't be read.
pub(super) fn collect(document: &Document, into: &mut Permissions) -> Vec<String> {
    let (mut faults, mut keys) = (Vec::new(), Vec::new());
    for fields in document.namespaces() {
        collect_grants(fields, into, &mut faults);
        match fields.get("permissions") {
            Some(Value::Object(nested)) => {
                collect_grants(nested, into, &mut faults);
                let others =
                    nested.iter().filter(|(key, _)| *key != "walletActions" && !TOOL_KEYS.contains(&key.as_str()));
                into.tool_access.extend(others.flat_map(|(key, value)| keyed_tool(key, value)));
            }
            Some(list) => into.tool_access.extend(tools(list)),
            None => {}
        }
        collect_needs(fields, into);
        autorun::from_settings(fields, into);
        if let Some(key) = fields.get("skillKey").and_then(catalog::text) {
            keys.push(key);
        }
    }
    let name = document.fields.as_ref().and_then(|fields| fields.get("name")).and_then(catalog::text);
    if let Some(name) = name {
        if keys.is_empty() {
            keys.push(name.clone());
        }
        into.names.insert(name);
    }
    into.skill_keys.extend(keys);
    faults
}

/// Adds the tools, hooks and servers that Claude Code takes from the top level of any frontmatter.
pub(super) fn collect_powers(fields: &Map<String, Value>, into: &mut Permissions, snippets: &mut Collector) {
    for key in POWER_KEYS {
        let Some(value) = fields.get(*key) else { continue };
        let known = into.autorun.len();
        match *key {
            "hooks" => autorun::add_each(into, "hook", Some(value)),
            "mcpServers" => autorun::add_each(into, "mcp", Some(value)),
            _ => into.tool_access.extend(tools(value)),
        }
        if into.autorun.len() > known {
            snippets.settings(value, true);
        }
    }
}
