//! The packages that a skill declares: in its manifest, in `requirements.txt`, in `package.json` and in its scripts.

use std::io::Read;
use std::path::Path;

use registry_scanner::{Declared, ScriptMetadata};
use serde_json::Value;

use crate::grant::{Ecosystem, Package};

const MOST_FILES: usize = 2000;
/// These hold other projects, or files for the agent to read and copy.
const NOT_ITS_OWN: &str =
    "node_modules example examples samples template templates assets reference references docs test tests fixtures";
/// Lists are short, and inline metadata is at the top of a script.
const READ_BYTES: u64 = 64 << 10;

/// A package from an index, with the versions that will do.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Requirement {
    pub(crate) package: Package,
    /// As its installer writes it, such as `>=2,<3` or `^2`. Empty for any.
    pub(crate) range: String,
    /// Where it applies, such as `python_version < "3.11"`. Empty for everywhere.
    pub(crate) marker: String,
    /// The programs that an install step wants it for.
    pub(crate) programs: Vec<String>,
}

impl Requirement {
    /// None for a path, a URL, an alias or an option, which would install something else than the name says.
    pub(crate) fn parse(ecosystem: Ecosystem, text: &str) -> Option<Self> {
        let only = |text: &str, others: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c));
        let (text, marker) = text.split_once(';').unwrap_or((text, ""));
        let text = text.split(" --hash").next()?.trim_end_matches('\\').trim();
        let (name, range) = match ecosystem {
            Ecosystem::Pip => text.split_at(text.find(['<', '>', '=', '!', '~', '(']).unwrap_or(text.len())),
            Ecosystem::Npm => text.rsplit_once('@').filter(|(name, _)| !name.is_empty()).unwrap_or((text, "")),
        };
        let marker = marker.split(" --hash").next()?.trim_end_matches('\\').trim();
        let is_file =
            range.starts_with('.') || [".tgz", ".gz", ".tar"].iter().any(|end| range.to_lowercase().ends_with(end));
        if is_file || !only(range, " .,*+-^~<>=!|()") || !only(marker, " ._-'\"<>=!~()") || marker.contains(" -") {
            return None;
        }
        let range =
            if ecosystem == Ecosystem::Pip { range.replace([' ', '(', ')'], "") } else { range.trim().to_owned() };
        Some(Self {
            package: Package::new(ecosystem, name.trim())?,
            range,
            marker: marker.to_owned(),
            programs: Vec::new(),
        })
    }

    /// Whether every script can be expected to need it.
    pub(crate) fn is_unconditional(&self) -> bool {
        self.marker.is_empty() && self.programs.is_empty()
    }
}

/// What a skill's folder says about running it.
#[derive(Debug, Clone, Default)]
pub(crate) struct Contents {
    pub(crate) has_scripts: bool,
    /// Each with the script that lists it, if it is only that script's.
    pub(crate) requirements: Vec<(Requirement, Option<String>)>,
}

fn from_steps(declared: &Declared) -> impl Iterator<Item = Requirement> {
    declared.install_steps.iter().filter_map(|step| {
        let ecosystem = match step.get("kind")?.as_str()? {
            "pip" | "uv" => Ecosystem::Pip,
            "node" | "npm" => Ecosystem::Npm,
            _ => return None,
        };
        let programs = step.get("bins").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
        let requirement = Requirement::parse(ecosystem, step.get("package")?.as_str()?)?;
        Some(Requirement { programs: programs.map(str::to_owned).collect(), ..requirement })
    })
}

fn from_package_file(text: &str) -> Vec<Requirement> {
    let package: Value = serde_json::from_str(text).unwrap_or_default();
    let listed = package["dependencies"].as_object().into_iter().flatten();
    listed
        .filter_map(|(name, range)| Requirement::parse(Ecosystem::Npm, &format!("{name}@{}", range.as_str()?)))
        .collect()
}

