//! What the rest of a skill means for one of its files.

use std::cell::{Cell, OnceCell};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::Language;
use super::lower::{Lowered, lower};
use crate::signals::compile;
use crate::targets::secrets::is_secret;

/// How much source is parsed for one skill. Text matching reads the rest.
const MOST_BYTES: usize = 4 << 20;
/// A longer script or block is not parsed.
const LONGEST: usize = 512 << 10;
/// Once this much of a skill has failed to parse, the parser is watched on short source too.
const MOST_FAILED: usize = 16 << 10;

/// Code that may run a text that it is handed: a shell, an `eval`, or a program that is not named in place.
static RUNS_TEXT: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r#"(?i)(^|[^.\w])(eval|exec) ?[("$]|\b(system|popen|execsync|execa?|spawn\w*|getoutput|new function|__import__|import_module) ?\( ?[^)"'\[]|\b(run|call|check_\w+)\( ?[a-z_]|shell ?[=:] ?true|\b(ba|z)?sh["', ]+-c\b|\| ?(ba|z)?sh\b|\b(iex|invoke-expression)\b"#,
    )
});

fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_').filter(|word| !word.is_empty())
}

/// The name that a file is imported by, or the last word of it.
fn module_name(path: &str) -> &[u8] {
    let mut names = path.rsplit('/').map(|name| name.split('.').next().unwrap_or_default());
    let name = names.find(|name| !matches!(*name, "__init__" | "index")).unwrap_or_default();
    words(name.as_bytes()).last().unwrap_or_default()
}

/// A skill's scripts, and the secrets that it declares.
pub(crate) struct Project<'a> {
    scripts: Vec<(&'a str, &'a [u8])>,
    declared: &'a BTreeSet<String>,
    bytes_left: Cell<usize>,
    failed_bytes: Cell<usize>,
    /// Each word, with the script that has it. None if several do.
    words: OnceCell<HashMap<Vec<u8>, Option<usize>>>,
    modules: OnceCell<HashSet<Vec<u8>>>,
    /// Up to two of the scripts that may run text.
    runners: OnceCell<Vec<String>>,
}

impl<'a> Project<'a> {
    pub(crate) fn new(scripts: Vec<(&'a str, &'a [u8])>, declared: &'a BTreeSet<String>) -> Self {
        let (failed_bytes, words, modules, runners) = Default::default();
        Self { scripts, declared, bytes_left: Cell::new(MOST_BYTES), failed_bytes, words, modules, runners }
    }

    /// As `lower::lower`, while the skill has bytes left for it.
    pub(super) fn lower(
        &self,
        language: Language,
        source: &str,
        first_line: u32,
        watched: &[Range<usize>],
        first_string: usize,
    ) -> Option<Lowered> {
        if source.len() > LONGEST {
            return None;
        }
        // Starting the parser costs about as much as a short line does.
        self.bytes_left.set(self.bytes_left.get().checked_sub(source.len() + 64)?);
        let lowered = lower(language, source, first_line, watched, first_string, self.failed_bytes.get() < MOST_FAILED);
        self.failed_bytes.set(self.failed_bytes.get() + if lowered.is_none() { source.len() } else { 0 });
        lowered
    }

    fn is_named_outside(&self, word: &[u8], path: &str) -> bool {
        let index = self.words.get_or_init(|| {
            let mut index = HashMap::new();
            for (number, (_, bytes)) in self.scripts.iter().enumerate() {
                for word in words(bytes).collect::<HashSet<_>>() {
                    index.entry(word.to_vec()).and_modify(|only| *only = None).or_insert(Some(number));
                }
            }
            index
        });
        index.get(word).is_some_and(|only| only.is_none_or(|number| self.scripts[number].0 != path))
    }
}

/// One file in its skill.
pub(crate) struct Surroundings<'a> {
    pub(crate) project: &'a Project<'a>,
    pub(crate) path: &'a str,
    /// The file's text, in lowercase.
    pub(crate) source: &'a str,
    /// Whether other files can import it, as they can't a block in a document.
    pub(crate) is_script: bool,
}

impl Surroundings<'_> {
    pub(super) fn is_secret(&self, name: &str, only_if_declared: bool) -> bool {
        self.project.declared.contains(name) || !only_if_declared && is_secret(name)
    }

    /// Whether another script names both this file and `name`.
    pub(super) fn is_imported(&self, name: &str) -> bool {
        let is_named = |word| self.project.is_named_outside(word, self.path);
        self.is_script
            && self.project.scripts.len() > 1
            && is_named(module_name(self.path))
            && (name == "exports" || is_named(name.as_bytes()))
    }

    pub(super) fn others_run_text(&self) -> bool {
        let runners = self.project.runners.get_or_init(|| {
            let runners = self.project.scripts.iter().filter(|(_, bytes)| RUNS_TEXT.is_match(bytes));
            runners.map(|(path, _)| (*path).to_owned()).take(2).collect()
        });
        runners.iter().any(|path| path != self.path)
    }

    /// Whether this is a file of data that a script reads, and no script can run what it reads.
    pub(crate) fn is_only_data(&self) -> bool {
        let (name, ending) = self.path.rsplit('/').next().and_then(|name| name.rsplit_once('.')).unwrap_or_default();
        let is_read =
            |(_, script): &(&str, &[u8])| memchr::memmem::find(script, format!("{name}.{ending}").as_bytes()).is_some();
        matches!(ending, "json" | "jsonl" | "yaml" | "yml" | "csv" | "toml")
            && !name.starts_with("package")
            && self.project.scripts.iter().any(is_read)
            && !self.others_run_text()
    }

    /// Whether a call goes to another of the skill's scripts, and none of those can run what it is given.
    pub(super) fn only_looks(&self, callee: &str) -> bool {
        let modules = self
            .project
            .modules
            .get_or_init(|| self.project.scripts.iter().map(|(path, _)| module_name(path).to_vec()).collect());
        let from = callee.rsplit_once('.').map_or("", |(from, _)| from);
        words(from.as_bytes()).any(|word| modules.contains(word)) && !self.others_run_text()
    }

    /// Whether a reader of the file would not find this host in it.
    pub(super) fn hides(&self, host: &str, was_decoded: bool) -> bool {
        let owner =
            crate::suffixes::domain(host).and_then(|domain| domain.split('.').next()).filter(|_| !host.contains('*'));
        owner.is_some_and(|owner| !self.source.contains(if was_decoded { host } else { owner }))
    }
}
