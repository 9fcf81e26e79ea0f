//! Runs a skill's script: the user's own on the host, and any other in a fresh sandbox, with its grant.

mod advice;
mod sandboxed;
mod script;

use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use serde::Serialize;

use self::script::Script;
use crate::records::Recording;
use crate::sandbox::process::Process;
use crate::settings::Settings;
use crate::{Error, Refusal, Result, Runtime, Sandbox, Skill, Standing};

/// What programs need in order to start and to find their files.
const MINIMAL: [&str; 11] =
    ["PATH", "HOME", "LANG", "LC_ALL", "TZ", "TMPDIR", "SYSTEMROOT", "PATHEXT", "USERPROFILE", "TEMP", "TMP"];

/// What a script is given, and how long it may run.
#[derive(Default)]
#[non_exhaustive]
pub struct RunOptions {
    /// Passed to the script as they are. No shell reads them.
    pub arguments: Vec<String>,
    /// In place of `skills.run.timeoutSeconds`.
    pub timeout: Option<Duration>,
    /// The script's standard input. With none, it is empty.
    pub input: Option<Box<dyn Read + Send>>,
    /// Runs even the user's own skill in the sandbox, and reports the hosts that it tries even if it has no grant.
    pub sandbox: bool,
    /// Is told before packages are installed, which can take a while.
    pub notify: Option<fn(&str)>,
}

/// How a script ended, within its time and its limits.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Finished {
    /// Its exit code. None if a signal ended it.
    pub code: Option<i32>,
    /// The sandbox that it ran in. None if it ran on the host.
    pub sandbox: Option<Sandbox>,
    /// The hosts that it reached from the sandbox.
    pub hosts: Vec<String>,
    /// The files that were written to its granted folders.
    #[serde(serialize_with = "as_text")]
    pub written: Vec<PathBuf>,
    /// What it was not given.
    pub refused: Vec<Refusal>,
}

/// A script chooses these names, and they need not be UTF-8.
fn as_text<S: serde::Serializer>(paths: &[PathBuf], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(paths.iter().map(|path| path.to_string_lossy()))
}

/// One run, about to start.
struct Run<'a> {
    runtime: &'a Runtime,
    skill: Skill,
    settings: Settings,
    script: Script,
    options: RunOptions,
}

impl Runtime {
    /// Runs `script`, a path within the skill. What it prints goes to `out` and `err` as it comes. When it ends, or is
    /// past its time or a limit, every process that it started is ended; the last two are errors.
    ///
    /// It runs in the skill's folder, or in the workspace if it is in the sandbox and was granted a folder.
    pub fn run(
        &self,
        skill: &Skill,
        script: &str,
        options: RunOptions,
        out: &mut dyn Write,
        err: &mut dyn Write,
    ) -> Result<Finished> {
        let (skill, settings) = self.usable(skill)?;
        if settings.skills.run.enabled == Some(false) {
            return Err(
                Error::failed("running skills is turned off").hint("`skills.run.enabled` in the configuration says so")
            );
        }
        let is_on_host = skill.own && !options.sandbox;
        if is_on_host {
            self.variables(&skill, &settings)?;
        }
        let standing = self.standing_of(&skill, &settings);
        // What only the sandbox lacks doesn't stop a run, since this script may not need it.
        let missing = self.missing(&skill, &settings, standing.as_ref().unwrap_or(&Standing::default()), false);
        if !missing.is_empty() {
            return Err(skill.lack(&missing));
        }
        let run = Run { runtime: self, script: Script::read(&skill.path, script)?, skill, settings, options };
        if is_on_host { run.on_host([out, err]) } else { run.in_sandbox(&standing?, out, err) }
    }
}

impl Run<'_> {
    fn timeout(&self) -> Duration {
        let configured = Duration::from_secs(self.settings.skills.run.timeout_seconds.unwrap_or(60).into());
        self.options.timeout.unwrap_or(configured)
    }

    fn on_host(self, sinks: [&mut dyn Write; 2]) -> Result<Finished> {
        let (client, interpreter) = (&self.settings.client, &self.script.interpreter);
        let mut command = Command::new(&interpreter[0]);
        command.args(&interpreter[1..]).arg(format!("./{}", self.script.path)).args(&self.options.arguments);
        command.current_dir(dunce::simplified(&self.skill.path)).env_clear();
        command.envs(MINIMAL.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        command.envs(self.runtime.variables(&self.skill, &self.settings)?);
        let (recording, timeout) = (Recording::start(client, &self.skill, &self.script.path, None)?, self.timeout());
        let code = Process::on_host(command)?.wait(timeout, self.options.input, sinks)?;
        recording.finish(client, &[], &[], code)?;
        Ok(Finished { code, ..Finished::default() })
    }
}
