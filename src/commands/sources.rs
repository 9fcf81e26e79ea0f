//! The skills that `scan`, `pack` and `publish` read from disk.

use std::path::{Path, PathBuf};

use registry_client::{Error, Result};
use registry_scanner::{FoundSkill, Policy, Scan, Survey};

#[derive(clap::Args)]
pub(super) struct Sources {
    /// Skill folders, folders of skills, zips or tar.gz files
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,
    /// Take the skills below each folder, even if it has a SKILL.md itself
    #[arg(long)]
    tree: bool,
    #[command(flatten)]
    pub(super) reading: Reading,
}

#[derive(clap::Args)]
pub(super) struct Reading {
    /// Also take the files that .gitignore or .clawhubignore lists
    #[arg(long)]
    no_ignore: bool,
}

impl Sources {
    pub(super) fn find(&self) -> Result<Vec<FoundSkill>> {
        let mut found = Vec::new();
        for path in &self.paths {
            let survey =
                Survey::of(path, self.tree, &[], &[]).map_err(|error| Error::failed(error).hint("check the path"))?;
            for note in &survey.notes {
                say!("warning: {}: {note}", path.display());
            }
            found.extend(survey.skills);
        }
        Ok(found)
    }
}

impl Reading {
    pub(super) fn scan(&self, path: &Path, policy: &Policy) -> Result<Scan> {
        let scan =
            Scan::path(path, policy, !self.no_ignore).map_err(|error| Error::failed(error).hint("check the path"))?;
        if let left_out @ [_, ..] = scan.left_out() {
            let more = if left_out.len() > 8 { format!(", and {} more", left_out.len() - 8) } else { String::new() };
            say!("{}: left out {}{more}", path.display(), left_out[..left_out.len().min(8)].join(", "));
        }
        Ok(scan)
    }
}

pub(super) fn load_policy(path: Option<&Path>) -> Result<Policy> {
    Ok(path.map(Policy::load).transpose().map_err(Error::failed)?.unwrap_or_default())
}
