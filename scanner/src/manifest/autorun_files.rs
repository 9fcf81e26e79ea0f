//! The files that a skill's hooks, servers and inline commands may run, directly or through one another.
//!
//! It goes by names, not by parsing, and so errs towards too many.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use registry_protocol::{Hash, SkillPath};

use crate::decode::{parse_json, to_text};
use crate::tree::is_script;
use crate::{SkillFile, SkillTree};

/// On a line with one of these, even a document may be code.
const INTERPRETERS: &[&str] =
    &[".", "bash", "dash", "eval", "exec", "node", "perl", "python", "python3", "ruby", "sh", "source", "zsh"];
/// Programs that find their instructions in a file of a fixed name.
const RUNNERS: &[(&str, &str)] = &[
    ("bun", "package.json"),
    ("just", "justfile"),
    ("make", "makefile"),
    ("npm", "package.json"),
    ("pnpm", "package.json"),
    ("yarn", "package.json"),
];

/// How an agent's commands name the skill's own folder.
const OWN_FOLDER: [&str; 4] =
    ["${claude_plugin_root}", "$claude_plugin_root", "${claude_skill_dir}", "$claude_skill_dir"];

/// What the code that runs has mentioned, in lowercase.
#[derive(Default)]
struct Mentions {
    /// The words that could stand for one of the skill's files. No others are kept, however many a script has.
    vocabulary: HashSet<String>,
    /// The last parts of paths, and other words.
    names: BTreeSet<String>,
    /// Those on a line that starts an interpreter.
    interpreted: BTreeSet<String>,
    /// The parts of those between dots, which may be modules.
    modules: BTreeSet<String>,
    /// As `.sh`, for `*.sh` or `$name.sh`.
    endings: BTreeSet<String>,
    /// The folders that a pattern reaches into, as `hooks` for `hooks/on-*`. The skill's own is the empty name.
    listed_folders: BTreeSet<String>,
    starts_interpreter: bool,
    /// As in `sh $file`, which may run any file that is named anywhere.
    interprets_variable: bool,
}

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '-' | '.')
}

/// The last word of a name, which is all that is seen of one with a space in it.
fn last_word(name: &str) -> &str {
    name.rsplit(|c| !is_in_name(c)).find(|word| !word.is_empty()).unwrap_or_default()
}

fn is_pattern(part: &str) -> bool {
    part.contains(['*', '$'])
}

impl Mentions {
    fn new(tree: &SkillTree) -> Self {
        let programs = RUNNERS.iter().map(|(program, _)| *program).chain(["node"]);
        let mut vocabulary: HashSet<_> = programs.map(str::to_owned).collect();
        for (path, _) in tree.iter() {
            for part in path.as_str().to_lowercase().split('/') {
                let (stem, ending) = part.rsplit_once('.').unwrap_or((part, ""));
                vocabulary.extend([part, last_word(part), stem, ending].map(str::to_owned));
            }
        }
        Self { vocabulary, ..Self::default() }
    }

    fn read(&mut self, text: &str) {
        let text = OWN_FOLDER.iter().fold(text.to_lowercase(), |text, name| text.replace(name, ""));
        for line in text.lines() {
            self.read_line(line);
        }
    }

