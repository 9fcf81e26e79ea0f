//! The files that a script may not write, because something outside the sandbox would act on them later.

use std::path::{Path, PathBuf};

/// What agents read as instructions or settings without being asked, and what we do. In lowercase.
const FOR_AGENTS: &str = "skill.md skills.lock skills.config.json5 agents.md agent.md agents.override.md claude.md \
    claude.local.md gemini.md qwen.md warp.md crush.md context.md copilot-instructions.md soul.md identity.md user.md \
    tools.md memory.md heartbeat.md bootstrap.md opencode.json opencode.jsonc agent.config.json fased.json \
    openclaw.json mcp.json";
/// `core.hooksPath` can put these in any folder.
const GIT_HOOKS: &str = "applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg \
    commit-msg post-commit pre-rebase post-checkout post-merge pre-push pre-receive proc-receive post-receive \
    post-update reference-transaction push-to-checkout pre-auto-gc post-rewrite post-index-change fsmonitor-watchman";

/// Why a file or a folder of this name is not written, wherever it is.
fn by_name(name: &str) -> Option<&'static str> {
    // Some file systems take other spellings for the same name.
    let plain: String = name.chars().filter(|c| !registry_protocol::is_hidden(*c)).collect();
    let plain = plain.trim_end_matches(['.', ' ']).to_uppercase().to_lowercase();
    let is_among = |list: &str| list.split(' ').any(|listed| listed == plain);
    if name.chars().any(char::is_control) {
        Some("its name has a control character")
    } else if plain.starts_with('.') || plain.is_empty() {
        Some("programs take their settings and hooks from paths that start with a dot")
    } else if is_among(FOR_AGENTS) {
        Some("agents take their instructions or settings from it")
    } else if is_among(GIT_HOOKS) || plain == "head" {
        // With a file `HEAD`, a folder can pass for a repository, whose settings can name a program.
        Some("git would act on it")
    } else {
        None
    }
}

/// The places that are protected whatever their names.
pub(crate) struct Protected(Vec<(PathBuf, &'static str)>);

impl Protected {
    /// `folders` are those whose settings may be links to ordinary names.
    pub(crate) fn new<'a>(
        skill_roots: impl Iterator<Item = &'a Path>,
        folders: impl Iterator<Item = &'a Path>,
    ) -> Self {
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let mut places: Vec<_> = skill_roots.map(|root| (real(root), "agents load skills from there")).collect();
        let path = std::env::var_os("PATH").unwrap_or_default();
        let on_path = std::env::split_paths(&path).filter(|folder| folder.is_absolute());
        places.extend(on_path.map(|folder| (real(&folder), "it is on your PATH")));
        for folder in folders {
            // Deep enough for `.git/hooks/NAME` and `.claude/skills/NAME`.
            let is_searched = |entry: &walkdir::DirEntry| match entry.depth() {
                1 => by_name(&entry.file_name().to_string_lossy()).is_some(),
                _ => entry.file_name() != "objects",
            };
            let entries = walkdir::WalkDir::new(folder).min_depth(1).max_depth(3).into_iter().filter_entry(is_searched);
            for link in entries.flatten().filter(walkdir::DirEntry::path_is_symlink) {
                // A link that leads nowhere yet would lead to a new file.
                let target = link.path().read_link().unwrap_or_default();
                let target = real(&link.path().with_file_name(target));
                let target = target
                    .parent()
                    .zip(target.file_name())
                    .map_or(target.clone(), |(parent, name)| real(parent).join(name));
                if !folder.starts_with(&target) {
                    places.push((target, "a hook, a setting or an agent's instructions link to it"));
                }
            }
        }
        Self(places)
    }

    /// Why `path`, below the granted `folder`, is not written.
    pub(super) fn objection(&self, folder: &Path, path: &Path) -> Option<&'static str> {
        if let Some(cause) = path.iter().find_map(|name| by_name(&name.to_string_lossy())) {
            return Some(cause);
        }
        let whole = folder.join(path);
        let lower = |path: &Path| PathBuf::from(path.to_string_lossy().to_lowercase());
        if let Some((_, cause)) = self.0.iter().find(|(place, _)| lower(&whole).starts_with(lower(place))) {
            return Some(cause);
        }
        whole.ancestors().skip(1).find_map(|above| {
            if ["SKILL.md", "skill.md"].iter().any(|name| above.join(name).is_file()) {
                Some("it is in a skill's folder")
            } else if above.join("HEAD").is_file() && above.join("objects").is_dir() {
                Some("it is in a git repository's own files")
            } else if above.join("pyvenv.cfg").is_file() || above.ends_with("node_modules") {
                Some("it is among installed packages")
            } else {
                None
            }
        })
    }
}
