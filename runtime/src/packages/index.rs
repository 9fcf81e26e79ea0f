//! The package index that the user has chosen. A skill and a repository have no say in it.

use std::process::{Command, Stdio};

use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use crate::grant::{Ecosystem, Host};
use crate::sandbox::programs::on_path;
use crate::{Error, Result};

/// What uv goes to when it is given no index: the list, and the files.
const PYTHON_DEFAULTS: [&str; 2] = ["pypi.org", "files.pythonhosted.org"];

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Indexes {
    /// The index of Python packages. By default, that of `UV_DEFAULT_INDEX`, `UV_INDEX_URL` or `PIP_INDEX_URL`, or else uv's own.
    pip: Option<String>,
    /// The registry of Node packages. By default, the one in your own npm settings.
    npm: Option<String>,
    /// Further hosts that an installer may reach, such as an index's storage.
    hosts: Vec<String>,
}

/// In an empty folder, since a repository's `.npmrc` would answer too.
fn ask_npm() -> Result<String> {
    let empty = tempfile::tempdir().map_err(Error::failed)?;
    let mut npm = Command::new(on_path("npm").ok_or_else(|| Error::failed("`npm` is not on your PATH"))?);
    let answer = npm.args(["config", "get", "registry"]).current_dir(empty.path()).stdin(Stdio::null()).output();
    let answer = answer.map_err(|error| Error::failed(format!("can't run `npm`: {error}")))?;
    Ok(String::from_utf8_lossy(&answer.stdout).trim().to_owned())
}

impl Indexes {
    /// The index as far as it is known without running a program.
    pub(super) fn stated(&self, ecosystem: Ecosystem) -> Option<String> {
        let (configured, variables) = match ecosystem {
            Ecosystem::Pip => (&self.pip, &["UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL"][..]),
            Ecosystem::Npm => (&self.npm, &["npm_config_registry", "NPM_CONFIG_REGISTRY"][..]),
        };
        configured
            .clone()
            .or_else(|| variables.iter().find_map(|name| std::env::var(name).ok().filter(|url| !url.is_empty())))
    }

    /// The index, unless it is uv's own, and the hosts that an installer may reach.
    pub(super) fn resolve(&self, ecosystem: Ecosystem) -> Result<(Option<String>, Vec<Host>)> {
        let index = match (self.stated(ecosystem), ecosystem) {
            (None, Ecosystem::Npm) => Some(ask_npm()?),
            (stated, _) => stated,
        };
        let mut hosts = self.hosts.clone();
        if let Some(index) = &index {
            let url = Url::parse(index).ok();
            hosts.push(
                url.and_then(|url| Some(format!("{}:{}", url.host()?, url.port_or_known_default()?))).ok_or_else(
                    || {
                        Error::failed(format!("your {} index is not an HTTP URL", ecosystem.as_str()))
                            .hint(format!("set `skills.run.indexes.{}`", ecosystem.as_str()))
                    },
                )?,
            );
        }
        let is_default = |index: &String| Url::parse(index).is_ok_and(|url| url.host_str() == Some(PYTHON_DEFAULTS[0]));
        if ecosystem == Ecosystem::Pip && index.as_ref().is_none_or(is_default) {
            hosts.extend(PYTHON_DEFAULTS.map(str::to_owned));
        }
        Ok((index, hosts.iter().map(|host| host.parse()).collect::<Result<_>>()?))
    }
}
