//! Reads and changes the user's configuration file.

use std::path::Path;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Client;
use crate::Result;
use crate::settings::config::read_whole;
use crate::sources::git::Repository;

impl Client {
    /// The configuration file in use. It may not exist yet.
    pub fn config_path(&self) -> &Path {
        &self.config.path
    }

    /// The configuration file, as far as `T` has it.
    #[doc(hidden)]
    pub fn read_config<T: DeserializeOwned>(&self) -> Result<T> {
        read_whole(&self.config.path)
    }

    /// Sets `key` in the object at `keys`, or with `None` removes it. Comments and other keys stay.
    #[doc(hidden)]
    pub fn write_config(&mut self, keys: &[&str], key: &str, value: Option<Value>) -> Result<()> {
        let _lock = self.home.lock("trust")?;
        self.config.set(keys, key, value)
    }

    /// The git repositories that a lockfile may name.
    pub fn trusted_git(&self) -> &[String] {
        &self.config.allowed_git
    }

    /// Adds a repository to those, or takes it off. Gives its address as it is listed.
    pub fn trust_git(&mut self, address: &str, is_trusted: bool) -> Result<String> {
        let (_lock, shown) = (self.home.lock("trust")?, Repository::typed(address).plain()?.shown);
        self.config.set_listed("allowGit", &shown, is_trusted, |text| Repository::new(text).shown == shown)?;
        Ok(shown)
    }
}
