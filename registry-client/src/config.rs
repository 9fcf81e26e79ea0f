//! `config.json5`, which people edit. Our edits keep their comments and unknown keys.

use std::path::{Path, PathBuf};

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstRootNode};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::home::{Access, read_text, write_file};
use crate::{Error, RegistryUrl, Result};

#[derive(Deserialize)]
struct File<T> {
    skills: Option<T>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Skills {
    marketplace: Marketplace,
    install: Install,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Install {
    strict_scripts: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Marketplace {
    allow_registries: Vec<RegistryUrl>,
}

#[derive(Debug, Clone)]
pub(crate) struct Config {
    pub(crate) path: PathBuf,
    pub(crate) allowlist: Vec<RegistryUrl>,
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
    json5::from_str(&read(path)?).map_err(|error| unreadable(path, error))
}

/// The `skills` block of a file, as far as `T` has it.
pub(crate) fn read_skills<T: Default + DeserializeOwned>(path: &Path) -> Result<T> {
    Ok(read_whole::<File<T>>(path)?.skills.unwrap_or_default())
}

impl Config {
    pub(crate) fn load(path: PathBuf) -> Result<Self> {
        let skills: Skills = read_skills(&path)?;
        Ok(Self { path, allowlist: skills.marketplace.allow_registries, strict_scripts: skills.install.strict_scripts })
    }

    /// Adds `url` to the allowlist, or takes it off.
    pub(crate) fn set_allowed(&mut self, url: &RegistryUrl, allowed: bool) -> Result<()> {
        *self = Self::load(self.path.clone())?;
        if self.allowlist.contains(url) == allowed {
            return Ok(());
        }
        let root = CstRootNode::parse(&read(&self.path)?, &ParseOptions::default())
            .map_err(|error| unreadable(&self.path, error))?;
        let marketplace = root.object_value_or_set().object_value_or_set("skills").object_value_or_set("marketplace");
        let list = marketplace.array_value_or_set("allowRegistries");
        if allowed {
            list.append(url.to_string().into());
        } else {
            remove(&list, url);
        }
        // Through a link, as dotfile managers make, the real file is replaced and the link stays.
        let real = self.path.canonicalize().unwrap_or_else(|_| self.path.clone());
        write_file(&real, root.to_string().as_bytes(), Access::Private)?;
        *self = Self::load(self.path.clone())?;
        Ok(())
    }
}

fn remove(list: &CstArray, url: &RegistryUrl) {
    for element in list.elements() {
        let text = element.as_string_lit().and_then(|literal| literal.decoded_value().ok());
        if text.is_some_and(|text| text.parse().is_ok_and(|listed: RegistryUrl| listed == *url)) {
            element.remove();
        }
    }
}
