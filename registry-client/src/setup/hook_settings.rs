//! Puts our hooks in an agent's settings, or takes them out, and leaves the rest of each file as it is.

use std::path::{Path, PathBuf};

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstNode, CstObject, CstRootNode};
use serde_json::{Value, json};

use super::{Scope, SetupPlan};
use crate::agents::Hooked;
use crate::home::read_text;
use crate::settings::config::{listed, text_of, to_input};
use crate::{Error, Result};

const OPENCODE_PLUGIN: &str = include_str!("opencode.js");
const PLUGINS_COMMAND: &str = r#"["registry", "hook", "opencode"]"#;
const TIMEOUT_SECONDS: u32 = 15;
/// After a line that we add to a file that can have comments.
const MARK: &str = " # registry setup";

/// Each event, the tools that it is for, and whether it is only ever about a skill.
fn events(agent: Hooked) -> &'static [(&'static str, Option<&'static str>, bool)] {
    match agent {
        Hooked::Claude => &[
            ("SessionStart", None, false),
            ("PreToolUse", Some("Skill"), true),
            ("PreToolUse", Some("Read|Bash"), false),
            ("UserPromptExpansion", None, true),
            ("UserPromptSubmit", None, false),
        ],
        Hooked::Codex => {
            &[("SessionStart", None, false), ("PreToolUse", Some("Bash"), false), ("UserPromptSubmit", None, false)]
        }
        Hooked::Gemini => &[
            ("SessionStart", None, false),
            ("BeforeTool", Some("^activate_skill$"), true),
            ("BeforeTool", Some("^(read_file|run_shell_command)$"), false),
            ("BeforeAgent", None, false),
        ],
        Hooked::Opencode => &[],
    }
}

fn managed_folder(agent: Hooked) -> PathBuf {
    let program_data = || PathBuf::from(std::env::var_os("ProgramData").unwrap_or_default());
    match (agent, std::env::consts::OS) {
        (Hooked::Claude, "macos") => "/Library/Application Support/ClaudeCode".into(),
        (Hooked::Gemini, "macos") => "/Library/Application Support/GeminiCli".into(),
        (Hooked::Opencode, "macos") => "/Library/Application Support/opencode".into(),
        (Hooked::Claude, "windows") => r"C:\Program Files\ClaudeCode".into(),
        (Hooked::Codex, "windows") => program_data().join(r"OpenAI\Codex"),
        (_, "windows") => program_data().join(agent.name()),
        _ => Path::new("/etc").join(agent.name()),
    }
}

/// The file that has an agent's hooks.
fn file_of(scope: &Scope, agent: Hooked) -> PathBuf {
    let is_managed = scope.root.is_some();
    let folder = if is_managed { scope.system(managed_folder(agent)) } else { agent.settings_folder(&scope.home) };
    folder.join(match (agent, is_managed) {
        (Hooked::Claude, true) => "managed-settings.d/50-skill-registry.json",
        (Hooked::Claude | Hooked::Gemini, _) => "settings.json",
        (Hooked::Codex, _) => "hooks.json",
        (Hooked::Opencode, true) => "registry.js",
        (Hooked::Opencode, false) => "plugins/registry.js",
    })
}

fn group(scope: &Scope, agent: Hooked, matcher: Option<&str>, is_about_skills: bool) -> Result<Value> {
    let words = scope.command(&["hook", agent.name(), "--fixed-home"]);
    let mut command = if cfg!(windows) {
        let start = if agent == Hooked::Claude { "" } else { "& " };
        start.to_owned() + &Vec::from_iter(words.iter().map(|word| format!("'{word}'"))).join(" ")
    } else {
        shlex::try_join(words.iter().map(String::as_str)).map_err(Error::failed)?
    };
    // If the program is gone or broken, that must stop a skill, and nothing else.
    if !is_about_skills {
        command += "; exit 0";
    } else if agent == Hooked::Gemini && cfg!(unix) {
        command += " || exit 2";
    }
    let timeout = if agent == Hooked::Gemini { TIMEOUT_SECONDS * 1000 } else { TIMEOUT_SECONDS };
    let mut hook = json!({ "type": "command", "command": command, "timeout": timeout });
    if is_about_skills && agent != Hooked::Gemini {
        hook["onFailure"] = "block".into();
    }
    let mut group = json!({ "hooks": [hook] });
    if let Some(matcher) = matcher {
        group["matcher"] = matcher.into();
    }
    Ok(group)
}

