use std::process::Command;

use super::{Run, Server, User};

impl User {
    /// One of the pinned npm clients, which can reach only `server`.
    fn npm_client(&self, script: &str, server: &Server, line: &str) -> Run {
        let mut command: Command = self.program("node");
        command.arg(format!("{}/node_modules/.bin/{script}", env!("CARGO_MANIFEST_DIR"))).args(line.split_whitespace());
        for name in ["CLAWHUB_DISABLE_TELEMETRY", "DO_NOT_TRACK", "DISABLE_TELEMETRY", "NO_COLOR"] {
            command.env(name, "1");
        }
        command.env("CLAWHUB_REGISTRY", &server.url).env("CLAWHUB_SITE", &server.url);
        for (name, folder) in [("XDG_CONFIG_HOME", "../.config"), ("XDG_STATE_HOME", "../.state")] {
            command.env(name, self.path(folder));
        }
        command.output().unwrap().into()
    }

    /// Claude Code, with nothing that would reach out.
    #[cfg(target_os = "linux")]
    pub(crate) fn claude(&self, line: &str) -> Run {
        let processor = std::env::consts::ARCH.replace("x86_64", "x64").replace("aarch64", "arm64");
        let root = env!("CARGO_MANIFEST_DIR");
        let mut command =
            self.program(&format!("{root}/node_modules/@anthropic-ai/claude-code-linux-{processor}/claude"));
        for name in ["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER"] {
            command.env(name, "1");
        }
        command.args(line.split_whitespace()).output().unwrap().into()
    }

    pub(crate) fn clawhub(&self, server: &Server, line: &str) -> Run {
        self.npm_client("clawhub", server, &format!("--no-input {line}"))
    }

    /// Installs into `.agents/skills` from a path on the server.
    pub(crate) fn skills_add(&self, server: &Server, path: &str) -> Run {
        self.npm_client("skills", server, &format!("add {}{path} --yes --agent codex --copy", server.url))
    }
}