    fn read_line(&mut self, line: &str) {
        let paths = line.split(|c| !is_in_name(c) && !matches!(c, '/' | '\\' | '*' | '$'));
        let paths: Vec<_> = paths.filter(|path| !path.is_empty()).collect();
        let is_loop = paths.contains(&"for") && paths.contains(&"in");
        let starts_interpreter =
            paths.iter().any(|path| INTERPRETERS.contains(&path.rsplit(['/', '\\']).next().unwrap_or_default()));
        self.starts_interpreter |= starts_interpreter;
        for pair in paths.windows(2) {
            self.interprets_variable |=
                INTERPRETERS.contains(&pair[0]) && pair[1].starts_with('$') && !pair[1].contains('/');
        }
        let keep = |set: &mut BTreeSet<String>, word: &str| {
            if self.vocabulary.contains(word) {
                set.insert(word.to_owned());
            }
        };
        for path in paths {
            // In `hooks/run.sh` only the file counts. In `hooks/*` and `hooks/$name`, the folder does.
            let parts = path.split(['/', '\\']).filter(|part| !part.is_empty()).rev();
            let last = parts.clone().next().unwrap_or_default();
            let word = parts.clone().find(|part| !is_pattern(part));
            if is_pattern(last) {
                match (last.rsplit_once('.'), word) {
                    (Some((_, ending)), _) => keep(&mut self.endings, ending),
                    (None, None | Some("." | "..")) if is_loop && last.contains('*') => {
                        _ = self.listed_folders.insert(String::new())
                    }
                    _ => {}
                }
                if let Some(folder) = word {
                    keep(&mut self.listed_folders, folder);
                }
            }
            let Some(word) = word else { continue };
            keep(&mut self.names, word);
            for module in word.split('.') {
                keep(&mut self.modules, module);
            }
            if starts_interpreter {
                keep(&mut self.interpreted, word);
            }
        }
    }

    fn cover(&self, path: &SkillPath, file: &SkillFile) -> bool {
        let lower = path.as_str().to_lowercase();
        let (folders, name) = lower.rsplit_once('/').unwrap_or(("", &lower));
        let is_document = matches!(path.extension().as_str(), "md" | "markdown" | "txt");
        if !is_document && self.listed_folders.contains(folders.rsplit('/').next().unwrap_or_default()) {
            return true;
        }
        if is_script(path.as_str(), &file.bytes, file.executable) {
            let (stem, ending) = name.rsplit_once('.').unwrap_or((name, ""));
            let is_entry_point = matches!(stem, "__init__" | "__main__" | "index");
            let names_folder =
                |folder| self.names.contains(folder) || (is_entry_point && self.modules.contains(folder));
            return self.names.contains(last_word(name))
                || self.modules.contains(stem)
                || self.endings.contains(ending)
                || folders.split('/').filter(|folder| !folder.is_empty()).any(names_folder)
                || (is_entry_point && folders.is_empty() && self.starts_interpreter);
        }
        if is_document {
            return if self.interprets_variable { &self.names } else { &self.interpreted }.contains(last_word(name));
        }
        self.names.contains(last_word(name))
            || RUNNERS.iter().any(|(program, read)| *read == name && self.names.contains(*program))
    }
}

/// A package's `main`, or all of its text if that can't be picked out.
fn entry_point(package: &SkillFile) -> String {
    match parse_json(&package.bytes) {
        Ok(fields) => fields["main"].as_str().unwrap_or_default().to_owned(),
        Err(_) => to_text(&package.bytes).to_string(),
    }
}

/// The hash of each file that is among `programs`, or that they or `commands` lead to.
pub(super) fn find<'a>(
    tree: &SkillTree,
    commands: impl Iterator<Item = &'a str>,
    programs: &[SkillPath],
) -> BTreeMap<SkillPath, Hash> {
    let (mut commands, mut found) = (commands.peekable(), BTreeMap::new());
    if commands.peek().is_none() && programs.is_empty() {
        return found;
    }
    let (mut mentions, programs) = (Mentions::new(tree), BTreeSet::from_iter(programs));
    for command in commands {
        mentions.read(command);
    }
    // `node FOLDER` runs the file that the folder's package.json names.
    let packages = tree.iter().filter(|(path, _)| path.file_name().eq_ignore_ascii_case("package.json"));
    let mut entry_points: Vec<_> = packages.map(|(_, file)| entry_point(file)).collect();
    let mut left: Vec<_> = tree.iter().collect();
    loop {
        if mentions.names.contains("node") {
            for text in entry_points.drain(..) {
                mentions.read(&text);
            }
        }
        let reached: Vec<_> =
            left.extract_if(.., |(path, file)| programs.contains(path) || mentions.cover(path, file)).collect();
        if reached.is_empty() {
            return found;
        }
        for (path, file) in reached {
            found.insert(path.clone(), Hash::of(&file.bytes));
            mentions.read(&to_text(&file.bytes));
        }
    }
}