fn is_ours(hook: &CstNode, agent: Hooked) -> bool {
    let command = hook.as_object().and_then(|hook| text_of(&hook.get("command")?.value()?)).unwrap_or_default();
    let words = shlex::split(command.split([';', '|']).next().unwrap_or_default()).or_else(|| shlex::split(&command));
    let is_call = |it: &[String]| it[1] == "hook" && it[2] == agent.name();
    let words = words.unwrap_or_default();
    words.windows(3).any(|it| is_call(it) && (it[0].contains("registry") || command.contains("--fixed-home")))
}

fn remove_if_empty(parent: &CstObject, key: &str) {
    let is_empty = parent.array_value(key).is_some_and(|list| list.elements().is_empty())
        || parent.object_value(key).is_some_and(|object| object.properties().is_empty());
    if let Some(property) = parent.get(key).filter(|_| is_empty) {
        property.remove();
    }
}

fn remove_hooks(settings: &CstObject, agent: Hooked) {
    let Some(hooks) = settings.object_value("hooks") else { return };
    let mut has_removed = false;
    for (event, ..) in events(agent) {
        for group in hooks.array_value(event).map(|groups| groups.elements()).unwrap_or_default() {
            let list = group.as_object().and_then(|group| group.array_value("hooks"));
            let (ours, others): (Vec<_>, Vec<_>) =
                list.map(|list| list.elements()).unwrap_or_default().into_iter().partition(|hook| is_ours(hook, agent));
            if ours.is_empty() {
                continue;
            }
            has_removed = true;
            for node in if others.is_empty() { vec![group] } else { ours } {
                node.remove();
            }
            remove_if_empty(&hooks, event);
        }
    }
    if has_removed {
        remove_if_empty(settings, "hooks");
    }
}

/// A JSON file's text after a change. None if nothing is left in it.
fn edited(path: &Path, change: impl FnOnce(&CstObject, &Value) -> Option<()>) -> Result<Option<String>> {
    let unusable = |cause: String| {
        Error::failed(format!("{} can't be changed: {cause}", path.display()))
            .hint("correct it, or leave that agent out with --agent")
    };
    let old = read_text(path)?;
    let text = old.as_deref().filter(|text| !text.trim().is_empty()).unwrap_or("{\n}\n");
    let root = CstRootNode::parse(text, &ParseOptions::default()).map_err(|error| unusable(error.to_string()))?;
    let before: Value = json5::from_str(text).map_err(|error| unusable(error.to_string()))?;
    let settings = root.object_value().ok_or_else(|| unusable("it is not a JSON object".to_owned()))?;
    change(&settings, &before).ok_or_else(|| unusable("a setting there has an unexpected type".to_owned()))?;
    let new = root.to_string();
    Ok(match json5::from_str::<Value>(&new) {
        Ok(after) if after == before => old,
        _ if new.split_whitespace().collect::<String>() == "{}" && !path.is_symlink() => None,
        _ => Some(new),
    })
}

fn plan_json(plan: &mut SetupPlan, scope: &Scope, agent: Hooked, is_wanted: bool) -> Result<bool> {
    let groups =
        events(agent).iter().map(|(event, matcher, is_skill)| Ok((*event, group(scope, agent, *matcher, *is_skill)?)));
    let (path, groups) = (file_of(scope, agent), groups.collect::<Result<Vec<_>>>()?);
    let pins_hooks = agent == Hooked::Gemini && scope.root.is_some();
    let text = edited(&path, |settings, old| {
        let has =
            |(event, group): &(&str, Value)| old["hooks"][event].as_array().is_some_and(|all| all.contains(group));
        if !is_wanted || !groups.iter().all(has) {
            remove_hooks(settings, agent);
            for (event, group) in groups.iter().filter(|_| is_wanted) {
                settings.object_value_or_create("hooks")?.array_value_or_create(event)?.append(to_input(group.clone()));
            }
        }
        // Otherwise a project could turn the hooks off.
        if pins_hooks && is_wanted && old["hooksConfig"]["enabled"] != true {
            let config = settings.object_value_or_create("hooksConfig")?;
            if let Some(old) = config.get("enabled") {
                old.remove();
            }
            config.append("enabled", true.into());
        } else if pins_hooks
            && !is_wanted
            && settings.get("hooks").is_none()
            && old["hooksConfig"] == json!({ "enabled": true })
        {
            settings.get("hooksConfig")?.remove();
        }
        Some(())
    })?;
    let mut names: Vec<_> = events(agent).iter().map(|(event, ..)| *event).collect();
    names.dedup();
    let verb = if is_wanted { "calls" } else { "no longer calls" };
    plan.put(path, text, format!("{} {verb} `registry hook` on {}", agent.name(), names.join(", ")))
}

