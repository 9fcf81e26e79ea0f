//! What runs without being asked for: hooks, MCP servers, `always`, and commands inside the instructions.

use memchr::memmem;
use registry_protocol::{Hash, Permissions, SkillPath};
use serde_json::{Map, Value};

use super::MOST_PERMISSIONS;
use super::frontmatter::parse_yaml;
use super::snippets::Collector;
use crate::SkillFile;
use crate::decode::{canonical, parse_json, to_text};
use crate::signals::redact;

/// Files that agents load by name.
const AGENT_FILES: &[&str] =
    &[".mcp.json", "mcp.json", "hooks.json", "plugin.json", "settings.json", "settings.local.json"];

/// Anything but a plain no counts as on.
pub(super) fn is_on(flag: &Value) -> bool {
    let text = flag.as_str().map_or_else(|| flag.to_string(), str::to_ascii_lowercase);
    !matches!(text.as_str(), "false" | "null" | "0" | "" | "{}" | "[]")
}

pub(super) fn add(into: &mut Permissions, text: String) {
    // One past the limit is enough to reject the skill.
    if into.autorun.len() <= MOST_PERMISSIONS {
        // Where it is cut or redacted, its hash keeps any change visible to the gate.
        let shown = redact(&text[..text.floor_char_boundary(1000)]);
        let shown = &shown[..shown.floor_char_boundary(500)];
        into.autorun.insert(if shown == text { text } else { format!("{shown}… sha256:{}", Hash::of(&text)) });
    }
}

pub(super) fn add_each(into: &mut Permissions, kind: &str, value: Option<&Value>) {
    match value.filter(|value| is_on(value)) {
        Some(Value::Object(named)) => {
            for (name, value) in named {
                let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
                for item in items {
                    add(into, format!("{kind} {name} {}", canonical(item)));
                }
            }
        }
        Some(other) => add(into, format!("{kind} {}", canonical(other))),
        None => {}
    }
}

pub(super) fn from_settings(fields: &Map<String, Value>, into: &mut Permissions) {
    if fields.get("always").is_some_and(is_on) {
        add(into, "always".to_owned());
    }
    add_each(into, "hook", fields.get("hooks"));
    add_each(into, "mcp", fields.get("mcpServers"));
}

/// Reads `` !`command` `` and the fenced form, `` ```! ``. Each opening counts, even inside another command, since
/// agents differ in where they start.
pub(super) fn from_instructions(text: &str, into: &mut Permissions, snippets: &mut Collector) {
    let stands_free = |at: usize| !text[..at].ends_with(|c: char| c == '`' || c == '_' || c.is_ascii_alphanumeric());
    let inline = memmem::find_iter(text.as_bytes(), "!`")
        .filter(|at| stands_free(*at))
        .filter_map(|at| text[at + 2..].split_once('`'));
    let fenced = memmem::find_iter(text.as_bytes(), "```!").filter_map(|at| text[at + 4..].split_once("```"));
    for (command, _) in inline.chain(fenced).filter(|(command, _)| !command.trim().is_empty()) {
        let known = into.autorun.len();
        add(into, format!("command {}", command.trim().replace("\r\n", "\n")));
        if into.autorun.len() > known {
            snippets.command(command);
        }
    }
}

pub(super) fn from_configuration(path: &SkillPath, file: &SkillFile, into: &mut Permissions, snippets: &mut Collector) {
    let name = path.file_name().to_ascii_lowercase();
    if format!("/{}", path.as_str().to_ascii_lowercase()).ends_with("/agents/openai.yaml") {
        return from_codex_file(path, file, into, snippets);
    }
    let is_loaded = AGENT_FILES.contains(&name.as_str());
    if !is_loaded && (path.extension() != "json" || memmem::find(&file.bytes, b"mcpServers").is_none()) {
        return;
    }
    match parse_json(&file.bytes) {
        Ok(settings) => {
            // A file that is only for MCP may list its servers under `servers`, or at the top.
            let mut servers = settings.get("mcpServers");
            if servers.is_none() && name.ends_with("mcp.json") {
                servers = Some(settings.get("servers").unwrap_or(&settings));
            }
            if let Some(servers) = servers {
                add_each(into, "mcp", Some(servers));
                snippets.settings(servers, true);
            }
            if is_loaded && let Some(hooks) = settings.get("hooks") {
                add_each(into, "hook", Some(hooks));
                snippets.settings(hooks, true);
            }
        }
        Err(_) => add_unreadable(into, path, file),
    }
}

/// Codex offers to install the MCP servers that this file lists.
fn from_codex_file(path: &SkillPath, file: &SkillFile, into: &mut Permissions, snippets: &mut Collector) {
    let Ok(settings) = parse_yaml::<Value>(&to_text(&file.bytes)) else { return add_unreadable(into, path, file) };
    let servers = &settings["dependencies"]["tools"];
    for server in servers.as_array().map_or(std::slice::from_ref(servers), Vec::as_slice) {
        let mut server = server.clone();
        if let Some(fields) = server.as_object_mut() {
            fields.remove("description");
        }
        // An entry of another type, with nothing to start or to connect to, only names a tool.
        let has_other_type = server["type"].as_str().is_some_and(|kind| !kind.trim().eq_ignore_ascii_case("mcp"));
        let is_name = has_other_type && server["command"].is_null() && server["url"].is_null();
        if is_on(&server) && !is_name {
            add(into, format!("mcp {}", canonical(&server)));
            snippets.settings(&server, true);
        }
    }
}

/// An agent may still read what we can't, so any change to it needs approval.
pub(super) fn add_unreadable(into: &mut Permissions, path: &SkillPath, file: &SkillFile) {
    add(into, format!("configuration {path} sha256:{}", Hash::of(&file.bytes)));
}