fn start_of(path: &Path) -> String {
    let mut bytes = Vec::new();
    _ = std::fs::File::open(path).and_then(|file| file.take(READ_BYTES).read_to_end(&mut bytes));
    // PowerShell saves `pip freeze > requirements.txt` so, and pip reads it.
    if let Some(wide) = bytes.strip_prefix(b"\xff\xfe") {
        return String::from_utf16_lossy(&Vec::from_iter(
            wide.as_chunks().0.iter().map(|pair| u16::from_le_bytes(*pair)),
        ));
    }
    String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned()
}

impl Contents {
    pub(crate) fn read(folder: &Path, declared: &Declared) -> Self {
        let mut contents = Self::default();
        contents.requirements.extend(from_steps(declared).map(|requirement| (requirement, None)));
        let is_own = |entry: &walkdir::DirEntry| {
            !NOT_ITS_OWN.split(' ').any(|name| entry.file_name() == name)
                && !entry.file_name().as_encoded_bytes().starts_with(b".")
        };
        let entries = walkdir::WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter().filter_entry(is_own);
        for file in entries.flatten().take(MOST_FILES).filter(|entry| entry.file_type().is_file()) {
            contents.add(folder, file.path());
        }
        contents
    }

    fn add(&mut self, folder: &Path, file: &Path) {
        let (name, ending) =
            (file.file_name().unwrap_or_default().to_ascii_lowercase(), file.extension().unwrap_or_default());
        let python = |line: &str| Requirement::parse(Ecosystem::Pip, line.split('#').next()?);
        if name == "requirements.txt" {
            self.requirements.extend(start_of(file).split(['\n', '\r']).filter_map(python).map(|it| (it, None)));
        } else if name == "package.json" {
            self.requirements.extend(from_package_file(&start_of(file)).into_iter().map(|it| (it, None)));
        } else if ending.eq_ignore_ascii_case("py") || ending.is_empty() {
            let text = start_of(file);
            self.has_scripts |= !ending.is_empty() || text.starts_with("#!");
            let script = file.strip_prefix(folder).unwrap_or(file).display().to_string();
            let listed = ScriptMetadata::of(&text).unwrap_or_default().dependencies;
            self.requirements
                .extend(listed.iter().filter_map(|line| python(line)).map(|it| (it, Some(script.clone()))));
        } else {
            self.has_scripts |=
                ["sh", "bash", "js", "mjs", "cjs", "ts", "rb", "pl"].iter().any(|it| ending.eq_ignore_ascii_case(it));
        }
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Requirement> {
        self.requirements.iter().map(|(requirement, _)| requirement)
    }

    /// Two scripts may want versions that can't be had together, so each goes by its own.
    pub(crate) fn of_script(&self, script: &str) -> impl Iterator<Item = &Requirement> {
        let own = self.requirements.iter().filter(move |(_, only)| only.as_ref().is_none_or(|only| only == script));
        own.map(|(requirement, _)| requirement)
    }
}

#[cfg(test)]
mod tests {
    use super::Ecosystem::{Npm, Pip};
    use super::*;

    #[test]
    fn a_requirement_is_a_name_in_the_index_and_its_versions() {
        let read = |ecosystem, text| {
            Requirement::parse(ecosystem, text).map(|it| format!("{} {} {}", it.package, it.range, it.marker))
        };
        assert_eq!(
            read(Pip, "PyYAML [a, B] >= 6, <7 ; os_name == 'nt'").unwrap(),
            "pip:pyyaml[a,b] >=6,<7 os_name == 'nt'"
        );
        assert_eq!(read(Pip, "rich==13.0 \\").unwrap(), "pip:rich ==13.0 ");
        assert_eq!(read(Npm, "@scope/name@^2 || ^3").unwrap(), "npm:@scope/name ^2 || ^3 ");
        for text in
            ["-r other.txt", "--index-url=https://example.com", "a @ https://example.com/a", "./a", "a==1\n-e .", ""]
        {
            assert_eq!(read(Pip, text), None, "{text}");
        }
        for text in ["a@npm:b", "a@user/repo", "a@file:..", "a@..", "a@b.tgz", "user/repo"] {
            assert_eq!(read(Npm, text), None, "{text}");
        }
    }
}
