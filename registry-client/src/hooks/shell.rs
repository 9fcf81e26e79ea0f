//! Reads a shell command for the paths that it names, and the scripts that it runs.
//!
//! This catches an agent that follows a skill's instructions. It can't catch one that sets out to hide a path.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Path, PathBuf};

use tree_sitter::{Node, Parser};

use super::locate::Finder;

/// Programs that show or search a file, and don't run it.
const READERS: &[&str] = &[
    "[",
    "bat",
    "cat",
    "cd",
    "diff",
    "du",
    "echo",
    "file",
    "find",
    "grep",
    "head",
    "less",
    "ls",
    "nl",
    "printf",
    "pushd",
    "pwd",
    "rg",
    "sed",
    "sha256sum",
    "sort",
    "stat",
    "tail",
    "test",
    "tree",
    "true",
    "wc",
];
/// Programs whose first argument is the script. A version may follow the name.
const INTERPRETERS: &[&str] = &["bash", "node", "python", "sh"];
/// Other programs that run code.
const RUNNERS: &[&str] = &[
    ".", "bun", "bunx", "cargo", "command", "dash", "deno", "env", "eval", "exec", "go", "just", "lua", "make", "nice",
    "nohup", "npm", "npx", "perl", "php", "pip", "pipx", "pnpm", "poetry", "pwsh", "pytest", "ruby", "source", "sudo",
    "time", "timeout", "ts-node", "tsx", "uv", "uvx", "xargs", "yarn", "zsh",
];
const MOST_MATCHES: usize = 2000;
const SCRIPT_ENDINGS: &[&str] = &["bash", "cjs", "js", "mjs", "pl", "ps1", "py", "rb", "sh", "ts", "zsh"];

struct Word {
    /// Without its quotes.
    text: String,
    place: Range<usize>,
}

pub(super) struct Shell {
    source: String,
    /// Each simple command, but for harmless ones and those of `registry`, which checks for itself.
    commands: Vec<Vec<Word>>,
    /// What its words may stand for, in the folder that it starts in and in each that it changes to.
    named: Vec<(String, PathBuf)>,
    is_understood: bool,
}

pub(super) fn quoted(path: &Path) -> String {
    shlex::try_quote(&path.to_string_lossy()).map(String::from).unwrap_or_default()
}

fn words_of(command: Node, source: &str) -> Vec<Word> {
    let mut cursor = command.walk();
    let parts =
        command.child_by_field_name("name").into_iter().chain(command.children_by_field_name("argument", &mut cursor));
    let word = |node: Node| {
        let raw = &source[node.byte_range()];
        Word {
            text: shlex::split(raw).map_or_else(|| raw.to_owned(), |parts| parts.join(" ")),
            place: node.byte_range(),
        }
    };
    parts.map(word).collect()
}

fn program_of(command: &[Word]) -> &str {
    let program = command.first().map_or("", |word| word.text.as_str());
    let name = ["/usr/bin/", "/bin/"].iter().find_map(|folder| program.strip_prefix(folder)).unwrap_or(program);
    if name.starts_with("python") || name.starts_with("pip") {
        name.trim_end_matches(|c: char| c == '.' || c.is_ascii_digit())
    } else {
        name
    }
}

fn is_script(path: &Path) -> bool {
    let has_ending =
        path.extension().is_some_and(|it| SCRIPT_ENDINGS.iter().any(|known| it.eq_ignore_ascii_case(known)));
    let mut start = [0; 2];
    path.is_file()
        && (has_ending
            || std::fs::File::open(path)
                .and_then(|mut file| std::io::Read::read_exact(&mut file, &mut start))
                .is_ok_and(|()| start == *b"#!"))
}

/// What a path with wildcards or braces stands for, if it may lead into a skills folder.
fn expand(pattern: &Path) -> Vec<PathBuf> {
    let mut found = Vec::from_iter(pattern.to_string_lossy().contains("skill").then(PathBuf::new));
    for part in pattern {
        let text = part.to_string_lossy();
        let Some(glob) = text.contains(['*', '?', '{', '[']).then(|| globset::Glob::new(&text).ok()).flatten() else {
            found.iter_mut().for_each(|path| path.push(part));
            continue;
        };
        let (glob, children) = (glob.compile_matcher(), found.iter().flat_map(std::fs::read_dir).flatten().flatten());
        found = children.filter(|it| glob.is_match(it.file_name())).map(|it| it.path()).take(MOST_MATCHES).collect();
    }
    found
}

