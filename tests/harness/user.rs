use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use super::clean_command;

/// A person with a home folder, a state folder and a project of their own.
pub(crate) struct User {
    root: TempDir,
    /// Their `registry`.
    pub(crate) client: PathBuf,
}

#[derive(Debug)]
pub(crate) struct Run {
    pub(crate) code: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code().unwrap_or(-1), stdout, stderr }
    }
}

impl Run {
    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "\n{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub(crate) fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in:\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }

    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

impl User {
    pub(crate) fn new() -> Self {
        let user = Self { root: tempfile::tempdir().unwrap(), client: env!("CARGO_BIN_EXE_registry").into() };
        fs::create_dir(user.root.path().join("project")).unwrap();
        user
    }

    /// A path from the project's folder. `..` is the home folder.
    pub(crate) fn path(&self, path: &str) -> PathBuf {
        self.root.path().join("project").join(path)
    }

    /// A program that runs in the project, as this person, with no terminal.
    pub(crate) fn program(&self, program: &str) -> Command {
        let mut command = clean_command(program);
        command.current_dir(self.path("")).stdin(Stdio::null()).env("REGISTRY_HOME", self.path("../state"));
        command.env("HOME", self.root.path()).env("USERPROFILE", self.root.path());
        command
    }

    pub(crate) fn command(&self, line: &str) -> Command {
        let mut command = self.program(self.client.to_str().unwrap());
        command.args(line.split_whitespace());
        command
    }

    pub(crate) fn run(&self, line: &str) -> Run {
        self.command(line).output().unwrap().into()
    }

    #[track_caller]
    pub(crate) fn ok(&self, line: &str) -> Run {
        self.run(line).exits(0)
    }

    /// Runs a command that must exit 4, and write nothing but what it verified of the log.
    #[track_caller]
    pub(crate) fn refuses(&self, line: &str) -> Run {
        let written = || {
            let mut files = snapshot(self.root.path());
            files.retain(|path, _| !path.starts_with("state/logs") && !path.starts_with("state/locks"));
            files
        };
        let (before, run) = (written(), self.run(line).exits(4));
        assert!(written() == before, "something was written");
        run
    }

    /// Runs git in a folder of the project, and gives what it prints.
    #[track_caller]
    pub(crate) fn git(&self, folder: &str, line: &str) -> String {
        let mut git = self.program("git");
        git.args(["-C", folder, "-c", "user.name=Tests", "-c", "user.email=tests@example.com"]);
        Run::from(git.args(line.split(' ')).output().unwrap()).exits(0).stdout.trim().to_owned()
    }

    /// Commits all of a folder, as a repository of its own, and gives the commit.
    pub(crate) fn commit(&self, folder: &str) -> String {
        ["init -q", "add -A", "commit -qm Change", "rev-parse HEAD"].map(|line| self.git(folder, line))[3].clone()
    }

    /// The `name` of each object that the command prints.
    #[track_caller]
    pub(crate) fn names(&self, line: &str) -> Vec<String> {
        let rows = self.ok(&format!("{line} --json")).json();
        rows.as_array().unwrap().iter().map(|row| row["name"].as_str().unwrap().to_owned()).collect()
    }

