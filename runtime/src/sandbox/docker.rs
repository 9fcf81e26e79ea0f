//! The Docker backend. It enforces plain secrets, and no other grant.

use std::process::{Command, Stdio};

use super::process::Process;
use super::tree::Tree;
use super::{Backend, Cell, Choice, NOBODY};
use crate::{Error, Result};

/// The configured image, or else one that has the script's interpreter.
pub(super) fn image<'a>(choice: &Choice<'a>) -> &'a str {
    choice.image.unwrap_or(match choice.interpreter {
        "node" => "node:lts-slim",
        name if name.starts_with("python") => "python:3-slim",
        _ => "debian:stable-slim",
    })
}

pub(super) fn check_image(Backend { program, image, .. }: &Backend) -> Result<(), String> {
    let output = Command::new(program).args(["image", "inspect", "--", image]).stdin(Stdio::null()).output();
    let output = output.map_err(|error| error.to_string())?;
    if output.status.success() {
        return Ok(());
    }
    Err(format!("it needs the image {image}: {}", String::from_utf8_lossy(&output.stderr).trim()))
}

pub(super) fn start(cell: &Cell) -> Result<Process> {
    let (mut command, mut tree, limits) = (Command::new(&cell.backend.program), Tree::new()?, cell.limits);
    tree.stop = [&cell.backend.program.to_string_lossy(), "rm", "--force", &tree.id].map(str::to_owned).into();
    command.args(["run", "--rm", "--interactive", "--init", "--pull=never", "--name", &tree.id]);
    command.args(["--network=none", "--read-only", "--cap-drop=ALL", "--security-opt=no-new-privileges"]);
    command.args([format!("--pids-limit={}", limits.processes), format!("--memory={}", limits.memory_bytes)]);
    command.args([
        format!("--tmpfs=/tmp:size={}", limits.scratch_bytes),
        format!("--workdir={}", cell.directory.display()),
    ]);
    command.arg(format!("--user={NOBODY}:{NOBODY}"));
    for (host, inside) in &cell.shown {
        // The value is a line of CSV, so a comma in the path must not start another field.
        let source = dunce::simplified(host)
            .to_str()
            .ok_or_else(|| Error::failed("the folder's name is not UTF-8"))?
            .replace('"', "\"\"");
        command.arg(format!("--mount=type=bind,\"source={source}\",target={},readonly", inside.display()));
    }
    for (name, value) in &cell.variables {
        match name.as_str() {
            // The image knows its own.
            "PATH" if value == super::SYSTEM_PATH => {}
            "LANG" if value == "C.UTF-8" => {}
            // Anyone on the machine can read a command line.
            _ if cell.secret_variables.contains(name) => _ = command.env(name, value).arg(format!("--env={name}")),
            _ => _ = command.arg(format!("--env={name}={value}")),
        }
    }
    command.args(["--entrypoint=", "--", &cell.backend.image]).args(&cell.words);
    Process::spawn_tree(command, tree)
}