impl Shell {
    /// `registry` is the words that start that program.
    pub(super) fn parse(source: &str, finder: &Finder, cwd: &Path, registry: &str) -> Self {
        let mut parser = Parser::new();
        let tree =
            parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok().and_then(|()| parser.parse(source, None));
        let own_program = shlex::split(registry).and_then(|mut words| words.pop());
        let (mut commands, mut rest) = (Vec::new(), source.to_owned());
        let mut waiting = Vec::from_iter(tree.as_ref().map(|tree| tree.root_node()));
        while let Some(node) = waiting.pop() {
            if node.kind() == "command" {
                let (words, text) = (words_of(node, source), &source[node.byte_range()]);
                let is_ours =
                    words.first().is_some_and(|it| it.text == "registry" || Some(&it.text) == own_program.as_ref());
                // These show no file and run none, and may be how a bad skill is got rid of.
                let is_harmless = matches!(program_of(&words), "rm" | "rmdir")
                    || (program_of(&words) == "git" && words.get(1).is_some_and(|it| it.text == "commit"));
                if (is_ours || is_harmless) && !["`", "$(", "<(", ">("].iter().any(|inner| text.contains(inner)) {
                    rest.replace_range(node.byte_range(), &" ".repeat(text.len()));
                    continue;
                }
                commands.push(words);
            }
            waiting.extend(node.children(&mut node.walk()).collect::<Vec<_>>().into_iter().rev());
        }

        let mut folders = vec![cwd.to_owned()];
        for command in commands.iter().filter(|command| matches!(program_of(command), "cd" | "pushd")).take(8) {
            let last = folders.last().cloned().unwrap_or_default();
            folders.extend(command.last().map(|target| finder.absolute(&target.text, &last)));
        }
        // Otherwise nothing could leave the folder of a skill that is refused.
        if commands.first().is_some_and(|first| program_of(first) == "cd" && first.len() == 2) {
            folders.remove(0);
        }
        // A path can also be inside a word, as in an assignment or in the argument of `sh -c`.
        let pieces =
            rest.split(|c: char| c.is_whitespace() || "\"'`;|&<>()=:,".contains(c)).filter(|it| it.contains('/'));
        let texts: BTreeSet<_> = commands.iter().flatten().map(|word| word.text.as_str()).chain(pieces).collect();
        let mut named = Vec::from_iter(folders.iter().map(|folder| (String::new(), folder.clone())));
        for text in texts.into_iter().filter(|text| (1..4096).contains(&text.len())) {
            // With a wildcard or a variable in it, the folder before that is what is known.
            let known = match text.rfind(['*', '?', '$', '{']) {
                Some(at) if text[..at].contains('/') => &text[..text[..at].rfind('/').unwrap_or(at)],
                _ => text,
            };
            let paths: BTreeSet<_> = folders.iter().map(|folder| finder.absolute(known, folder)).collect();
            let matched = folders.iter().filter(|_| known != text).flat_map(|it| expand(&finder.absolute(text, it)));
            named.extend(matched.map(|path| (text.to_owned(), path)));
            named.extend(paths.into_iter().map(|path| (text.to_owned(), path)));
        }
        if commands.is_empty() && rest.trim().is_empty() {
            named.clear();
        }
        let is_understood = tree.is_some_and(|tree| !tree.root_node().has_error());
        Self { source: source.to_owned(), commands, named, is_understood }
    }

    pub(super) fn paths(&self) -> Vec<PathBuf> {
        self.named.iter().map(|(_, path)| path.clone()).collect()
    }

    /// The real paths in a skill that it names, each with its word.
    fn named_in<'a>(&'a self, skill: &'a Path) -> impl Iterator<Item = (&'a str, PathBuf)> {
        let real = self.named.iter().filter_map(|(text, path)| Some((text.as_str(), path.canonicalize().ok()?)));
        real.filter(move |(_, path)| path.starts_with(skill))
    }

    pub(super) fn runs_code_of(&self, skill: &Path) -> bool {
        let code: Vec<_> = self.named_in(skill).filter(|(_, path)| path.is_dir() || is_script(path)).collect();
        let may_run_it = |command: &Vec<Word>| {
            let program = program_of(command);
            let names_a_script =
                || command.iter().any(|word| code.iter().any(|(text, path)| *text == word.text && path.is_file()));
            let starts_others =
                || command.iter().any(|word| matches!(word.text.as_str(), "-exec" | "-execdir" | "--pre"));
            if READERS.contains(&program) {
                return starts_others();
            }
            INTERPRETERS.contains(&program)
                || RUNNERS.contains(&program)
                || program.contains(['/', '$'])
                || names_a_script()
        };
        !code.is_empty() && (!self.is_understood || self.commands.iter().any(may_run_it))
    }

    /// The same command, with `registry run` in place of each plain start of one of the skill's scripts.
    pub(super) fn through_run(&self, skill: &Path, registry: &str) -> Option<String> {
        let mut changes = Vec::new();
        for command in &self.commands {
            let position = match (program_of(command), command.get(1)) {
                ("uv", Some(word)) if word.text == "run" => 2,
                // Output from the sandbox is not held back anyway.
                ("python", Some(word)) if word.text == "-u" => 2,
                (program, _) => usize::from(INTERPRETERS.contains(&program)),
            };
            let Some(word) = command.get(position) else { continue };
            let is_plain = !word.text.contains(['*', '?', '{']);
            if let Some((_, script)) =
                self.named_in(skill).find(|(text, path)| is_plain && *text == word.text && is_script(path))
            {
                let run = format!("{registry} run {} {} --", quoted(skill), quoted(script.strip_prefix(skill).ok()?));
                changes.push((command[0].place.start..word.place.end, run));
            }
        }
        changes.sort_by_key(|(place, _)| std::cmp::Reverse(place.start));
        let mut rewritten = self.source.clone();
        for (place, run) in &changes {
            rewritten.replace_range(place.clone(), run);
        }
        (!changes.is_empty()).then_some(rewritten)
    }
}
