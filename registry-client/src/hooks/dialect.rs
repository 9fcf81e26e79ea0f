//! Each agent's events and answers.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::Answer;
use crate::agents::Hooked;
use crate::{Error, Result};

#[derive(Debug, PartialEq)]
pub(super) enum Event {
    Start {
        source: String,
    },
    /// `is_command` is for a name that the user typed, and that may be one of the agent's own commands.
    Skill {
        name: String,
        is_command: bool,
    },
    Read(String),
    Shell(String),
    Prompt(String),
    Other,
}

/// One event from an agent.
pub struct HookCall {
    pub(super) agent: Hooked,
    pub(super) event: Event,
    pub(super) session: String,
    pub(super) cwd: PathBuf,
    event_name: String,
    tool_input: Value,
}

impl HookCall {
    /// opencode's plugin sends the same fields as the other agents do.
    pub fn parse(agent: Hooked, input: &[u8]) -> Result<Self> {
        let input: Value = serde_json::from_slice(input)
            .ok()
            .filter(|input: &Value| input["hook_event_name"].is_string())
            .ok_or_else(|| {
                Error::failed("the input is not an agent's event")
                    .hint("agents call this; `registry setup` tells them to")
            })?;
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let (event_name, tool) = (text(&input["hook_event_name"]), &input["tool_input"]);
        let skill = |name: &Value, is_command| Event::Skill {
            name: text(name).trim().trim_start_matches('/').to_owned(),
            is_command,
        };
        let event = match (event_name.as_str(), input["tool_name"].as_str().unwrap_or_default()) {
            ("SessionStart", _) => Event::Start { source: text(&input["source"]) },
            ("UserPromptExpansion", _)
                if matches!(input["command_source"].as_str(), Some("builtin" | "bundled" | "mcp")) =>
            {
                Event::Other
            }
            ("UserPromptExpansion", _) => skill(&input["command_name"], false),
            ("command.execute.before", _) => skill(&input["command_name"], true),
            ("UserPromptSubmit" | "BeforeAgent" | "chat.message", _) => Event::Prompt(text(&input["prompt"])),
            (_, "Skill") => skill(&tool["skill"], false),
            (_, "activate_skill" | "skill") => skill(&tool["name"], false),
            (_, "Read" | "read_file") => Event::Read(text(&tool["file_path"])),
            (_, "read") => Event::Read(text(&tool["filePath"])),
            (_, "Bash" | "run_shell_command" | "bash") => Event::Shell(text(&tool["command"])),
            _ => Event::Other,
        };
        let mut cwd = std::path::absolute(input["cwd"].as_str().unwrap_or(".")).unwrap_or_default();
        // These two run a command in a folder of its own.
        if let (Event::Shell(_), Some(folder)) = (&event, tool["dir_path"].as_str().or(tool["workdir"].as_str())) {
            cwd.push(folder);
        }
        Ok(Self { agent, event, session: text(&input["session_id"]), cwd, event_name, tool_input: tool.clone() })
    }

    /// What to print, with exit code 0. Nothing means that the agent goes on as it would have.
    pub fn render(&self, answer: &Answer) -> Option<String> {
        let shown = |text: &str| registry_protocol::visible(text).to_string();
        let specific = |mut fields: Value| {
            fields["hookEventName"] = self.event_name.clone().into();
            json!({ "hookSpecificOutput": fields })
        };
        let mut output = match (answer, self.agent) {
            (Answer::Allow(_), Hooked::Claude) if matches!(self.event, Event::Start { .. }) => {
                specific(json!({ "reloadSkills": true }))
            }
            (Answer::Allow(None), _) => return None,
            (Answer::Allow(_), _) => json!({}),
            (Answer::Refuse(reason), Hooked::Gemini | Hooked::Opencode) => {
                json!({ "decision": "deny", "reason": shown(reason) })
            }
            (Answer::Refuse(reason), _) if self.event_name == "PreToolUse" => {
                specific(json!({ "permissionDecision": "deny", "permissionDecisionReason": shown(reason) }))
            }
            (Answer::Refuse(reason), _) => json!({ "decision": "block", "reason": shown(reason) }),
            (Answer::Rewrite(command), agent) => {
                let mut input = self.tool_input.clone();
                input["command"] = command.clone().into();
                specific(json!({ if agent == Hooked::Claude { "updatedInput" } else { "tool_input" }: input }))
            }
        };
        match answer {
            Answer::Allow(Some(line)) => output["systemMessage"] = shown(line).into(),
            // A tool's refusal goes to the model, which may not pass it on.
            Answer::Refuse(reason) if self.event_name == "PreToolUse" => output["systemMessage"] = shown(reason).into(),
            _ => {}
        }
        Some(output.to_string())
    }
}
