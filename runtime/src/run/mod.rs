//! Runs a skill's script: the user's own on the host, and any other in a fresh sandbox.

mod process;
mod sandbox;

use std::io::{Read, Write};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use serde::Serialize;

use self::process::Tree;
use crate::settings::Sandbox;
use crate::skill::{file_in, read_file};
use crate::{Error, Result, Runtime, Skill};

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
}

/// How a script ended, within its time.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Finished {
    /// Its exit code. None if a signal ended it.
    pub code: Option<i32>,
    /// The sandbox that it ran in. None if it ran on the host.
    pub sandbox: Option<Sandbox>,
}

/// The program that reads a script, and its option. It is named here since other clients lose executable flags.
fn interpreter(folder: &Path, script: &str) -> Result<Vec<String>> {
    let bytes = read_file(folder, script)?;
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(256)]);
    let named = text.trim_start_matches('\u{feff}').strip_prefix("#!").and_then(|rest| rest.lines().next());
    if cfg!(unix)
        && let Some(line) = named
        && !line.trim().is_empty()
    {
        return Ok(line.trim().splitn(2, [' ', '\t']).map(|word| word.trim().to_owned()).collect());
    }
    match script.rsplit_once('.').map(|(_, ending)| ending.to_lowercase()).as_deref() {
        Some("sh" | "bash") => Ok(vec!["bash".to_owned()]),
        Some("py") => Ok(vec!["python3".to_owned()]),
        Some("js" | "mjs" | "cjs") => Ok(vec!["node".to_owned()]),
        _ => Err(Error::failed(format!("`{script}` is not a script"))
            .hint("start it with `#!`, or end its name in .sh, .py or .js")),
    }
}

impl Runtime {
    /// Runs `script`, a path within the skill, in the skill's folder. What it prints goes to `out` and `err` as it
    /// comes. When it ends, or its time is up, every process that it started is ended; the second is an error.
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
        let variables = if skill.own { Some(self.variables(&skill, &settings)?) } else { None };
        if !skill.eligible {
            return Err(skill.lack());
        }
        let file = file_in(&skill.path, script)?;
        let inside = Path::new(".").join(file.strip_prefix(&skill.path).map_err(Error::failed)?);
        let inside = inside.iter().map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/");
        let words = [interpreter(&skill.path, script)?, vec![inside], options.arguments].concat();

        let mut tree = Tree::new()?;
        let (command, sandbox) = if let Some(variables) = variables {
            let mut command = Command::new(&words[0]);
            command.args(&words[1..]).current_dir(&skill.path).env_clear();
            command.envs(MINIMAL.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
            command.envs(variables);
            tree.mark(&mut command);
            (command, None)
        } else {
            let cell = sandbox::Cell {
                folder: &skill.path,
                home: &self.home,
                workspace: &self.workspace,
                docker: &settings.docker,
            };
            let (command, sandbox) = cell.command(settings.skills.run.sandbox, &words, &mut tree)?;
            (command, Some(sandbox))
        };
        let configured = Duration::from_secs(settings.skills.run.timeout_seconds.unwrap_or(60).into());
        let code = tree.run(command, options.timeout.unwrap_or(configured), options.input, [out, err])?;
        Ok(Finished { code, sandbox })
    }
}
