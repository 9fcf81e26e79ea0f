//! `config.json5`, which people edit. Our edits keep their comments and unknown keys.

use std::path::{Path, PathBuf};

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstRootNode};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::home::{Access, check_not_newer, read_text, write_file};
use crate::net::address::RegistryUrl;
use crate::sources::git::Repository;
use crate::{Error, Result};

#[derive(Deserialize, JsonSchema)]
struct File<T> {
    skills: Option<T>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Skills {
    marketplace: Marketplace,
    install: Install,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Install {
    /// Makes any change to a script need approval.
    strict_scripts: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Marketplace {
    /// The registries that skills may come from, once their keys are pinned. `registry trust add` writes it.
    #[schemars(with = "Vec<String>")]
    allow_registries: Vec<RegistryUrl>,
    /// The git repositories that a lockfile may name. `registry trust git` writes it.
    allow_git: Vec<String>,
}

#[derive(Debug, Clone)]
pub(crate) struct Config {
    pub(crate) path: PathBuf,
    pub(crate) allowlist: Vec<RegistryUrl>,
    pub(crate) allowed_git: Vec<String>,
    pub(crate) strict_scripts: bool,
}

fn unreadable(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::failed(format!("{} is not a valid configuration: {cause}", path.display())).hint("correct it; it is JSON5")
}

fn read(path: &Path) -> Result<String> {
    Ok(read_text(path)?.filter(|text| !text.trim().is_empty()).unwrap_or_else(|| "{\n  \"version\": 1\n}\n".to_owned()))
}

/// A missing file is an empty one.
pub(crate) fn read_whole<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let text = read(path)?;
    check_not_newer(path, &text)?;
    json5::from_str(&text).map_err(|error| unreadable(path, error))
}

/// The `skills` block of a file, as far as `T` has it.
pub(crate) fn read_skills<T: Default + DeserializeOwned>(path: &Path) -> Result<T> {
    Ok(read_whole::<File<T>>(path)?.skills.unwrap_or_default())
}

/// A configuration file's text, after a change to the object at `keys`, which is made if it is missing.
pub(crate) fn edited(path: &Path, keys: &[&str], change: impl FnOnce(CstObject)) -> Result<String> {
    let root = CstRootNode::parse(&read(path)?, &ParseOptions::default()).map_err(|error| unreadable(path, error))?;
    change(keys.iter().fold(root.object_value_or_set(), |object, key| object.object_value_or_set(key)));
    Ok(root.to_string())
}

/// Adds `item` to a list, unless it is there.
pub(crate) fn listed(object: &CstObject, list: &str, item: &str) {
    let list = object.array_value_or_set(list);
    if !list.elements().iter().any(|element| text_of(element).as_deref() == Some(item)) {
        list.append(item.into());
    }
}

pub(crate) fn text_of(node: &CstNode) -> Option<String> {
    node.as_string_lit()?.decoded_value().ok()
}

impl Config {
    pub(crate) fn load(path: PathBuf) -> Result<Self> {
        let Skills { marketplace, install } = read_skills(&path)?;
        let Marketplace { allow_registries: allowlist, allow_git: allowed_git } = marketplace;
        Ok(Self { path, allowlist, allowed_git, strict_scripts: install.strict_scripts })
    }

    pub(crate) fn allows_git(&self, repository: &Repository) -> bool {
        self.allowed_git.iter().any(|address| Repository::new(address).shown == repository.shown)
    }

    /// Changes the object at `keys`, which is made if it is missing.
    fn edit(&mut self, keys: &[&str], change: impl FnOnce(CstObject)) -> Result<()> {
        let text = edited(&self.path, keys, change)?;
        // Through a link, as dotfile managers make, the real file is replaced and the link stays.
        let real = self.path.canonicalize().unwrap_or_else(|_| self.path.clone());
        write_file(&real, text.as_bytes(), Access::Private)?;
        *self = Self::load(self.path.clone())?;
        Ok(())
    }

    /// Sets `key` in the object at `keys`, or with `None` removes it.
    pub(crate) fn set(&mut self, keys: &[&str], key: &str, value: Option<Value>) -> Result<()> {
        self.edit(keys, |object| {
            // Of two equal keys, a reader would take the last.
            let is_named = |name: jsonc_parser::cst::ObjectPropName| name.decoded_value().is_ok_and(|name| name == key);
            let mut old = object.properties().into_iter().filter(|old| old.name().is_some_and(is_named));
            match (old.next(), value.map(to_input)) {
                (Some(old), Some(value)) => old.set_value(value),
                (Some(old), None) => old.remove(),
                (None, Some(value)) => _ = object.append(key, value),
                (None, None) => {}
            }
            for duplicate in old {
                duplicate.remove();
            }
        })
    }

    /// Adds `item` to a list under `skills.marketplace`, or takes away every spelling of it.
    pub(crate) fn set_listed(
        &mut self,
        list: &str,
        item: &str,
        is_listed: bool,
        is_same: impl Fn(&str) -> bool,
    ) -> Result<()> {
        self.edit(&["skills", "marketplace"], |marketplace| {
            let list = marketplace.array_value_or_set(list);
            for element in list.elements() {
                if text_of(&element).is_some_and(|text| is_same(&text)) {
                    element.remove();
                }
            }
            if is_listed {
                list.append(item.into());
            }
        })
    }

    /// Adds `url` to the allowlist, or takes it off.
    pub(crate) fn set_allowed(&mut self, url: &RegistryUrl, allowed: bool) -> Result<()> {
        *self = Self::load(self.path.clone())?;
        if self.allowlist.contains(url) == allowed {
            return Ok(());
        }
        self.set_listed("allowRegistries", &url.to_string(), allowed, |text| {
            text.parse().is_ok_and(|it: RegistryUrl| it == *url)
        })
    }
}

pub(crate) fn to_input(value: Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text),
        Value::Array(items) => CstInputValue::Array(items.into_iter().map(to_input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.into_iter().map(|(key, it)| (key, to_input(it))).collect())
        }
    }
}

/// The JSON Schemas of the parts of the configuration that this crate reads.
#[doc(hidden)]
pub fn config_schemas() -> [Value; 2] {
    #[derive(JsonSchema)]
    #[allow(dead_code, reason = "it is only described")]
    struct Governed {
        policy: super::policy::Block,
        /// The registries whose reviewers approve assigned skills for you. Only your own file and the machine's count.
        #[serde(rename = "centralApproval")]
        central_approval: Vec<String>,
        /// What this machine is called in its check-ins, in place of its host name.
        #[serde(rename = "machineLabel")]
        machine_label: String,
    }
    [schemars::schema_for!(File<Skills>), schemars::schema_for!(File<Governed>)].map(Value::from)
}
