//! The parts of the user's configuration that govern skills at run time.

use std::collections::BTreeMap;
use std::path::PathBuf;

use registry_client::Client;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::{Error, Options, Result};

/// Declares blocks in which every key may be left out.
macro_rules! blocks {
    ($($item:item)+) => {$(
        #[derive(Default, Deserialize, JsonSchema)]
        #[serde(default, rename_all = "camelCase")]
        $item
    )+};
}

blocks! {
    struct File {
        skills: Skills,
        agents: Agents,
    }

    pub(crate) struct Skills {
        /// If set, the only bundled skills that are eligible.
        pub(crate) allow_bundled: Option<Vec<String>>,
        pub(crate) load: Load,
        pub(crate) install: Install,
        pub(crate) run: Run,
        pub(crate) entries: BTreeMap<String, Entry>,
    }

    pub(crate) struct Load {
        /// Further roots, of the lowest rank. `~` is your home, and a relative path starts beside this file.
        pub(crate) extra_dirs: Vec<PathBuf>,
        /// Lets `registry mcp` and the library notice new skills. On by default.
        pub(crate) watch: Option<bool>,
        /// How long the folders must be quiet before that. 250 by default.
        pub(crate) watch_debounce_ms: Option<u32>,
    }

    pub(crate) struct Install {
        /// Of install steps that provide the same programs, takes the `brew` one. On by default.
        pub(crate) prefer_brew: Option<bool>,
        /// Installs `node` steps. npm by default.
        pub(crate) node_manager: NodeManager,
    }

    /// A misspelt off switch must not leave it on.
    #[serde(deny_unknown_fields)]
    pub(crate) struct Run {
        /// With false, no script runs.
        pub(crate) enabled: Option<bool>,
        /// 60 by default.
        pub(crate) timeout_seconds: Option<u32>,
        /// The only backend to try.
        pub(crate) sandbox: Option<Sandbox>,
    }

    pub(crate) struct Entry {
        /// With false, the skill can't be listed to an agent, read or run.
        pub(crate) enabled: Option<bool>,
        /// A string, or `{ source: "env", id: "VARIABLE" }`. Fills the `primaryEnv` of your own skill.
        pub(crate) api_key: Option<Secret>,
        /// Variables for your own skill, where they are not already set.
        pub(crate) env: BTreeMap<String, String>,
        /// `registry wallet grant` writes `walletActions` here.
        pub(crate) config: Value,
    }

    struct Agents {
        defaults: Defaults,
    }

    struct Defaults {
        sandbox: SandboxBlock,
    }

    struct SandboxBlock {
        docker: Docker,
    }

    pub(crate) struct Docker {
        /// The Docker backend's image. debian:stable-slim by default.
        pub(crate) image: Option<String>,
        /// The variables that a sandboxed script gets, with either backend.
        pub(crate) env: BTreeMap<String, String>,
    }
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum NodeManager {
    #[default]
    Npm,
    Pnpm,
    Yarn,
    Bun,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "`apiKey` must be a string, or { source: \"env\", id: \"VARIABLE\" }")]
pub(crate) enum Secret {
    Plain(String),
    Reference { source: String, id: String },
}

/// The JSON Schema of the part of the configuration that this crate reads.
#[doc(hidden)]
pub fn config_schema() -> Value {
    schemars::schema_for!(File).into()
}

/// The configuration, the pins and the revocations, as they are now.
pub(crate) struct Settings {
    pub(crate) client: Client,
    pub(crate) skills: Skills,
    pub(crate) docker: Docker,
    /// A skill may require any key of it.
    pub(crate) whole: Value,
}

/// A way to run a script with no network and a read-only root.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
// Documented variants become a `oneOf`, but the configuration reference reads the words from `enum`.
#[schemars(extend("enum" = ["bubblewrap", "docker"]))]
#[non_exhaustive]
pub enum Sandbox {
    /// Linux namespaces, through `bwrap`. It is tried first.
    Bubblewrap,
    /// A container. Its image must be on the machine already.
    Docker,
}

impl Settings {
    pub(crate) fn read(options: &Options) -> Result<Self> {
        if let Some(path) = &options.client.config
            && !path.is_file()
        {
            return Err(
                Error::failed(format!("there is no configuration file {}", path.display())).hint("check --config")
            );
        }
        let client = Client::open(options.client.clone())?;
        let File { skills, agents } = client.read_config()?;
        Ok(Self { skills, docker: agents.defaults.sandbox.docker, whole: client.read_config()?, client })
    }
}