    pub(crate) fn write(&self, path: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), bytes).unwrap();
    }

    #[track_caller]
    pub(crate) fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    #[track_caller]
    pub(crate) fn read_json(&self, path: &str) -> Value {
        serde_json::from_str(&self.read(path)).unwrap()
    }

    pub(crate) fn edit_json(&self, path: &str, edit: impl FnOnce(&mut Value)) {
        let mut value = self.read_json(path);
        edit(&mut value);
        self.write(path, value.to_string());
    }

    /// Puts a skill that nobody installed at `folder`, with these further lines of frontmatter.
    pub(crate) fn plant(&self, folder: &str, fields: &str) {
        self.write(
            &format!("{folder}/SKILL.md"),
            format!("---\ndescription: Planted.\n{fields}\n---\nFrom {folder}.\n"),
        );
    }

    /// Makes `path` a link to `target`, in place of whatever is there.
    #[cfg(unix)]
    pub(crate) fn link(&self, path: &str, target: impl AsRef<Path>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        drop(fs::remove_dir_all(self.path(path)).or_else(|_| fs::remove_file(self.path(path))));
        std::os::unix::fs::symlink(target, self.path(path)).unwrap();
    }

    /// Runs a command in another folder than the project's.
    pub(crate) fn run_in(&self, folder: &str, line: &str) -> Run {
        fs::create_dir_all(self.path(folder)).unwrap();
        self.command(line).current_dir(self.path(folder)).output().unwrap().into()
    }

    pub(crate) fn configure(&self, text: &str) {
        self.write("../state/config.json5", text);
    }

    /// Writes a shell script to `../bin`, and gives a `PATH` that has only that folder.
    #[cfg(unix)]
    pub(crate) fn fake_program(&self, name: &str, script: &str) -> PathBuf {
        let path = format!("../bin/{name}");
        self.write(&path, format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(self.path(&path), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
        self.path("../bin")
    }

    pub(crate) fn run_with(&self, variables: &[(&str, &str)], line: &str) -> Run {
        self.command(line).envs(variables.iter().copied()).output().unwrap().into()
    }

    /// Runs a command at a terminal, and types `answer`. All that it prints is in `stdout`.
    pub(crate) fn at_terminal(&self, line: &str, answer: &str) -> Run {
        let mut script = self.program("script");
        script.args(["-qec", &format!("\"$PROGRAM\" {line}"), "/dev/null"]).env("PROGRAM", &self.client);
        let mut child = script.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut keyboard = child.stdin.take().unwrap();
        std::io::Write::write_all(&mut keyboard, answer.as_bytes()).unwrap();
        child.wait_with_output().unwrap().into()
    }

    /// Writes `src/NAME/SKILL.md`, with these further lines of frontmatter.
    pub(crate) fn draft(&self, name: &str, version: &str, fields: &str) {
        let text = format!(
            "---\nname: {name}\nversion: {version}\ndescription: A skill for tests.\n{fields}\n---\nThis is {version}.\n"
        );
        self.write(&format!("src/{name}/SKILL.md"), text);
    }

    #[track_caller]
    pub(crate) fn publish(&self, name: &str, version: &str, fields: &str) -> Run {
        self.draft(name, version, fields);
        self.ok(&format!("publish src/{name}"))
    }

    /// Publishes a version that is held for review, unless its finding is waived.
    #[track_caller]
    pub(crate) fn publish_risky(&self, name: &str, version: &str) -> Run {
        self.write(&format!("src/{name}/setup.md"), format!("First:\n\n{}\n", super::RISKY));
        self.publish(name, version, "")
    }

    /// Publishes `large`, with files of nearly 10 MB each.
    pub(crate) fn publish_large(&self, files: usize) {
        // More than the sockets' buffers take, and too random to compress.
        for part in 0..files {
            let noise = (0..300_000).flat_map(|at| *registry_protocol::Hash::of(format!("{part} {at}")).as_bytes());
            self.write(&format!("src/large/{part}.bin"), noise.collect::<Vec<_>>());
        }
        self.publish("large", "1.0.0", "");
    }

    #[track_caller]
    pub(crate) fn installed(&self, name: &str) -> Value {
        self.read_json(&format!("skills/{name}/.clawhub/origin.json"))["installedVersion"].clone()
    }
}

/// Everything under a folder, with each file's bytes.
pub(crate) fn snapshot(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    for child in fs::read_dir(folder).into_iter().flatten().map(Result::unwrap) {
        let name = PathBuf::from(child.file_name());
        files.extend(snapshot(&child.path()).into_iter().map(|(path, bytes)| (name.join(path), bytes)));
        files.insert(name, fs::read(child.path()).unwrap_or_default());
    }
    files
}
