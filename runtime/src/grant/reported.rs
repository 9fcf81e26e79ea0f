//! Names what skills were granted, for a machine's check-in. It gives no secret's value, and no path.

use std::collections::BTreeSet;

use registry_client::Client;
use registry_protocol::api::ReportedSkill;
use serde_json::Value;

use super::Power;
use super::store::{self, Holder};

fn name_of(power: &Power) -> String {
    match (power.variable(), power) {
        (Some(variable), _) => format!("secret:{variable}"),
        (_, Power::Read(_) | Power::Write(_)) => power.kind().to_owned(),
        _ => format!("{}:{}", power.kind(), power.value()),
    }
}

/// The secrets in a skill's configuration entry count too, since a run outside the sandbox gets them.
pub fn add_grants(client: &Client, log_name: &str, skills: &mut [ReportedSkill]) {
    let config: Value = client.read_config().unwrap_or_default();
    for skill in skills.iter_mut().filter(|skill| skill.is_on_disk()) {
        let is_release = !matches!(skill.state.as_str(), "unmanaged" | "unsigned") && skill.version.is_some();
        let mut grants = store::read(client, &skill.name).unwrap_or_default();
        grants.retain(|given| match &given.holder {
            Holder::Release { registry, .. } => is_release && registry == log_name,
            Holder::Content { .. } => !is_release,
            Holder::Own { .. } => false,
        });
        let mut names: BTreeSet<_> = grants.iter().flat_map(|given| given.powers.iter().map(name_of)).collect();
        let primary = grants.iter().find_map(|given| given.primary_env.as_deref());
        let api_key = format!(
            "secret:{}",
            primary.map_or_else(|| format!("skills.entries.{}.apiKey", skill.name), str::to_owned)
        );
        let entry = &config["skills"]["entries"][&skill.name];
        names.extend(entry["env"].as_object().into_iter().flatten().map(|(variable, _)| format!("secret:{variable}")));
        for (value, name) in [(&entry["apiKey"], api_key.as_str()), (&entry["config"]["walletActions"], "wallet")] {
            names.extend((!value.is_null()).then(|| name.to_owned()));
        }
        skill.granted = Vec::from_iter(names);
        // A report has room for only so many.
        skill.granted.sort_by_key(|name| !name.starts_with("secret:"));
    }
}
