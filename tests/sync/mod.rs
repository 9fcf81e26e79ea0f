//! Assignments, the served policy, `sync`, `setup` and hooks.
#![cfg(unix)]

mod assigned;
mod hooks;
mod mirrors;
mod policy;
mod projects;
#[cfg(target_os = "linux")]
mod real_agents;
mod setup;

use std::process::Stdio;

use serde_json::{Value, json};

use crate::harness::*;

/// A registry whose administrator has assigned the collection `base`, with these skills at 1.0.0, to everyone.
pub(crate) fn assigning(skills: &[(&str, &str)]) -> (Server, User) {
    let server = Server::start();
    let admin = server.admin();
    admin.ok("collection create base");
    for (name, fields) in skills {
        admin.publish(name, "1.0.0", fields);
        admin.ok(&format!("collection add base {name}"));
    }
    admin.ok("assign base --to everyone");
    (server, admin)
}

pub(crate) fn set_up(user: User) -> User {
    user.ok("setup --agent claude-code --no-service --yes");
    user
}

/// The version in Claude Code's user folder.
pub(crate) fn has(user: &User, name: &str) -> Option<String> {
    let record = std::fs::read(user.path(&format!("../.claude/skills/{name}/.clawhub/origin.json"))).ok()?;
    Some(serde_json::from_slice::<Value>(&record).ok()?["installedVersion"].as_str()?.to_owned())
}

pub(crate) fn serve_policy(admin: &User, rules: &str) {
    admin.write("served.json5", format!("{{ skills: {{ policy: {{ {rules} }} }} }}"));
    admin.ok("policy set served.json5");
}

/// What the hook prints for an event, or null.
fn hook(user: &User, agent: &str, mut event: Value) -> Value {
    event["cwd"] = json!(user.path(event["cwd"].as_str().unwrap_or_default()).canonicalize().unwrap());
    if event["session_id"].is_null() {
        event["session_id"] = "one".into();
    }
    let mut child =
        user.command(&format!("hook {agent}")).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    serde_json::to_writer(child.stdin.take().unwrap(), &event).unwrap();
    let run = Run::from(child.wait_with_output().unwrap()).exits(0);
    if run.stdout.is_empty() { Value::Null } else { run.json() }
}

fn tool(name: &str, input: Value) -> Value {
    json!({ "hook_event_name": "PreToolUse", "tool_name": name, "tool_input": input })
}

/// Why Claude Code is refused a tool. Empty if it is not.
fn refusal(user: &User, name: &str, input: Value) -> String {
    let answer = hook(user, "claude-code", tool(name, input));
    answer["hookSpecificOutput"]["permissionDecisionReason"].as_str().unwrap_or_default().to_owned()
}

pub(crate) fn skill_refusal(user: &User, skill: &str) -> String {
    refusal(user, "Skill", json!({ "skill": skill }))
}

#[track_caller]
fn assert_says(text: String, part: &str) {
    assert!(text.contains(part), "no {part:?} in {text:?}");
}
