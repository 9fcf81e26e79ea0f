use std::fs;
use std::path::{Path, PathBuf};

use registry_client::Error;
use registry_protocol::SkillName;

use crate::context::Context;
use crate::output::Exit;

#[derive(clap::Args)]
pub(crate) struct Args {
    name: SkillName,
    /// Where to make the skill's folder
    #[arg(long, value_name = "DIR", default_value = ".")]
    dir: PathBuf,
}

/// Makes a skill in `dir`, and gives its folder.
pub(super) fn create(name: &SkillName, dir: &Path) -> Result<PathBuf, Error> {
    let folder = dir.join(name.as_str());
    // The name is quoted, since YAML reads `null` and `1e3` as something else.
    let manifest = format!(
        "---\n\
         name: \"{name}\"\n\
         description: Say what this skill does, and when an agent should use it.\n\
         # Users approve each tool that you list, so ask for little.\n\
         # allowed-tools: Read Bash(git status:*)\n\
         ---\n\n\
         # {name}\n\n\
         Write the steps that the agent should follow.\n"
    );
    let created = fs::create_dir_all(dir).and_then(|()| fs::create_dir(&folder));
    created.and_then(|()| fs::write(folder.join("SKILL.md"), manifest)).map_err(|error| {
        Error::failed(format!("can't create {}: {error}", folder.display()))
            .hint("choose another name, or another --dir")
    })?;
    Ok(folder)
}

pub(crate) fn run(Args { name, dir }: Args, context: &Context) -> Exit {
    let folder = create(&name, &dir)?;
    if let Err(error) = context.client().and_then(|client| client.mark_own(&folder, Some(name.to_string()))) {
        say!("warning: its scripts will run in the sandbox, since it could not be marked as yours: {error}");
    }
    context.show(&serde_json::json!({ "name": name, "path": folder }), |_| {
        out!("Created {}", folder.join("SKILL.md").display());
        say!("hint: edit it, then run `registry publish` in its folder");
    })
}
