//! Finds the folders that an agent's event is about.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use registry_scanner::Declared;

use super::Hooked;
use crate::agents::{Agent, SHARED};
use crate::check::names::{manifest_of, read_manifest};
use crate::state::origin::ORIGIN_FILE;

/// Below one folder that an agent searches. A repository could link one to the whole disk.
const MOST_FOLDERS: usize = 20_000;
const DEEPEST: usize = 10;

pub(super) struct Finder {
    agent: Hooked,
    home: PathBuf,
    /// Where the agent loads skills from.
    roots: Vec<PathBuf>,
    /// Its plugin caches, and the folders that an administrator fills.
    agents_own: Vec<PathBuf>,
    /// For an agent that loads its skills only once, the folders that had the name that is asked for.
    pub(super) loaded: Option<Vec<PathBuf>>,
    /// All of those with their links followed, and the skills that are linked into them.
    real: OnceCell<Vec<PathBuf>>,
}

fn project_folders(agent: Hooked) -> &'static [&'static str] {
    match agent {
        Hooked::Claude => &[".claude/skills"],
        Hooked::Codex => &[SHARED, ".codex/skills"],
        Hooked::Gemini => &[SHARED, ".gemini/skills"],
        Hooked::Opencode => &[SHARED, ".claude/skills", ".opencode/skills", ".opencode/skill"],
    }
}

fn user_folders(agent: Hooked, home: &Path) -> Vec<PathBuf> {
    let own = agent.settings_folder(home);
    let mut folders = vec![own.join("skills")];
    match agent {
        Hooked::Claude => {}
        Hooked::Codex => folders.push(home.join(SHARED)),
        Hooked::Gemini => folders.push(own.with_file_name(SHARED)),
        Hooked::Opencode => {
            let moved = std::env::var_os("OPENCODE_CONFIG_DIR").map(PathBuf::from);
            folders.extend(moved.iter().flat_map(|folder| [folder.join("skills"), folder.join("skill")]));
            folders.extend(project_folders(agent).iter().map(|folder| home.join(folder)).chain([own.join("skill")]));
        }
    }
    folders
}

/// Adds the folders at or below `folder`, to this depth, that may hold a `SKILL.md`.
fn search(folder: &Path, depth: usize, found: &mut Vec<PathBuf>, room: &mut usize) {
    for child in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        let (name, kind) = (child.file_name(), child.file_type().ok());
        if name.eq_ignore_ascii_case("SKILL.md") {
            found.push(folder.to_owned());
        } else if *room > 0
            && kind.is_some_and(|kind| !kind.is_file())
            && !matches!(name.to_str(), Some(".git" | "node_modules" | ".clawhub"))
        {
            *room -= 1;
            if depth > 1 { search(&child.path(), depth - 1, found, room) } else { found.push(child.path()) }
        }
    }
}

fn has_name(folder: &Path, name: &str) -> bool {
    if folder.file_name().is_some_and(|own| own.eq_ignore_ascii_case(name)) {
        return manifest_of(folder).is_some();
    }
    // Parsing every skill's frontmatter would take too long, so only one that may have the name is parsed.
    let may_have_it = |line: &[u8]| {
        let line = String::from_utf8_lossy(line);
        let is_plain =
            |value: &str| !value.is_empty() && value.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'-');
        match line.strip_prefix("name: ").map(str::trim) {
            Some(value) if is_plain(value) => Some(value.eq_ignore_ascii_case(name)),
            _ => None,
        }
    };
    read_manifest(folder).is_some_and(|manifest| {
        manifest.split(|byte| *byte == b'\n').nth(1).and_then(may_have_it).unwrap_or(true)
            && Declared::name_in(&manifest).is_some_and(|stated| stated.eq_ignore_ascii_case(name))
    })
}

