//! Where agents look for skills: the one table that installing, auditing and discovery go by.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use crate::Error;

/// The folder that most agents read, in a project and in the home folder.
pub(crate) const SHARED: &str = ".agents/skills";

/// Folders in a project, in discovery's order, each with the agents that `--agent` installs there for.
const IN_PROJECT: &[(&str, &[&str])] = &[
    ("skills", &["fased", "fx", "openclaw"]),
    (".opencode/skills", &[]),
    (".codex/skills", &[]),
    (".claude/skills", &["claude-code"]),
    (SHARED, &["codex", "copilot", "cursor", "gemini-cli", "opencode"]),
    (".claw/skills", &[]),
    (".windsurf/skills", &["windsurf"]),
    (".cursor/skills", &[]),
    (".gemini/skills", &[]),
    (".github/skills", &[]),
    (".opencode/skill", &[]),
];

/// The same for a user.
const FOR_USER: &[(UserFolder, &[&str])] = &[
    (fixed(".fx/skills"), &["fx"]),
    (moved(".config/opencode/skills", "XDG_CONFIG_HOME", "opencode/skills"), &[]),
    (moved(".codex/skills", "CODEX_HOME", "skills"), &[]),
    (moved(".claude/skills", "CLAUDE_CONFIG_DIR", "skills"), &["claude-code"]),
    (fixed(SHARED), &["codex", "copilot", "cursor", "fased", "opencode"]),
    (moved(SHARED, "GEMINI_CLI_HOME", SHARED), &["gemini-cli"]),
    (fixed(".claw/skills"), &[]),
    (fixed(".openclaw/skills"), &["openclaw"]),
    (fixed(".codeium/windsurf/skills"), &["windsurf"]),
    (fixed(".copilot/skills"), &[]),
    (fixed(".cursor/skills"), &[]),
    (moved(".gemini/skills", "GEMINI_CLI_HOME", ".gemini/skills"), &[]),
    (moved(".config/opencode/skill", "XDG_CONFIG_HOME", "opencode/skill"), &[]),
    (moved(".opencode/skills", "OPENCODE_CONFIG_DIR", "skills"), &[]),
    (moved(".opencode/skill", "OPENCODE_CONFIG_DIR", "skill"), &[]),
];

/// Where agents keep what they, or an administrator, installed. Only an audit looks here.
const AGENTS_OWN: &[UserFolder] = &[
    moved(".claude/plugins/cache", "CLAUDE_CONFIG_DIR", "plugins/cache"),
    moved(".claude/plugins/cache", "CLAUDE_CODE_PLUGIN_CACHE_DIR", ""),
    moved(".claude/commands", "CLAUDE_CONFIG_DIR", "commands"),
    moved(".codex/plugins/cache", "CODEX_HOME", "plugins/cache"),
    moved(".gemini/extensions", "GEMINI_CLI_HOME", ".gemini/extensions"),
    moved(".cache/opencode/skills", "XDG_CACHE_HOME", "opencode/skills"),
    fixed("/etc/claude-code/.claude/skills"),
    fixed("/etc/codex/skills"),
    fixed("/Library/Application Support/ClaudeCode/.claude/skills"),
];

/// Each agent's program, and the folder of its settings.
const SIGNS: &[(&str, &str, UserFolder)] = &[
    ("claude-code", "claude", moved(".claude", "CLAUDE_CONFIG_DIR", "")),
    ("codex", "codex", moved(".codex", "CODEX_HOME", "")),
    ("gemini-cli", "gemini", moved(".gemini", "GEMINI_CLI_HOME", ".gemini")),
    ("opencode", "opencode", moved(".config/opencode", "XDG_CONFIG_HOME", "opencode")),
    ("copilot", "copilot", fixed(".copilot")),
    ("cursor", "cursor", fixed(".cursor")),
    ("openclaw", "openclaw", fixed(".openclaw")),
    ("windsurf", "windsurf", fixed(".codeium/windsurf")),
];

/// What shows that a project is used with an agent.
const OWN_FOLDER_IN_PROJECT: &[(&str, &str)] = &[
    (".claude", "claude-code"),
    (".agents", "codex"),
    (".codex", "codex"),
    (".cursor", "cursor"),
    (".gemini", "gemini-cli"),
    (".opencode", "opencode"),
    (".windsurf", "windsurf"),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct UserFolder {
    /// From the home folder.
    usual: &'static str,
    /// The variable that moves it, and its path from there.
    moved_by: Option<(&'static str, &'static str)>,
}

const fn fixed(usual: &'static str) -> UserFolder {
    UserFolder { usual, moved_by: None }
}

const fn moved(usual: &'static str, variable: &'static str, path: &'static str) -> UserFolder {
    UserFolder { usual, moved_by: Some((variable, path)) }
}

impl UserFolder {
    fn path(&self, home: &Path) -> PathBuf {
        self.moved_to().unwrap_or_else(|| home.join(self.usual))
    }

    fn moved_to(&self) -> Option<PathBuf> {
        let (variable, path) = self.moved_by?;
        Some(std::path::absolute(std::env::var_os(variable)?).ok()?.join(path).components().collect())
    }
}

/// A variable that is set here may not be set where the agent starts, so both places count.
fn every_place<'a>(folders: impl Iterator<Item = &'a UserFolder>, home: &Path) -> Vec<PathBuf> {
    let mut places = Vec::new();
    for place in folders.flat_map(|folder| [folder.moved_to(), Some(home.join(folder.usual))]).flatten() {
        if !places.contains(&place) {
            places.push(place);
        }
    }
    places
}

