//! The real coding agents, from `node_modules`, set to use a mock model and to reach out for nothing.

use std::process::Command;

use serde_json::json;

use super::{Model, Run, ToolCall, User};

const INSIDE: &str = "TEST_IN_NAMESPACE";

/// Runs this test again where there is only loopback, and `/etc` is a copy. Says whether this is that second run.
pub(crate) fn is_isolated() -> bool {
    if std::env::var_os(INSIDE).is_some() {
        return true;
    }
    let (test, etc) = (std::thread::current().name().unwrap().to_owned(), tempfile::tempdir().unwrap());
    let script = r#"ip link set lo up && { cp -r /etc/. "$0" 2>/dev/null; mount --bind "$0" /etc; } && exec "$@""#;
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--net", "--mount", "sh", "-c", script]).arg(etc.path());
    command.arg(std::env::current_exe().unwrap()).args(["--exact", &test, "--ignored", "--nocapture"]).env(INSIDE, "1");
    for store in ["TEST_DATABASE_URL", "TEST_STORAGE_URL", "TEST_REPLICAS"] {
        command.env_remove(store);
    }
    Run::from(command.output().unwrap()).exits(0).says("1 passed");
    false
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum CodingAgent {
    Claude,
    Codex,
    Gemini,
    Opencode,
}

impl CodingAgent {
    pub(crate) fn name(self) -> &'static str {
        ["claude-code", "codex", "gemini-cli", "opencode"][self as usize]
    }

    /// From the project.
    pub(crate) fn skills(self) -> &'static str {
        if self == Self::Claude { "../.claude/skills" } else { "../.agents/skills" }
    }

    /// The settings that a user has before `setup`.
    pub(crate) fn configure(self, user: &User, model: &Model) {
        user.git(".", "init -q");
        let url = &model.url;
        match self {
            Self::Claude => user.write("../.claude/settings.json", "{\n  \"includeCoAuthoredBy\": false\n}\n"),
            Self::Codex => user.write(
                "../.codex/config.toml",
                format!(
                    "model = 'm'\nmodel_provider = 'mock'\ncheck_for_update_on_startup = false\nanalytics.enabled = false\n\
                     [model_providers.mock]\nname = 'mock'\nbase_url = '{url}/v1'\nenv_key = 'DUMMY_KEY'\nwire_api = 'responses'\n"
                ),
            ),
            Self::Gemini => {
                let settings = json!({
                    "security": { "auth": { "selectedType": "gemini-api-key" } },
                    "privacy": { "usageStatisticsEnabled": false },
                    "general": { "enableAutoUpdate": false },
                });
                user.write("../.gemini/settings.json", format!("{settings:#}"));
            }
            Self::Opencode => {
                let options = json!({ "baseURL": format!("{url}/v1"), "apiKey": "dummy" });
                let mock = json!({ "npm": "@ai-sdk/openai-compatible", "options": options, "models": { "m": {} } });
                let settings = json!({ "model": "mock/m", "provider": { "mock": mock }, "permission": "allow" });
                user.write("../.config/opencode/opencode.json", settings.to_string());
            }
        }
    }

    pub(crate) fn activate(self, user: &User, skill: &str) -> ToolCall {
        match self {
            Self::Claude => ("Skill", json!({ "skill": skill })),
            Self::Codex => self
                .shell(&format!("cat {}/{skill}/SKILL.md", user.path(self.skills()).canonicalize().unwrap().display())),
            Self::Gemini => ("activate_skill", json!({ "name": skill })),
            Self::Opencode => ("skill", json!({ "name": skill })),
        }
    }

    pub(crate) fn shell(self, command: &str) -> ToolCall {
        match self {
            Self::Claude => ("Bash", json!({ "command": command })),
            Self::Codex => ("exec_command", json!({ "cmd": command })),
            Self::Gemini => ("run_shell_command", json!({ "command": command })),
            Self::Opencode => ("bash", json!({ "command": command, "description": "A step" })),
        }
    }

    /// One whole session with no terminal. For opencode, a prompt that starts with `/` is a command.
    pub(crate) fn session(self, user: &User, model: &Model, prompt: &str) -> Run {
        let words = match self {
            Self::Claude => vec!["-p", prompt, "--allowedTools", "Skill,Bash,Read"],
            // The flag stands for the user's review of new hooks. Managed ones need none.
            Self::Codex if user.path("../.codex/hooks.json").exists() => {
                vec!["exec", "-s", "danger-full-access", "--dangerously-bypass-hook-trust", prompt]
            }
            Self::Codex => vec!["exec", "-s", "danger-full-access", prompt],
            Self::Gemini => vec!["-m", "gemini-2.5-flash", "--yolo", "-p", prompt],
            Self::Opencode => {
                prompt.strip_prefix('/').map_or(vec!["run", prompt], |name| vec!["run", "--command", name])
            }
        };
        self.command(user, model).args(words).output().unwrap().into()
    }

    /// One of its own commands.
    pub(crate) fn run(self, user: &User, model: &Model, line: &str) -> Run {
        self.command(user, model).args(line.split(' ')).output().unwrap().into()
    }

    fn command(self, user: &User, model: &Model) -> Command {
        let processor = std::env::consts::ARCH.replace("x86_64", "x64").replace("aarch64", "arm64");
        let modules = format!("{}/node_modules", env!("CARGO_MANIFEST_DIR"));
        let mut command = user.program("timeout");
        // The hooks must find the user's state by themselves.
        command.arg("180").env_remove("REGISTRY_HOME").env("PWD", user.path("").canonicalize().unwrap());
        let variables: &[(&str, &str)] = match self {
            Self::Claude => {
                command.arg(format!("{modules}/@anthropic-ai/claude-code-linux-{processor}/claude"));
                &[
                    ("ANTHROPIC_BASE_URL", &model.url),
                    ("ANTHROPIC_API_KEY", "dummy"),
                    ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
                    ("DISABLE_AUTOUPDATER", "1"),
                ]
            }
            Self::Codex => {
                command.args(["node", &format!("{modules}/.bin/codex")]);
                &[("DUMMY_KEY", "dummy")]
            }
            Self::Gemini => {
                command.args(["node", &format!("{modules}/.bin/gemini")]);
                &[
                    ("GOOGLE_GEMINI_BASE_URL", &model.url),
                    ("GEMINI_API_KEY", "dummy"),
                    ("GEMINI_CLI_TRUST_WORKSPACE", "true"),
                ]
            }
            Self::Opencode => {
                command.arg(format!("{modules}/opencode-linux-{processor}/bin/opencode"));
                &[
                    ("OPENCODE_DISABLE_AUTOUPDATE", "1"),
                    ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
                    ("OPENCODE_DISABLE_DEFAULT_PLUGINS", "1"),
                    ("npm_config_offline", "true"),
                ]
            }
        };
        command.envs(variables.iter().copied());
        command
    }
}
