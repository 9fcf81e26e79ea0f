//! The parts of the user's configuration that govern skills at run time.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;

use registry_client::Client;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::packages::Indexes;
use crate::sandbox::{Limits, Sandbox};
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
        /// For each agent, the only skills that it may use. An agent is claude-code, codex, gemini-cli or opencode, whose
        /// hook refuses any other, or an `--agent-id`. One with no list, or with null, may use them all.
        pub(crate) agents: BTreeMap<String, Option<Vec<String>>>,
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
        /// The memory that a sandboxed script and all that it starts may use. 2048 by default.
        #[serde(rename = "memoryMiB")]
        memory_mib: Option<NonZeroU32>,
        /// How many processes and threads it may have. 512 by default.
        processes: Option<NonZeroU32>,
        /// How much it may write, to `/tmp` and to granted folders together. 1024 by default.
        #[serde(rename = "scratchMiB")]
        scratch_mib: Option<NonZeroU32>,
        /// With false, a writable folder is always copied into the sandbox, and never overlaid.
        pub(crate) overlay: Option<bool>,
        pub(crate) indexes: Indexes,
    }

    pub(crate) struct Entry {
        /// With false, the skill can't be listed to an agent, read or run.
        pub(crate) enabled: Option<bool>,
        /// A string, or `{ source: "env", id: "VARIABLE" }`. Fills the `primaryEnv` of your own skill, or of one that is granted it.
        pub(crate) api_key: Option<Secret>,
        /// Variables for your own skill, where they are not already set, and the values of granted secrets.
        pub(crate) env: BTreeMap<String, String>,
        /// `registry wallet grant` writes `walletActions` here.
        pub(crate) config: Value,
    }

    struct Agents {
        defaults: Defaults,
        /// Agents, each with an `id` and its own `sandbox.docker`, which `--agent-id` lays over the defaults.
        #[schemars(with = "Vec<Value>")]
        list: Value,
    }

    struct Defaults {
        sandbox: SandboxBlock,
    }

    struct SandboxBlock {
        docker: Docker,
    }

    pub(crate) struct Docker {
        /// The Docker backend's image. By default python:3-slim, node:lts-slim or debian:stable-slim, as the script needs.
        pub(crate) image: Option<String>,
        /// The variables that a sandboxed script gets, with any backend.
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

impl Run {
    pub(crate) fn limits(&self) -> Limits {
        let or = |value: Option<NonZeroU32>, unit: u64, default| {
            value.map_or(default, |value| u64::from(value.get()) * unit)
        };
        let default = Limits::default();
        Limits {
            memory_bytes: or(self.memory_mib, 1 << 20, default.memory_bytes),
            processes: or(self.processes, 1, default.processes),
            scratch_bytes: or(self.scratch_mib, 1 << 20, default.scratch_bytes),
        }
    }
}

impl Agents {
    /// The list is read only when an agent is named, since it is mostly another program's.
    fn docker(self, id: Option<&str>, skills: &Skills) -> Result<Docker> {
        let mut docker = self.defaults.sandbox.docker;
        let Some(id) = id else { return Ok(docker) };
        let Some(agent) = self.list.as_array().into_iter().flatten().find(|agent| agent["id"] == id) else {
            if skills.agents.contains_key(id) || id.parse::<registry_client::Hooked>().is_ok() {
                return Ok(docker);
            }
            return Err(Error::failed(format!("`agents.list` in the configuration has no agent `{id}`"))
                .hint("check --agent-id and --config"));
        };
        let own = Defaults::deserialize(agent).map_err(|error| {
            Error::failed(format!("the sandbox settings of the agent `{id}` are not valid: {error}"))
        })?;
        docker.env.extend(own.sandbox.docker.env);
        Ok(Docker { image: own.sandbox.docker.image.or(docker.image), env: docker.env })
    }
}

impl Settings {
    /// Whether both `Options::only` and the agent's own list have this skill, where they are set.
    pub(crate) fn is_for_agent(&self, options: &Options, name: &str) -> bool {
        let listed = options.agent_id.as_ref().and_then(|id| self.skills.agents.get(id)?.as_ref());
        listed.into_iter().chain(&options.only).all(|only| only.iter().any(|it| it == name))
    }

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
        let docker = agents.docker(options.agent_id.as_deref(), &skills)?;
        Ok(Self { skills, docker, whole: client.read_config()?, client })
    }
}