/// An agent that loads skills from known folders.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Agent {
    pub(crate) in_project: &'static str,
    for_user: UserFolder,
    name: &'static str,
}

impl Agent {
    /// Every folder below a project that some agent loads skills from.
    pub fn project_folders() -> impl Iterator<Item = &'static str> {
        IN_PROJECT.iter().map(|(folder, _)| *folder)
    }

    /// Every folder that some agent loads this user's skills from, as the environment has moved them.
    pub fn user_folders(home: &Path) -> Vec<PathBuf> {
        every_place(FOR_USER.iter().map(|(folder, _)| folder), home)
    }

    /// The agents that have a folder of their own in a project.
    pub(crate) fn used_in(project: &Path) -> Vec<&'static str> {
        let found = OWN_FOLDER_IN_PROJECT.iter().filter(|(folder, _)| project.join(folder).is_dir());
        std::collections::BTreeSet::from_iter(found.map(|(_, name)| *name)).into_iter().collect()
    }

    /// As `--agent` takes it.
    #[doc(hidden)]
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The agents that are on this user's `PATH`, or have left a folder in their home.
    pub(crate) fn installed(home: &Path) -> Vec<Self> {
        let is_here = |(_, program, folder): &&(&str, &str, UserFolder)| {
            which::which(program).is_ok() || folder.path(home).is_dir()
        };
        SIGNS.iter().filter(is_here).filter_map(|(name, ..)| Self::named(name)).collect()
    }

    /// Where it keeps this user's settings.
    pub(crate) fn settings_folder(&self, home: &Path) -> Option<PathBuf> {
        SIGNS.iter().find(|(name, ..)| *name == self.name).map(|(.., folder)| folder.path(home))
    }

    /// The agents' plugin caches, and the folders that an administrator fills.
    pub(crate) fn own_folders(home: &Path) -> Vec<PathBuf> {
        every_place(AGENTS_OWN.iter(), home)
    }

    /// Whether a skill came with Codex, or from the machine's administrator.
    pub(crate) fn is_built_in(skill: &Path, home: &Path) -> bool {
        let mut administrators = AGENTS_OWN.iter().map(|it| it.usual).filter(|it| it.starts_with('/'));
        administrators.any(|folder| skill.starts_with(folder))
            || skill.starts_with(Hooked::Codex.settings_folder(home).join("skills/.system"))
    }

    /// The folder that `--global` installs into for this agent.
    pub(crate) fn user_folder(&self, home: &Path) -> PathBuf {
        self.for_user.path(home)
    }

    pub(crate) fn named(text: &str) -> Option<Self> {
        let (in_project, names) = IN_PROJECT.iter().find(|(_, names)| names.contains(&text))?;
        let (for_user, _) = FOR_USER.iter().find(|(_, names)| names.contains(&text))?;
        Some(Self { in_project, for_user: *for_user, name: names.iter().find(|name| **name == text)? })
    }
}

impl FromStr for Agent {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::named(text).ok_or_else(|| {
            let mut names: Vec<_> = IN_PROJECT.iter().flat_map(|(_, names)| names.iter().copied()).collect();
            names.sort_unstable();
            Error::failed(format!("`{text}` is not a known agent; use --dir, or one of {}", names.join(", ")))
        })
    }
}

/// An agent that calls hooks.
#[doc(hidden)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hooked {
    Claude,
    Codex,
    Gemini,
    Opencode,
}

impl Hooked {
    pub const ALL: [Self; 4] = [Self::Claude, Self::Codex, Self::Gemini, Self::Opencode];

    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude-code",
            Self::Codex => "codex",
            Self::Gemini => "gemini-cli",
            Self::Opencode => "opencode",
        }
    }

    pub(crate) fn of(agent: Agent) -> Option<Self> {
        Self::ALL.into_iter().find(|it| it.name() == agent.name())
    }

    pub(crate) fn settings_folder(self, home: &Path) -> PathBuf {
        Agent::named(self.name()).and_then(|agent| agent.settings_folder(home)).expect("each of these is in the table")
    }
}

impl FromStr for Hooked {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::ALL
            .into_iter()
            .find(|it| it.name() == text)
            .ok_or_else(|| Error::failed(format!("use one of {}", Self::ALL.map(Self::name).join(", "))))
    }
}
