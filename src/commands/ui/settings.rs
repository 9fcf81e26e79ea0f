//! A skill's entry in the configuration. A secret's value goes in, and is never shown.

use registry_client::{Client, Error, Result};
use registry_runtime::{Runtime, Skill};
use serde_json::Value;

use super::page::{self, Reply, Visit};

/// It has a form of its own.
const WALLET_KEY: &str = "walletActions";

pub(super) struct Entry {
    pub(super) key: String,
    /// Each one's kind, its name, and what may be shown of its value.
    pub(super) values: Vec<(&'static str, String, String)>,
}

impl Entry {
    /// None for a skill whose key is another skill's name.
    pub(super) fn of(client: &Client, runtime: &Runtime, skill: &Skill) -> Result<Option<Self>> {
        let Some(key) = runtime.entry_key(skill) else { return Ok(None) };
        let config: Value = client.read_config()?;
        let (entry, mut values) = (&config["skills"]["entries"][key], Vec::new());
        let set = || "set".to_owned();
        if !entry["apiKey"].is_null() {
            values.push((
                "apiKey",
                "apiKey".to_owned(),
                entry["apiKey"]["id"].as_str().map_or_else(set, |id| format!("from {id}")),
            ));
        }
        for kind in ["env", "config"] {
            let names = entry[kind].as_object().into_iter().flat_map(|values| values.keys());
            values.extend(names.filter(|name| *name != WALLET_KEY).map(|name| (kind, name.clone(), set())));
        }
        Ok(Some(Self { key: key.clone(), values }))
    }
}

pub(super) fn change(visit: &Visit) -> Result<Reply> {
    let (runtime, skill) = visit.skill()?;
    let key = runtime.entry_key(&skill).ok_or_else(|| Error::failed("this skill's entry is another skill's"))?;
    let (name, is_removal) = (visit.field("name").trim(), !visit.field("remove").is_empty());
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
    let (below, name) = match visit.field("kind") {
        "apiKey" => (None, "apiKey"),
        kind @ ("env" | "config") if (is_name || is_removal) && name != WALLET_KEY => (Some(kind), name),
        _ => return Err(Error::failed(format!("`{name}` can't be set")).hint("give a name of letters, digits and `_`")),
    };
    let keys: Vec<_> = ["skills", "entries", key].into_iter().chain(below).collect();
    visit.client()?.write_config(&keys, name, (!is_removal).then(|| visit.field("value").into()))?;
    page::done(format!("{name} is {}.", if is_removal { "removed" } else { "set" }), page::skill_link(&skill))
}
