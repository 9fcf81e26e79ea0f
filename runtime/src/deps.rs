//! A skill's install steps, as commands that no shell reads.

use std::process::{Command, Stdio};

use serde::Serialize;
use serde_json::{Map, Value};

use crate::needs::is_this_system;
use crate::sandbox::programs::on_path;
use crate::settings::{Install, NodeManager};
use crate::{Error, Result, Runtime, Skill};

/// One way to install programs that a skill needs.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Step {
    /// The installer that it names, such as `brew` or `node`. It is empty if it names none.
    pub kind: String,
    /// The programs that it provides.
    pub provides: Vec<String>,
    /// The program and its arguments. It is empty for a step that a person must do.
    pub command: Vec<String>,
    /// The step as the skill declares it.
    pub declared: Map<String, Value>,
}

fn strings(value: Option<&Value>) -> Vec<String> {
    let Some(value) = value else { return Vec::new() };
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().filter_map(Value::as_str).map(str::to_owned).collect()
}

/// A name with a version range at most: not an option, a path or an address, which would install something else.
fn is_package(kind: &str, text: &str) -> bool {
    let (slashes, is_scoped) = (text.matches('/').count(), text.starts_with('@'));
    let has_fitting_slashes = match kind {
        "go" => !is_scoped,
        "brew" => !is_scoped && matches!(slashes, 0 | 2),
        "node" | "npm" => slashes == usize::from(is_scoped),
        _ => slashes == 0 && !text.contains('@'),
    };
    has_fitting_slashes
        && text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '@')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "@/._-+=<>~^!,[] ".contains(c))
        && !["..", "@."].iter().any(|part| text.contains(part))
        && ![".whl", ".tgz", ".gz", ".zip", ".rb"].iter().any(|ending| text.ends_with(ending))
}

impl Step {
    fn new(declared: &Map<String, Value>, settings: &Install) -> Self {
        let text = |keys: &[&str]| keys.iter().find_map(|key| declared.get(*key)?.as_str());
        let kind = text(&["kind"]).unwrap_or_default();
        let start = match (kind, settings.node_manager) {
            ("brew", _) if declared.contains_key("cask") => "brew install --cask",
            ("brew", _) => "brew install",
            ("node" | "npm", NodeManager::Npm) => "npm install -g --ignore-scripts",
            ("node" | "npm", NodeManager::Pnpm) => "pnpm add -g --ignore-scripts",
            ("node" | "npm", NodeManager::Yarn) => "yarn global add --ignore-scripts",
            ("node" | "npm", NodeManager::Bun) => "bun add -g --ignore-scripts",
            ("uv", _) => "uv tool install",
            ("pip", _) => "pip install",
            ("go", _) => "go install",
            ("cargo", _) => "cargo install",
            _ => "",
        };
        let mut command = Vec::new();
        if !start.is_empty()
            && let Some(package) = text(&["cask", "formula", "package", "module", "crate"])
            && is_package(kind, package)
        {
            command.extend(start.split(' ').map(str::to_owned));
            command.push(package.to_owned());
        }
        Self { kind: kind.to_owned(), provides: strings(declared.get("bins")), command, declared: declared.clone() }
    }

    /// Runs the command on the host, with the user's authority. Call it only once a person has approved that command.
    pub fn run(&self) -> Result<()> {
        let (name, arguments) =
            self.command.split_first().ok_or_else(|| Error::failed("this step must be done by hand"))?;
        let path = on_path(name)
            .ok_or_else(|| Error::failed(format!("`{name}` is not on your PATH")).hint("install it first"))?;
        // In the workspace, a repository's `.npmrc` could choose the package's source.
        let empty = tempfile::tempdir().map_err(Error::failed)?;
        let mut command = Command::new(path);
        command.args(arguments).current_dir(empty.path()).stdin(Stdio::null()).stdout(std::io::stderr());
        match command.status().map_err(|error| Error::failed(format!("can't run `{name}`: {error}")))? {
            status if status.success() => Ok(()),
            status => Err(Error::failed(format!("`{}` failed: {status}", self.command.join(" ")))),
        }
    }
}

impl Runtime {
    /// The steps for this system that are still needed. Of those that provide the same programs, it takes one.
    pub fn install_steps(&self, skill: &Skill) -> Result<Vec<Step>> {
        let (skill, settings) = self.usable(skill)?;
        let install = &settings.skills.install;
        let declared = skill.declared.install_steps.iter().filter(|step| is_this_system(&strings(step.get("os"))));
        let mut steps: Vec<_> = declared.map(|step| Step::new(step, install)).collect();
        steps.retain(|step| step.provides.is_empty() || !step.provides.iter().all(|name| on_path(name).is_some()));
        let rank = |step: &Step| {
            let has_installer = step.command.first().is_some_and(|name| on_path(name).is_some());
            (step.command.is_empty(), !has_installer, (step.kind == "brew") != install.prefer_brew.unwrap_or(true))
        };
        let is_best = |(index, step): &(usize, &Step)| {
            let mut others = steps.iter().enumerate().filter(|(_, other)| other.provides == step.provides);
            step.provides.is_empty() || others.all(|(at, other)| (rank(step), *index) <= (rank(other), at))
        };
        Ok(steps.iter().enumerate().filter(is_best).map(|(_, step)| step.clone()).collect())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_name_in_the_installers_own_index_is_a_package() {
        for (kind, good, bad) in [
            ("node", "@scope/name@^2", "someone/repo"),
            ("node", "name", "--registry=other"),
            ("pip", "httpx[cli] >= 1, < 2", "x @ /tmp/x"),
            ("uv", "ruff==1.0", "b.whl"),
            ("brew", "user/tap/name", "dir/name"),
            ("go", "example.com/tool@latest", "../tool"),
        ] {
            assert!(super::is_package(kind, good) && !super::is_package(kind, bad), "{kind}");
        }
    }
}
