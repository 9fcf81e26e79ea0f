//! A script, and the program that reads it.

use std::path::Path;

use crate::sandbox::programs::{name_in, shebang};
use crate::skill::{file_in, read_file};
use crate::{Error, Result};

pub(super) struct Script {
    /// Within the skill, with `/`.
    pub(super) path: String,
    /// The program and its option. It is named here since other clients lose executable flags.
    pub(super) interpreter: Vec<String>,
    pub(super) text: String,
}

impl Script {
    pub(super) fn read(folder: &Path, script: &str) -> Result<Self> {
        let (file, bytes) = (file_in(folder, script)?, read_file(folder, script)?);
        let parts = file.strip_prefix(folder).map_err(Error::failed)?.iter().map(|part| part.to_string_lossy());
        let ending = script.rsplit_once('.').map(|(_, ending)| ending.to_lowercase());
        let interpreter = match (shebang(&bytes).filter(|_| cfg!(unix)), ending.as_deref()) {
            (Some(words), _) => words,
            (_, Some("sh" | "bash")) => vec!["bash".to_owned()],
            (_, Some("py")) => vec!["python3".to_owned()],
            (_, Some("js" | "mjs" | "cjs")) => vec!["node".to_owned()],
            _ => {
                return Err(Error::failed(format!("`{script}` is not a script"))
                    .hint("start it with `#!`, or end its name in .sh, .py or .js"));
            }
        };
        let (path, text) = (parts.collect::<Vec<_>>().join("/"), String::from_utf8_lossy(&bytes).into_owned());
        Ok(Self { path, interpreter, text })
    }

    /// As it is run in the sandbox. There, `uv run` could fetch nothing, and the grant brings the packages.
    pub(super) fn sandboxed_interpreter(&self) -> Vec<String> {
        if name_in(&self.interpreter) == "uv" { vec!["python3".to_owned()] } else { self.interpreter.clone() }
    }
}
