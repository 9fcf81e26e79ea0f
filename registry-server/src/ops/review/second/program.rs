//! Runs the operator's program on a folder that holds a skill's files.

use std::io::{Read, Seek};
use std::path::Path;
use std::process::Stdio;

use registry_scanner::SkillTree;
use tokio::process::Command;

use super::{Answer, LONGEST_ANSWER};

/// The variables that hold the server's own secrets.
const KEPT_BACK: [&str; 3] = ["REGISTRY_", "AWS_", "PG"];

/// Its exit code, and the start of what it printed.
async fn run(program: &Path, tree: &SkillTree) -> std::io::Result<(Option<i32>, String)> {
    let scratch = tempfile::tempdir()?;
    let folder = scratch.path().join("skill");
    for (path, file) in tree.iter() {
        let place = folder.join(path.as_str());
        tokio::fs::create_dir_all(place.parent().unwrap_or(&folder)).await?;
        tokio::fs::write(place, &file.bytes).await?;
    }
    let (mut command, mut output) = (Command::new(program), tempfile::tempfile()?);
    // It starts outside the folder, so that nothing in the skill is loaded as its module or its settings.
    command
        .arg(&folder)
        .current_dir(scratch.path())
        .stdin(Stdio::null())
        .stdout(output.try_clone()?)
        .kill_on_drop(true);
    for (name, _) in
        std::env::vars_os().filter(|(name, _)| KEPT_BACK.iter().any(|start| name.to_string_lossy().starts_with(start)))
    {
        command.env_remove(name);
    }
    let status = tokio::time::timeout(LONGEST_ANSWER, command.spawn()?.wait()).await??;
    let mut start = Vec::new();
    output.rewind()?;
    output.take(4096).read_to_end(&mut start)?;
    Ok((status.code(), String::from_utf8_lossy(&start).into_owned()))
}

pub(super) async fn ask(program: &Path, tree: &SkillTree) -> Answer {
    match run(program, tree).await.map_err(|error| format!("its program failed: {error}"))? {
        (Some(0), _) => Ok(None),
        (Some(1), said) if said.trim().is_empty() => Ok(Some("its program gave no reason".to_owned())),
        (Some(1), said) => Ok(Some(said)),
        (Some(code), _) => Err(format!("its program exited with {code}")),
        (None, _) => Err("its program was killed".to_owned()),
    }
}