impl Finder {
    pub(super) fn new<'a>(agent: Hooked, folders: impl Iterator<Item = &'a Path>, home: &Path) -> Self {
        let and_above = |cwd: &'a Path| {
            let above = match agent {
                Hooked::Gemini => 0,
                _ => cwd.ancestors().position(|above| above.join(".git").exists()).unwrap_or(usize::MAX - 1),
            };
            cwd.ancestors().take(above + 1)
        };
        let in_projects =
            folders.flat_map(and_above).flat_map(|it| project_folders(agent).iter().map(|name| it.join(name)));
        let roots = BTreeSet::from_iter(in_projects.chain(user_folders(agent, home))).into_iter().collect();
        Self {
            agent,
            home: home.to_owned(),
            roots,
            agents_own: Agent::own_folders(home),
            loaded: None,
            real: OnceCell::new(),
        }
    }

    fn below(folders: &[PathBuf], depth: usize) -> Vec<PathBuf> {
        let (mut found, mut room) = (Vec::new(), MOST_FOLDERS);
        for folder in folders {
            // Each root has room of its own, so that one can't hide the next.
            room = room.max(MOST_FOLDERS / folders.len());
            search(folder, depth, &mut found, &mut room);
        }
        found
    }

    /// The folders that the agent may have loaded from its own roots.
    pub(super) fn loadable(&self) -> Vec<PathBuf> {
        Self::below(&self.roots, if matches!(self.agent, Hooked::Claude | Hooked::Gemini) { 1 } else { DEEPEST })
    }

    /// Every skill that the agent could mean by a name. A plugin's skill is named `PLUGIN:NAME`.
    pub(super) fn named(&self, full_name: &str) -> Vec<PathBuf> {
        let name = full_name.rsplit(':').next().unwrap_or_default();
        let among = |mut folders: Vec<PathBuf>| {
            folders.retain(|folder| has_name(folder, name));
            folders
        };
        let is_shallow = name == full_name && matches!(self.agent, Hooked::Claude | Hooked::Gemini);
        let mut found = match &self.loaded {
            Some(loaded) if name == full_name => among(loaded.clone()),
            _ if is_shallow => among(self.loadable()),
            // Reading every folder of every skill takes a while.
            _ => std::thread::scope(|scope| {
                let (tops, cores) =
                    (Self::below(&self.roots, 1), std::thread::available_parallelism().map_or(1, usize::from));
                let shares = tops.chunks(tops.len().div_ceil(cores.min(4)).max(1)).map(<[_]>::to_vec);
                let threads: Vec<_> =
                    shares.map(|share| scope.spawn(move || among(Self::below(&share, DEEPEST - 1)))).collect();
                threads.into_iter().flat_map(|thread| thread.join().expect("searching does not panic")).collect()
            }),
        };
        if name != full_name || found.is_empty() || self.agent == Hooked::Gemini {
            let is_its_own = |folder: &&PathBuf| match self.agent {
                Hooked::Gemini => folder.ends_with("extensions"),
                _ => !folder.ends_with("extensions"),
            };
            found.extend(among(Self::below(
                &Vec::from_iter(self.agents_own.iter().filter(is_its_own).cloned()),
                DEEPEST,
            )));
        }
        found.iter().filter_map(|folder| self.around(folder).or_else(|| folder.canonicalize().ok())).collect()
    }

    /// A path as a shell would take it in `cwd`.
    pub(super) fn absolute(&self, text: &str, cwd: &Path) -> PathBuf {
        let from_home = ["~/", "$HOME/", "${HOME}/"].iter().find_map(|start| text.strip_prefix(start));
        from_home.map_or_else(|| cwd.join(text.trim_start_matches("file://")), |rest| self.home.join(rest))
    }

    /// The names and the paths in a prompt. Only Codex takes `$NAME` for a skill.
    pub(super) fn in_prompt(&self, prompt: &str, cwd: &Path) -> (Vec<String>, Vec<PathBuf>) {
        let (mut names, mut paths) = (BTreeSet::new(), BTreeSet::new());
        let is_in_name = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | ':');
        if self.agent == Hooked::Codex {
            for rest in prompt.split('$').skip(1) {
                let (name, rest) = rest.split_at(rest.find(|c| !is_in_name(c)).unwrap_or(rest.len()));
                names.insert(name.trim_end_matches(':').to_owned());
                paths.extend(rest.strip_prefix("](").and_then(|rest| rest.split(')').next()));
            }
        }
        for rest in prompt.split('@').skip(1) {
            let quoted = rest.strip_prefix('"').and_then(|rest| rest.split('"').next());
            let plain = rest
                .split([' ', '\n', '\t', '\r', '#'])
                .next()
                .map(|it| it.trim_end_matches(|c: char| !c.is_alphanumeric()));
            // Agents differ in where they take a file's name to end, but not in its folder.
            let folder = plain.and_then(|path| Some(path.rsplit_once('/')?.0));
            paths.extend(quoted.into_iter().chain(plain).chain(folder));
        }
        names.remove("");
        paths.remove("");
        (
            Vec::from_iter(names),
            paths.into_iter().map(|path| self.absolute(path.trim_start_matches("skill://"), cwd)).collect(),
        )
    }

    fn real_roots(&self) -> &[PathBuf] {
        self.real.get_or_init(|| {
            let children = self.roots.iter().flat_map(|root| std::fs::read_dir(root).into_iter().flatten().flatten());
            let links =
                children.filter(|child| child.file_type().is_ok_and(|it| it.is_symlink())).map(|child| child.path());
            self.roots
                .iter()
                .chain(&self.agents_own)
                .cloned()
                .chain(links)
                .filter_map(|it| it.canonicalize().ok())
                .collect()
        })
    }

    /// The real folder of the skill that a path is in. That is the outermost one that was installed, or else the nearest
    /// one that the agent loads. An author's working copy, somewhere else, is no such skill.
    pub(super) fn around(&self, path: &Path) -> Option<PathBuf> {
        let real = path.canonicalize().ok()?;
        let mut skills =
            real.ancestors().filter(|folder| folder.join("SKILL.md").exists() || folder.join(ORIGIN_FILE).exists());
        let nearest = skills.next()?;
        let installed = [nearest].into_iter().chain(skills).filter(|folder| folder.join(ORIGIN_FILE).exists()).last();
        let is_a_root = |folder: &Path| project_folders(self.agent).iter().any(|name| folder.ends_with(name));
        let is_loaded =
            || nearest.ancestors().any(is_a_root) || self.real_roots().iter().any(|root| nearest.starts_with(root));
        installed.or_else(|| is_loaded().then_some(nearest)).map(Path::to_owned)
    }
}
