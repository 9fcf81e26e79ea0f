//! Finds programs, and what the sandbox must mount for one that is outside the system's folders.

use std::fs;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

/// Every sandbox has these.
const SYSTEM: [&str; 6] = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"];
/// The parts of an installation that programs need. `etc` and `var` have settings, data and sockets.
const PARTS: [&str; 11] =
    ["bin", "lib", "lib64", "libexec", "share", "ssl", "pyvenv.cfg", "Cellar", "opt", "Frameworks", "etc/fonts"];
/// Only an installation has one of these. A project's folder may have `bin` and `lib` too.
const MARKS: [&str; 5] = ["pyvenv.cfg", "conda-meta", "Cellar", "lib/ruby", "include/node"];
const MOST_LINKS: usize = 16;

/// A program as the sandbox runs it.
#[derive(Default)]
pub(crate) struct Program {
    pub(crate) path: PathBuf,
    /// What must be mounted, each at its own path.
    pub(super) needs: Vec<PathBuf>,
    /// What must be on the `PATH`, the most important last.
    pub(super) folders: Vec<PathBuf>,
}

impl Program {
    pub(crate) fn of_system(path: PathBuf) -> Self {
        Self { path, ..Self::default() }
    }
}

/// Never from the current folder, which a repository fills.
fn all_on_path(name: &str) -> Vec<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    match std::env::join_paths(std::env::split_paths(&path).filter(|folder| folder.is_absolute())) {
        Ok(folders) if !name.contains(['/', '\\']) => {
            which::which_in_global(name, Some(folders)).into_iter().flatten().collect()
        }
        _ => Vec::new(),
    }
}

pub(crate) fn on_path(name: &str) -> Option<PathBuf> {
    all_on_path(name).into_iter().next()
}

/// The words after `#!`, if a script starts so.
pub(crate) fn shebang(start: &[u8]) -> Option<Vec<String>> {
    let text = String::from_utf8_lossy(&start[..start.len().min(256)]);
    let line = text.trim_start_matches('\u{feff}').strip_prefix("#!")?.lines().next()?.trim();
    (!line.is_empty()).then(|| line.splitn(2, [' ', '\t']).map(|word| word.trim().to_owned()).collect())
}

/// The program that such words come to, past `env`, with no folder.
pub(crate) fn name_in(words: &[String]) -> &str {
    let all = words.iter().flat_map(|word| word.split_whitespace());
    let mut names = all.filter(|word| !word.starts_with('-') && !word.contains('='));
    names.find_map(|word| word.rsplit('/').next().filter(|name| *name != "env")).unwrap_or_default()
}

/// Without `..`, as the sandbox will have it.
fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir { _ = tidy.pop() } else { tidy.push(part) }
    }
    tidy
}

fn is_installation(folder: &Path) -> bool {
    let has_python =
        || fs::read_dir(folder.join("lib")).into_iter().flatten().flatten().any(|it| it.path().join("os.py").exists());
    MARKS.iter().any(|mark| folder.join(mark).exists()) || folder.join("bin/node").is_file() || has_python()
}

/// Looks for programs as the user's shell would, in this workspace.
pub(crate) struct Finder<'a> {
    pub(crate) home: &'a Path,
    pub(crate) workspace: &'a Path,
}

impl Finder<'_> {
    pub(crate) fn find(&self, name: &str) -> Option<Program> {
        self.find_at_depth(name, 0)
    }

    fn find_at_depth(&self, name: &str, depth: usize) -> Option<Program> {
        let path = all_on_path(name).into_iter().find_map(|found| self.past_shim(found, name))?;
        let mut program = Program::default();
        self.add(&path, &mut program, depth);
        if let Some(folder) = path.parent()
            && !super::SYSTEM_PATH.split(':').any(|system| folder == Path::new(system))
        {
            program.folders.push(folder.to_owned());
        }
        Some(Program { path, ..program })
    }

    /// A shim needs its manager's files and the home folder, so the program behind it is used. None if that is unknown.
    fn past_shim(&self, found: PathBuf, name: &str) -> Option<PathBuf> {
        let Some(manager) = found.parent().filter(|folder| folder.ends_with("shims")).and_then(Path::parent) else {
            return Some(found);
        };
        let mut files: Vec<_> = self.workspace.ancestors().map(|folder| folder.join(".python-version")).collect();
        files.retain(|_| manager.to_string_lossy().contains("pyenv"));
        files.push(manager.join("version"));
        let from_file = || files.iter().filter(|file| file.is_file()).find_map(|file| fs::read_to_string(file).ok());
        let chosen = std::env::var("PYENV_VERSION").ok().filter(|version| !version.is_empty()).or_else(from_file)?;
        // Only what is installed can be chosen, since a repository writes the file. `3.12` means the latest of those.
        let installed = fs::read_dir(manager.join("versions")).ok()?.flatten();
        let mut installed: Vec<_> = installed.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        installed.sort_by_key(|version| std::cmp::Reverse((version.len(), version.clone())));
        chosen.split([':', '\n', '\r', ' ', '\u{feff}']).find_map(|wanted| {
            let exact = installed.iter().find(|version| *version == wanted);
            let version =
                exact.or_else(|| installed.iter().find(|version| version.starts_with(&format!("{wanted}."))))?;
            Some(manager.join("versions").join(version).join("bin").join(name)).filter(|path| path.is_file())
        })
    }

    /// Whether every sandbox has this path. A home folder or a workspace below `/usr` is covered up.
    pub(crate) fn is_system(&self, path: &Path) -> bool {
        let is_covered = |private: &Path| private.components().count() > 2 && path.starts_with(private);
        let is_mounted = cfg!(target_os = "linux") || !path.starts_with("/usr/local");
        SYSTEM.iter().any(|system| path.starts_with(system))
            && is_mounted
            && !is_covered(self.home)
            && !is_covered(self.workspace)
    }

    /// Adds what a program needs: each link on the way to it, its installation, and its own interpreter.
    fn add(&self, path: &Path, program: &mut Program, depth: usize) {
        let next = |link: &PathBuf| Some(tidy(&link.parent()?.canonicalize().ok()?.join(link.read_link().ok()?)));
        let steps = std::iter::successors(Some(path.to_owned()), next).take(MOST_LINKS).chain(path.canonicalize());
        for step in steps.filter(|step| !self.is_system(step)) {
            program.needs.extend(self.files_of(&step));
        }
        let mut start = Vec::new();
        _ = fs::File::open(path).and_then(|file| file.take(256).read_to_end(&mut start));
        let Some(words) = shebang(&start).filter(|_| depth < 2) else { return };
        if !words[0].ends_with("/env") {
            self.add(words[0].as_ref(), program, depth + 1);
        } else if let Some(interpreter) = self.find_at_depth(name_in(&words), depth + 1) {
            program.needs.extend(interpreter.needs);
            program.folders.extend(interpreter.folders);
        }
    }

    fn files_of(&self, file: &Path) -> Vec<PathBuf> {
        // These hold much else of the user's, whatever was installed into them.
        let is_personal = |folder: &Path| {
            self.home.starts_with(folder) || self.workspace.starts_with(folder) || folder == self.home.join(".local")
        };
        let outer = file.ancestors().skip(2).filter(|folder| !is_personal(folder));
        let mut files = Vec::new();
        for installation in outer.filter(|folder| is_installation(folder)) {
            files.extend(PARTS.iter().map(|part| installation.join(part)).filter(|part| part.exists()));
        }
        if !files.iter().any(|part| file.starts_with(part)) {
            let package = file.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
            files.push(package.unwrap_or(file).to_owned());
        }
        files
    }
}
