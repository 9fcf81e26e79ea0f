//! Tells a registry what this machine has of its skills, if it takes check-ins.

use std::collections::BTreeMap;
use std::time::Duration;

use registry_protocol::Hash;
use registry_protocol::api::{CheckIn, MachineReport, ReportedSkill};
use reqwest::Method;
use serde::{Deserialize, Serialize};

use super::inventory::{Found, Inventory};
use crate::agents::Hooked;
use crate::client::Client;
use crate::home::{Access, now, read_json, write_json};
use crate::net::address::RegistryUrl;
use crate::settings::config::read_skills;
use crate::{Error, Result};

const TIMEOUT: Duration = Duration::from_secs(8);
const LONGEST_TEXT: usize = 200;
const MOST_IN_A_LIST: usize = 100;
/// Of two copies of one version, the one that is first here is reported.
const STATES: [&str; 10] =
    ["revoked", "modified", "active", "unsigned", "unmanaged", "lost", "pending", "quarantined", "denied", "disabled"];

/// How a sync reports.
#[derive(Debug, Clone)]
pub struct Reporting {
    /// For a job that starts on a clean machine each time: its name, which also makes its id.
    pub job: Option<String>,
    /// Fills in what skills were granted. It is given the log name of the registry that is told.
    pub add_grants: fn(&Client, &str, &mut [ReportedSkill]),
}

/// What a registry was last told.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Told {
    pub(super) machine: String,
    pub(super) digest: String,
    /// Whether there has been no pass since.
    pub(super) is_current: bool,
}

/// Each registry gets an id of its own, so that two can't match their records.
#[derive(Default, Serialize, Deserialize)]
struct Ids {
    registries: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Settings {
    machine_label: Option<String>,
}

fn shorten(text: &mut String) {
    text.truncate(text.floor_char_boundary(LONGEST_TEXT));
}

/// Unmanaged copies of the same files are one, whatever their names.
fn key_of(skill: &ReportedSkill) -> impl Ord + use<> {
    let has_name = skill.version.is_some() || skill.content_digest.is_none();
    (has_name.then(|| skill.name.clone()), skill.version.clone(), skill.content_digest)
}

/// One entry for each version or content, wherever its copies are.
fn merged(inventory: Inventory, log_name: &str, manages: bool) -> Vec<ReportedSkill> {
    let mut all = BTreeMap::<_, ReportedSkill>::new();
    for (project, found) in inventory.places {
        let project = project.file_name().filter(|_| manages).map(|name| name.to_string_lossy().into_owned());
        for Found { skill, .. } in
            found.into_iter().filter(|it| it.registry.as_ref().map_or(manages, |from| from == log_name))
        {
            let kept = all.entry(key_of(&skill)).or_insert_with(|| skill.clone());
            let rank = |skill: &ReportedSkill| STATES.iter().position(|state| *state == skill.state);
            if rank(&skill) < rank(kept) {
                kept.state = skill.state;
            }
            kept.assigned |= skill.assigned;
            kept.projects.extend(project.clone().filter(|name| !kept.projects.contains(name)));
        }
    }
    let mut all: Vec<_> = all.into_values().collect();
    all.sort_by(|a, b| a.name.cmp(&b.name));
    all
}

impl Client {
    fn machine_id(&self, log_name: &str, job: Option<&str>) -> Result<String> {
        if let Some(job) = job {
            return Ok(format!("{:.32}", Hash::of(format!("{log_name}\n{job}")).to_string()));
        }
        let path = super::file(&self.home, "machine.json");
        let mut ids: Ids = read_json(&path)?.unwrap_or_default();
        if !ids.registries.contains_key(log_name) {
            let mut bytes = [0; 16];
            getrandom::fill(&mut bytes).map_err(Error::failed)?;
            ids.registries.insert(log_name.to_owned(), format!("{:032x}", u128::from_le_bytes(bytes)));
            write_json(&path, &ids, Access::Private)?;
        }
        Ok(ids.registries[log_name].clone())
    }

    /// A check-in with no report.
    pub(super) fn sign_of_life(&self, told: &Told, log_size: u64, revision: u64) -> CheckIn {
        let mut check_in = CheckIn::default();
        (check_in.version, check_in.made_at, check_in.log_size, check_in.revision) = (1, now(), log_size, revision);
        (check_in.machine, check_in.digest) = (told.machine.clone(), told.digest.clone());
        check_in
    }

    /// From the last pass.
    pub(super) fn check_in(&self, log_name: &str, how: &Reporting) -> Result<CheckIn> {
        let mut report = MachineReport::default();
        report.managed = self.manager().is_some_and(|setup| setup.key.name() == log_name);
        report.skills = merged(Inventory::read(&self.home)?, log_name, report.managed);
        (how.add_grants)(self, log_name, &mut report.skills);
        if report.skills.len() > ReportedSkill::MOST {
            // A registry's own skills matter most to it.
            report.skills.sort_by_key(|skill| (skill.state == "unmanaged", !skill.is_on_disk()));
            report.left_out = report.skills.drain(ReportedSkill::MOST..).len() as u32;
        }
        for ReportedSkill { name, projects, granted, .. } in &mut report.skills {
            projects.truncate(MOST_IN_A_LIST);
            granted.truncate(MOST_IN_A_LIST);
            projects.iter_mut().chain(granted).chain([name]).for_each(shorten);
        }
        let chosen = || read_skills::<Settings>(&self.config.path).ok()?.machine_label;
        report.label = how.job.clone().or_else(chosen).or_else(|| whoami::hostname().ok()).unwrap_or_default();
        shorten(&mut report.label);
        report.client = env!("CARGO_PKG_VERSION").to_owned();
        let hooked =
            self.agents_set_up().into_iter().filter_map(Hooked::of).filter(|agent| self.check_hooks(*agent).is_ok());
        report.hooks = hooked.map(|agent| agent.name().to_owned()).collect();

        let told = Told {
            machine: self.machine_id(log_name, how.job.as_deref())?,
            digest: format!("{:.32}", Hash::of(serde_json::json!(report).to_string()).to_string()),
            is_current: true,
        };
        let log_size = self.logs.get(log_name)?.head().map_or(0, |head| head.size);
        let revision = self.served(log_name)?.and_then(|served| served.revision).map_or(0, |revision| revision.number);
        let mut check_in = self.sign_of_life(&told, log_size, revision);
        check_in.report = Some(report);
        Ok(check_in)
    }

    /// Sends the report, unless the registry has that one.
    pub(super) fn report_to(
        &self,
        (log_name, url): (&str, &RegistryUrl),
        how: &Reporting,
        has: Option<&Told>,
    ) -> Result<Told> {
        let check_in = self.check_in(log_name, how)?;
        if has.is_none_or(|told| (&told.machine, &told.digest) != (&check_in.machine, &check_in.digest)) {
            let http = self.remote_for_revocations(url)?.http;
            let request = http.request(Method::POST, "/v1/fleet/check-ins").timeout(TIMEOUT).json(&check_in);
            let response = http.send_once(request)?;
            if !response.status().is_success() {
                http.read_json::<()>(response)?;
            }
        }
        Ok(Told { machine: check_in.machine, digest: check_in.digest, is_current: true })
    }
}
