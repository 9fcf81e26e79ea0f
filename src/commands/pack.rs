use std::path::PathBuf;

use registry_client::Error;
use registry_protocol::{Integrity, complete_version};

use super::sources::{Reading, load_policy};
use crate::context::Context;
use crate::output::Exit;
use crate::render;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A skill folder, a zip or a tar.gz
    #[arg(default_value = ".")]
    path: PathBuf,
    /// The file to write [default: NAME-VERSION.zip, or NAME.zip with no version, here or else beside the skill]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// A TOML policy, as the server's --policy takes
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    #[command(flatten)]
    reading: Reading,
}

pub(crate) fn run(args: Args, context: &Context) -> Exit {
    let scan = args.reading.scan(&args.path, &load_policy(args.policy.as_deref())?)?;
    let skill = scan.accept().map_err(|report| Error::rejected(args.path.display(), report.findings))?;
    let version = skill.manifest().version.as_deref().and_then(|version| complete_version(version).ok());
    let name = skill.name().map_or_else(|| "skill".to_owned(), |name| name.to_string());
    let file = version.as_ref().map_or_else(|| format!("{name}.zip"), |version| format!("{name}-{version}.zip"));

    let [source, here] = [args.path.as_path(), ".".as_ref()].map(|path| path.canonicalize().map_err(Error::failed));
    let (source, here) = (source?, here?);
    // Inside the skill, the archive would be packed into the next one.
    let output = args
        .output
        .unwrap_or_else(|| if here.starts_with(&source) { source.with_file_name(file) } else { file.into() });
    if output.canonicalize().is_ok_and(|output| output == source) {
        return Err(Error::failed(format!("that would replace {}", args.path.display()))
            .hint("name another file with --output"));
    }
    let archive = skill.pack();
    std::fs::write(&output, &archive)
        .map_err(|error| Error::failed(format!("can't write {}: {error}", output.display())))?;

    let integrity = Integrity::of(&archive);
    let packed = serde_json::json!({
        "path": output.display().to_string(), "name": name, "version": version, "size": archive.len(),
        "integrity": integrity, "contentDigest": skill.content_digest(), "files": skill.files(),
    });
    context.show(&packed, |_| out!("{}  {}  {integrity}", output.display(), render::count(skill.files().len(), "file")))
}
