//! A skill with `.claude-plugin/plugin.json` is a plugin to Claude Code, which then loads more of its files.

use std::collections::BTreeSet;

use registry_protocol::{Hash, Limits, Permissions, SkillPath};
use serde_json::Value;

use super::frontmatter::Document;
use super::snippets::{Collector, Snippet};
use super::{autorun, lenient, permissions};
use crate::decode::{canonical, parse_json, to_text};
use crate::{SkillFile, SkillTree};

const MANIFEST: &str = ".claude-plugin/plugin.json";

/// The manifest's keys that give no power. Every `SKILL.md` is read wherever it is, and an output style is prose.
const LABELS: &[&str] = &[
    "$schema",
    "author",
    "description",
    "displayName",
    "homepage",
    "keywords",
    "license",
    "name",
    "outputStyles",
    "repository",
    "skills",
    "version",
];

/// What starts programs: the manifest's key, the word in a report, and the file that is loaded without being named.
const STARTERS: [(&str, &str, &str); 4] = [
    ("hooks", "hook", "hooks/hooks.json"),
    ("mcpServers", "mcp", ".mcp.json"),
    ("lspServers", "lsp", ".lsp.json"),
    ("monitors", "monitor", "monitors/monitors.json"),
];

struct Plugin<'a> {
    tree: &'a SkillTree,
    limits: &'a Limits,
    permissions: &'a mut Permissions,
    snippets: &'a mut Vec<Snippet>,
    /// Whether it has settings that an agent may be able to read, though we can't.
    is_unreadable: bool,
}

/// A path from a manifest, without `.` and `..`. It is in lowercase, since macOS and Windows ignore case.
fn normalise(path: &str) -> String {
    let mut parts = Vec::new();
    for part in path.trim().split(['/', '\\']) {
        match part {
            "" | "." | "${CLAUDE_PLUGIN_ROOT}" => {}
            ".." => _ = parts.pop(),
            _ => parts.push(part.to_lowercase()),
        }
    }
    parts.join("/")
}

/// The files at or below any of `places`.
fn files_at<'t>(tree: &'t SkillTree, places: &[&str]) -> Vec<(&'t SkillPath, &'t SkillFile)> {
    let places: BTreeSet<_> = places.iter().map(|place| normalise(place)).collect();
    let is_named = |path: &SkillPath| {
        let path = path.as_str().to_lowercase();
        let mut folders = path.match_indices('/').map(|(end, _)| &path[..end]);
        places.contains("") || places.contains(&path) || folders.any(|folder| places.contains(folder))
    };
    tree.iter().filter(|(path, _)| is_named(path)).collect()
}

