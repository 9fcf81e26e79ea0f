//! The files that a skill's hooks, servers and inline commands may run, directly or through one another.
//!
//! It goes by names, not by parsing, and so errs towards too many.

use std::collections::{BTreeMap, BTreeSet};

use registry_protocol::{Hash, SkillPath};

use crate::files::{is_script, to_text};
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

/// What the code that runs has mentioned, in lowercase.
#[derive(Default)]
struct Mentions {
    /// The last parts of paths, and other words.
    names: BTreeSet<String>,
    /// Those on a line that starts an interpreter.
    interpreted: BTreeSet<String>,
    /// The parts of those between dots, which may be modules.
    modules: BTreeSet<String>,
    /// As `.sh`, for `*.sh` or `$name.sh`.
    endings: BTreeSet<String>,
}

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '-' | '.')
}

/// The last word of a name, which is all that is seen of one with a space in it.
fn last_word(name: &str) -> &str {
    name.rsplit(|c| !is_in_name(c)).find(|word| !word.is_empty()).unwrap_or_default()
}

impl Mentions {
    fn read(&mut self, text: &str) {
        for line in text.to_lowercase().lines() {
            let mut words = Vec::new();
            for path in line.split(|c| !is_in_name(c) && !matches!(c, '/' | '\\' | '*' | '$')) {
                // In `hooks/run.sh` only the file counts. In `hooks/*` and `hooks/$name`, the folder does.
                let is_pattern = |part: &&str| part.contains(['*', '$']);
                let mut parts = path.split(['/', '\\']).filter(|part| !part.is_empty()).rev().peekable();
                if let Some((_, ending)) =
                    parts.peek().copied().filter(is_pattern).and_then(|last| last.rsplit_once('.'))
                {
                    self.endings.insert(ending.to_owned());
                }
                words.extend(parts.find(|part| !is_pattern(part)));
            }
            let starts_interpreter = words.iter().any(|word| INTERPRETERS.contains(word));
            for word in words {
                self.names.insert(word.to_owned());
                self.modules.extend(word.split('.').map(str::to_owned));
                if starts_interpreter {
                    self.interpreted.insert(word.to_owned());
                }
            }
        }
    }

    fn cover(&self, path: &SkillPath, file: &SkillFile) -> bool {
        let lower = path.as_str().to_lowercase();
        let (folders, name) = lower.rsplit_once('/').unwrap_or(("", &lower));
        if is_script(path.as_str(), &file.bytes, file.executable) {
            let (stem, ending) = name.rsplit_once('.').unwrap_or((name, ""));
            let is_entry_point = matches!(stem, "__init__" | "__main__" | "index");
            let names_folder =
                |folder| self.names.contains(folder) || (is_entry_point && self.modules.contains(folder));
            return self.names.contains(last_word(name))
                || self.modules.contains(stem)
                || self.endings.contains(ending)
                || folders.split('/').filter(|folder| !folder.is_empty()).any(names_folder)
                || (is_entry_point && folders.is_empty() && !self.interpreted.is_empty());
        }
        if matches!(path.extension().as_str(), "md" | "markdown" | "txt") {
            return self.interpreted.contains(last_word(name));
        }
        self.names.contains(last_word(name))
            || RUNNERS.iter().any(|(program, read)| *read == name && self.names.contains(*program))
    }
}

/// The hash of each file that is among `programs`, or that they or `commands` lead to.
pub(super) fn find<'a>(
    tree: &SkillTree,
    commands: impl Iterator<Item = &'a str>,
    programs: &[SkillPath],
) -> BTreeMap<SkillPath, Hash> {
    let (mut mentions, mut found) = (Mentions::default(), BTreeMap::new());
    for command in commands {
        mentions.read(command);
    }
    if mentions.names.is_empty() && mentions.endings.is_empty() && programs.is_empty() {
        return found;
    }
    let mut left: Vec<_> = tree.iter().collect();
    loop {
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
