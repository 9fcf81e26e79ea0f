//! The files that a script may not write, because something outside the sandbox would act on them later.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

/// What agents read as instructions or settings without being asked, and what we do. In lowercase.
const FOR_AGENTS: &str = "skill.md skills.lock skills.config.json5 skills.follow.json \
    agents.md agent.md agents.override.md claude.md \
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

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// Where a link leads, even if nothing is there yet.
fn target_of(link: &Path) -> PathBuf {
    let next = |link: &PathBuf| Some(link.with_file_name(link.read_link().ok()?));
    let last = std::iter::successors(Some(link.to_owned()), next).take(16).last().unwrap_or_default();
    match (last.parent(), last.file_name()) {
        (Some(parent), Some(name)) if !last.exists() => real(parent).join(name),
        _ => real(&last),
    }
}

/// The links below `folder`, as far as `is_entered` lets the search go.
fn links_in(folder: &Path, is_entered: impl Fn(&DirEntry) -> bool) -> impl Iterator<Item = PathBuf> {
    // These are large, and nothing in them links back to a project's files.
    let is_bulk = |entry: &DirEntry| {
        let is_cache = || entry.file_type().is_dir() && entry.path().join("CACHEDIR.TAG").exists();
        entry.path().ends_with(".git/objects") || entry.file_name() == "node_modules" || is_cache()
    };
    let entries =
        WalkDir::new(folder).min_depth(1).into_iter().filter_entry(move |entry| !is_bulk(entry) && is_entered(entry));
    entries.flatten().filter(DirEntry::path_is_symlink).map(DirEntry::into_path)
}

/// The places that are protected whatever their names.
pub(crate) struct Protected(Vec<(PathBuf, &'static str)>);

impl Protected {
    /// `around` are the workspace, its repository and the home folder, whose settings may link into a writable folder.
    pub(crate) fn new(roots: &[&Path], skills: &[&Path], around: &BTreeSet<&Path>, writable: &[PathBuf]) -> Self {
        let mut places: Vec<_> = roots.iter().map(|root| (real(root), "agents load skills from there")).collect();
        places.extend(skills.iter().map(|skill| (real(skill), "it is in a skill's folder")));
        let path = std::env::var_os("PATH").unwrap_or_default();
        let on_path = std::env::split_paths(&path).filter(|folder| folder.is_absolute());
        places.extend(on_path.map(|folder| (real(&folder), "it is on your PATH")));
        let mut protected = Self(places);

        let mut links: Vec<_> = skills.iter().flat_map(|skill| links_in(skill, |_| true)).collect();
        for folder in writable {
            let is_protected =
                |link: &PathBuf| link.strip_prefix(folder).is_ok_and(|it| protected.objection(folder, it).is_some());
            links.extend(links_in(folder, |_| true).filter(is_protected));
        }
        for folder in around.iter().filter(|folder| writable.iter().all(|outer| !folder.starts_with(outer))) {
            // Deep enough for `.git/hooks/NAME` and `.config/PROGRAM/NAME`.
            links.extend(links_in(folder, |entry| match entry.depth() {
                1 => by_name(&entry.file_name().to_string_lossy()).is_some() && entry.file_name() != ".cache",
                depth => depth <= 3,
            }));
        }
        while let Some(link) = links.pop() {
            let target = target_of(&link);
            let is_writable = writable.iter().any(|folder| folder.starts_with(&target) || target.starts_with(folder));
            // A link to a whole project is only a way to get there.
            let is_shortcut = around.iter().any(|folder| folder.starts_with(&target));
            if is_writable && !is_shortcut && protected.0.iter().all(|(place, _)| *place != target) {
                links.extend(links_in(&target, |_| true));
                protected.0.push((target, "a hook, a setting, a skill or an agent's instructions link to it"));
            }
        }
        protected
    }

    /// Why `path`, below the granted `folder`, is not written.
    pub(super) fn objection(&self, folder: &Path, path: &Path) -> Option<&'static str> {
        // Every unpacked Word, Excel or PowerPoint file has this one, and nothing acts on it.
        let named = if path.ends_with("_rels/.rels") { path.parent().unwrap_or(path) } else { path };
        if let Some(cause) = named.iter().find_map(|name| by_name(&name.to_string_lossy())) {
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