fn plan_opencode(plan: &mut SetupPlan, scope: &Scope, is_wanted: bool) -> Result<bool> {
    let (path, first_line) = (file_of(scope, Hooked::Opencode), OPENCODE_PLUGIN.lines().next().unwrap_or_default());
    if read_text(&path)?.is_some_and(|old| !old.starts_with(first_line)) {
        if !is_wanted {
            return Ok(false);
        }
        return Err(Error::failed(format!("{} is there already, and is not ours", path.display())).hint("rename it"));
    }
    let command = json!(scope.command(&["hook", "opencode", "--fixed-home"])).to_string();
    let text = is_wanted.then(|| OPENCODE_PLUGIN.replacen(PLUGINS_COMMAND, &command, 1));
    let is_changed = plan.put(path.clone(), text, "opencode's plugin, which calls `registry hook`")?;
    if scope.root.is_none() {
        return Ok(is_changed);
    }
    let installed = managed_folder(Hooked::Opencode).join("registry.js");
    let url = url::Url::from_file_path(installed).map_err(|()| Error::failed("the plugin's path is not absolute"))?;
    let path = path.with_file_name("opencode.json");
    let text = edited(&path, |settings, _| {
        if is_wanted {
            settings.array_value_or_create("plugin")?;
            listed(settings, "plugin", url.as_str());
        } else if let Some(ours) = settings.array_value("plugin").and_then(|list| {
            list.elements().into_iter().find(|element| text_of(element).as_deref() == Some(url.as_str()))
        }) {
            ours.remove();
            remove_if_empty(settings, "plugin");
        }
        Some(())
    })?;
    Ok(plan.put(path, text, "the plugins that opencode loads for every user")? || is_changed)
}

/// Without this, a project or a flag could turn Codex's managed hooks off.
fn plan_codex_requirements(plan: &mut SetupPlan, scope: &Scope, is_wanted: bool) -> Result<bool> {
    let path = file_of(scope, Hooked::Codex).with_file_name("requirements.toml");
    let unusable =
        |cause: String| Error::failed(format!("{} can't be changed: {cause}", path.display())).hint("correct it");
    let old = read_text(&path)?;
    let mut document: toml_edit::DocumentMut = old
        .as_deref()
        .unwrap_or_default()
        .parse()
        .map_err(|error: toml_edit::TomlError| unusable(error.to_string()))?;
    let pin = document.get("features").and_then(|features| features.get("hooks")?.as_value()).cloned();
    let is_marked = pin.as_ref().and_then(|pin| pin.decor().suffix()?.as_str()) == Some(MARK);
    let is_done = if is_wanted { pin.and_then(|pin| pin.as_bool()) == Some(true) } else { !is_marked };
    if is_done {
        return Ok(false);
    }
    let features = document.entry("features").or_insert(toml_edit::table());
    let features = features.as_table_mut().ok_or_else(|| unusable("`features` is not a [table]".to_owned()))?;
    if is_wanted {
        features.insert("hooks", toml_edit::Value::from(true).decorated(" ", MARK).into());
    } else if features.remove("hooks").is_some() && features.is_empty() {
        document.remove("features");
    }
    let text = Some(document.to_string()).filter(|text| !text.trim().is_empty());
    plan.put(path.clone(), text, "whether a project may turn Codex's hooks off")
}

pub(super) fn plan(plan: &mut SetupPlan, scope: &Scope, agent: Hooked, is_wanted: bool) -> Result<()> {
    let is_changed = match agent {
        Hooked::Opencode => plan_opencode(plan, scope, is_wanted)?,
        _ => plan_json(plan, scope, agent, is_wanted)?,
    };
    match agent {
        Hooked::Codex if scope.root.is_some() => _ = plan_codex_requirements(plan, scope, is_wanted)?,
        Hooked::Codex if is_changed && is_wanted => {
            plan.notes.push(
                "Codex runs new hooks only once you have reviewed them: start `codex`, and trust them".to_owned(),
            );
        }
        _ => {}
    }
    Ok(())
}