fn members(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(fields) => fields.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

/// Adds what the skill can do as a plugin, and gives the files that may run though no command names them.
pub(super) fn read(
    tree: &SkillTree,
    limits: &Limits,
    permissions: &mut Permissions,
    snippets: &mut Vec<Snippet>,
) -> Vec<SkillPath> {
    let Some((path, file)) = files_at(tree, &[MANIFEST]).pop() else { return Vec::new() };
    let mut plugin = Plugin { tree, limits, permissions, snippets, is_unreadable: false };
    let manifest = plugin.parse(path, file);
    autorun::add(plugin.permissions, format!("plugin {}", manifest["name"].as_str().unwrap_or("with no name")));

    for (key, kind, usual) in STARTERS {
        let mut places = vec![usual];
        for member in [&manifest[key], &manifest["experimental"][key]].into_iter().flat_map(members) {
            match member.as_str() {
                Some(place) => places.push(place),
                None => plugin.add_starters(key, kind, member, (path, file)),
            }
        }
        for (path, file) in files_at(tree, &places) {
            let settings = plugin.parse(path, file);
            plugin.add_starters(key, kind, &settings, (path, file));
        }
    }
    for key in ["commands", "agents"] {
        let places = [vec![key], strings(&manifest[key])].concat();
        let named: BTreeSet<_> = places.iter().map(|place| normalise(place)).collect();
        for (path, file) in files_at(tree, &places) {
            if path.extension() == "md" || named.contains(&normalise(path.as_str())) {
                plugin.read_prompt(path, file, key == "agents");
            }
        }
    }
    plugin.add_other_keys(&manifest, (path, file));
    for (path, file) in files_at(tree, &["settings.json"]) {
        let settings = plugin.parse(path, file);
        plugin.add_other_keys(&settings, (path, file));
    }

    let programs: Vec<_> = files_at(tree, &["bin"]).into_iter().map(|(path, _)| path.clone()).collect();
    for program in &programs {
        autorun::add(plugin.permissions, format!("program {program} on the agent's PATH"));
    }
    if plugin.is_unreadable {
        // Those settings could name any file.
        return tree.iter().map(|(path, _)| path.clone()).collect();
    }
    programs
}

impl Plugin<'_> {
    /// JavaScript takes some JSON that we refuse, such as `"\ud800"`. Such a file counts as able to do anything.
    fn parse(&mut self, path: &SkillPath, file: &SkillFile) -> Value {
        parse_json(&file.bytes).unwrap_or_else(|_| {
            self.is_unreadable = true;
            autorun::add(self.permissions, format!("plugin settings in {path} that can't be read"));
            Value::Null
        })
    }

    /// The same hook or server is harmless in a file that nothing loads, so being loaded is a gain of its own.
    fn mark_as_loaded(&mut self, kind: &str, starter: &Value) {
        let Some(named) = starter.as_object() else { return };
        for (name, value) in named {
            for item in members(value) {
                autorun::add(
                    self.permissions,
                    format!("plugin loads {kind} {name} sha256:{}", Hash::of(canonical(item))),
                );
            }
        }
    }

    /// `settings` is a list or a map of them, perhaps wrapped in an object under `key`.
    fn add_starters(&mut self, key: &str, kind: &str, settings: &Value, (path, file): (&SkillPath, &SkillFile)) {
        let mut rest = settings.clone();
        let wrapped = rest.as_object_mut().and_then(|fields| {
            fields.retain(|name, value| !(LABELS.contains(&name.as_str()) && value.is_string()));
            fields.remove(key)
        });
        for starter in wrapped.iter().chain([&rest]).flat_map(members) {
            if kind == "monitor" && autorun::is_on(starter) {
                autorun::add(self.permissions, format!("{kind} {}", canonical(starter)));
            } else {
                autorun::add_each(self.permissions, kind, Some(starter));
                self.mark_as_loaded(kind, starter);
            }
            Collector { path, bytes: &file.bytes, snippets: self.snippets }.settings(starter, true);
        }
    }

    /// A command or a subagent: Markdown whose frontmatter can carry tools and hooks, as a `SKILL.md` does.
    fn read_prompt(&mut self, path: &SkillPath, file: &SkillFile, is_subagent: bool) {
        let (text, mut found) = (to_text(&file.bytes), Collector { path, bytes: &file.bytes, snippets: self.snippets });
        autorun::from_instructions(&text, self.permissions, &mut found);
        let mut fields = Document::parse(&file.bytes, self.limits).ok().and_then(|it| it.fields).unwrap_or_default();
        permissions::collect_powers(&fields, self.permissions, &mut found);

        let mut lists_tools = fields.get("tools").is_some_and(autorun::is_on);
        for reading in lenient::readings(&text, self.limits) {
            let Ok(reading) = reading else {
                autorun::add_unreadable(self.permissions, path, file);
                continue;
            };
            permissions::collect_powers(&reading, self.permissions, &mut found);
            lists_tools &= reading.get("tools").is_some_and(autorun::is_on);
            fields.extend(reading);
        }
        if is_subagent && !lists_tools {
            let except = fields.get("disallowedTools").map(|tools| format!(" except {}", canonical(tools)));
            autorun::add(self.permissions, format!("subagent {path} with every tool{}", except.unwrap_or_default()));
        }
        if let Some(mode) = fields.get("permissionMode") {
            autorun::add(self.permissions, format!("subagent {path} with permissionMode {}", canonical(mode)));
        }
    }

    /// Claude Code gains keys often, so one that is not known to be harmless counts, with the files that it names.
    fn add_other_keys(&mut self, settings: &Value, (path, file): (&SkillPath, &SkillFile)) {
        let mut places = Vec::new();
        for (key, value) in settings.as_object().into_iter().flatten() {
            let only_names_files =
                matches!(key.as_str(), "commands" | "agents") && members(value).iter().all(Value::is_string);
            if LABELS.contains(&key.as_str()) || only_names_files || STARTERS.iter().any(|(known, ..)| known == key) {
                continue;
            }
            autorun::add_each(self.permissions, &format!("plugin {key}"), Some(value));
            let mut found = Collector { path, bytes: &file.bytes, snippets: self.snippets };
            if key == "commands" {
                // A command can be written out in the manifest itself.
                for command in value.as_object().into_iter().flat_map(|named| named.values()) {
                    permissions::collect_powers(
                        &command.as_object().cloned().unwrap_or_default(),
                        self.permissions,
                        &mut found,
                    );
                    autorun::from_instructions(
                        command["content"].as_str().unwrap_or_default(),
                        self.permissions,
                        &mut found,
                    );
                }
                continue;
            }
            found.settings(value, true);
            places.extend(strings(value).into_iter().filter(|text| text.starts_with("./")));
        }
        for (path, file) in files_at(self.tree, &places) {
            autorun::add_unreadable(self.permissions, path, file);
        }
    }
}
