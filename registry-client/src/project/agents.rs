//! Where each agent looks for skills.

use std::str::FromStr;

use crate::Error;

/// An agent that loads skills from known folders.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Agent {
    name: &'static str,
    pub(super) in_project: &'static str,
    pub(super) in_home: &'static str,
}

pub(super) const SHARED: &str = ".agents/skills";

const AGENTS: &[(&str, &str, &str)] = &[
    ("claude-code", ".claude/skills", ".claude/skills"),
    ("codex", SHARED, SHARED),
    ("copilot", SHARED, SHARED),
    ("cursor", SHARED, SHARED),
    ("fased", "skills", SHARED),
    ("fx", "skills", ".fx/skills"),
    ("gemini-cli", SHARED, SHARED),
    ("openclaw", "skills", ".openclaw/skills"),
    ("opencode", SHARED, SHARED),
    ("windsurf", ".windsurf/skills", ".codeium/windsurf/skills"),
];

impl Agent {
    pub(super) fn all() -> impl Iterator<Item = Self> {
        AGENTS.iter().map(|&(name, in_project, in_home)| Self { name, in_project, in_home })
    }
}

impl FromStr for Agent {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::all().find(|agent| agent.name == text).ok_or_else(|| {
            let names: Vec<_> = Self::all().map(|agent| agent.name).collect();
            Error::failed(format!("`{text}` is not a known agent; use --dir, or one of {}", names.join(", ")))
        })
    }
}
