//! The parts of the user's configuration that govern skills at run time.

use std::collections::BTreeMap;
use std::path::PathBuf;

use registry_client::Client;
use serde::Deserialize;
use serde_json::Value;

use crate::{Error, Options, Result, Sandbox};

/// Declares blocks in which every key may be left out.
macro_rules! blocks {
    ($($item:item)+) => {$(
        #[derive(Default, Deserialize)]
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
        pub(crate) allow_bundled: Option<Vec<String>>,
        pub(crate) load: Load,
        pub(crate) install: Install,
        pub(crate) run: Run,
        pub(crate) entries: BTreeMap<String, Entry>,
    }

    pub(crate) struct Load {
        pub(crate) extra_dirs: Vec<PathBuf>,
        pub(crate) watch: Option<bool>,
        pub(crate) watch_debounce_ms: Option<u32>,
    }

    pub(crate) struct Install {
        pub(crate) prefer_brew: Option<bool>,
        pub(crate) node_manager: NodeManager,
    }

    /// A misspelt off switch must not leave it on.
    #[serde(deny_unknown_fields)]
    pub(crate) struct Run {
        pub(crate) enabled: Option<bool>,
        pub(crate) timeout_seconds: Option<u32>,
        pub(crate) sandbox: Option<Sandbox>,
    }

    pub(crate) struct Entry {
        pub(crate) enabled: Option<bool>,
        pub(crate) api_key: Option<Secret>,
        pub(crate) env: BTreeMap<String, String>,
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
        pub(crate) image: Option<String>,
        /// For either backend.
        pub(crate) env: BTreeMap<String, String>,
    }
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum NodeManager {
    #[default]
    Npm,
    Pnpm,
    Yarn,
    Bun,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "`apiKey` must be a string, or { source: \"env\", id: \"VARIABLE\" }")]
pub(crate) enum Secret {
    Plain(String),
    Reference { source: String, id: String },
}

/// The configuration, the pins and the revocations, as they are now.
pub(crate) struct Settings {
    pub(crate) client: Client,
    pub(crate) skills: Skills,
    pub(crate) docker: Docker,
    /// A skill may require any key of it.
    pub(crate) whole: Value,
}

impl Settings {
    pub(crate) fn read(options: &Options) -> Result<Self> {
        if let Some(path) = options.client.config.as_ref().filter(|path| !path.is_file()) {
            return Err(
                Error::failed(format!("there is no configuration file {}", path.display())).hint("check --config")
            );
        }
        let client = Client::open(options.client.clone())?;
        let File { skills, agents } = client.read_config()?;
        Ok(Self { skills, docker: agents.defaults.sandbox.docker, whole: client.read_config()?, client })
    }
}
