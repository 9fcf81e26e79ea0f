//! The record of each run, in the user's state. It has no secret and no argument.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use registry_client::Client;
use registry_protocol::Version;
use serde::{Deserialize, Serialize};

use crate::settings::Settings;
use crate::{Error, Refusal, Result, Runtime, Sandbox, Skill};

const FORMAT: u32 = 1;
/// The file is then set aside, in place of the one before it.
const LARGEST: u64 = 4 << 20;

/// One run of a script.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RunRecord {
    /// When it started, in epoch milliseconds.
    pub started_at: i64,
    /// The skill's name.
    pub skill: String,
    /// The skill's version, if that is known.
    pub version: Option<Version>,
    /// The script's path within the skill.
    pub script: String,
    /// None if it ran on the host.
    pub sandbox: Option<Sandbox>,
    /// The hosts that it reached through the proxy.
    pub hosts: Vec<String>,
    /// What it was refused.
    pub refused: Vec<Refusal>,
    /// Its exit code. None if it was ended, or has not ended.
    pub code: Option<i32>,
}

/// A run has one line from its start, and one from its end that replaces it.
#[derive(Serialize, Deserialize)]
struct Line {
    version: u32,
    id: u64,
    run: RunRecord,
}

fn files(client: &Client) -> [PathBuf; 2] {
    ["runs.old.jsonl", "runs.jsonl"].map(|name| client.state_folder().join(name))
}

/// A run that has been recorded as started.
pub(crate) struct Recording(Line);

impl Recording {
    pub(crate) fn start(client: &Client, skill: &Skill, script: &str, sandbox: Option<Sandbox>) -> Result<Self> {
        let run = RunRecord {
            started_at: std::time::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_millis() as i64),
            skill: skill.name.clone(),
            version: skill.version.clone(),
            script: script.to_owned(),
            sandbox,
            hosts: Vec::new(),
            refused: Vec::new(),
            code: None,
        };
        let recording = Self(Line { version: FORMAT, id: getrandom::u32().map_err(Error::failed)?.into(), run });
        recording.append(client).map(|()| recording)
    }

    pub(crate) fn finish(
        mut self,
        client: &Client,
        hosts: &[String],
        refused: &[Refusal],
        code: Option<i32>,
    ) -> Result<()> {
        let run = &mut self.0.run;
        (run.hosts, run.refused, run.code) = (hosts.to_vec(), refused.to_vec(), code);
        self.append(client)
    }

    fn append(&self, client: &Client) -> Result<()> {
        let (_lock, [old, current]) = (client.lock_state("runs")?, files(client));
        let unwritable = |error| Error::failed(format!("can't record the run in {}: {error}", current.display()));
        if current.metadata().is_ok_and(|metadata| metadata.len() > LARGEST) {
            registry_client::patiently(|| fs::rename(&current, &old)).map_err(unwritable)?;
        }
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let line = serde_json::to_string(&self.0).map_err(Error::failed)? + "\n";
        options
            .append(true)
            .create(true)
            .open(&current)
            .and_then(|mut file| file.write_all(line.as_bytes()))
            .map_err(unwritable)
    }
}

impl Runtime {
    /// The recorded runs, oldest first. A line that a crash cut short is left out.
    pub fn runs(&self) -> Result<Vec<RunRecord>> {
        let mut runs = std::collections::BTreeMap::new();
        for file in files(&Settings::read(&self.options)?.client).iter().filter(|file| file.exists()) {
            let bytes =
                fs::read(file).map_err(|error| Error::failed(format!("can't read {}: {error}", file.display())))?;
            let lines = bytes.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice::<Line>(line).ok());
            runs.extend(
                lines.filter(|line| line.version == FORMAT).map(|line| ((line.run.started_at, line.id), line.run)),
            );
        }
        Ok(runs.into_values().collect())
    }
}
