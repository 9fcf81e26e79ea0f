//! Pinned keys and saved tokens.

use std::collections::BTreeMap;

use registry_protocol::RegistryKey;
use registry_protocol::api::Whoami;
use serde::{Deserialize, Serialize};

use super::Client;
use crate::home::{Access, Home, read_json, write_json};
use crate::net::address::RegistryUrl;
use crate::net::connection::Connection;
use crate::registry::remote::Remote;
use crate::{Error, ErrorKind, Result};

/// An allowlisted registry. Nothing is installed from it until it has a key.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Trusted {
    /// The registry's own address, even if it is reached through a mirror.
    pub url: RegistryUrl,
    /// The key that its releases and log are verified against.
    pub key: Option<RegistryKey>,
    /// Whether there is a token to send to it, or to its mirror. The token may have expired.
    pub signed_in: bool,
    /// How it is reached.
    #[serde(flatten)]
    pub connection: Connection,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Pin {
    pub(crate) key: Option<RegistryKey>,
    #[serde(flatten)]
    pub(crate) connection: Connection,
}

#[derive(Clone, Serialize, Deserialize)]
struct ByRegistry<T> {
    registries: BTreeMap<RegistryUrl, T>,
}

pub(crate) const PINS: &str = "pins.json";
pub(crate) const TOKENS: &str = "tokens.json";

pub(crate) fn load<T: serde::de::DeserializeOwned>(home: &Home, file: &str) -> Result<BTreeMap<RegistryUrl, T>> {
    Ok(read_json::<ByRegistry<T>>(&home.state.join(file))?.map(|file| file.registries).unwrap_or_default())
}

fn save<T: Serialize + Clone>(home: &Home, file: &str, registries: &BTreeMap<RegistryUrl, T>) -> Result<()> {
    write_json(&home.state.join(file), &ByRegistry { registries: registries.clone() }, Access::Private)
}

impl Client {
    /// Rereads the files under a lock, so that two commands at once both take effect.
    fn edit(&mut self, change: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let _lock = self.home.lock("trust")?;
        let pins = load(&self.home, PINS)?;
        let tokens = load(&self.home, TOKENS)?;
        self.pins = pins;
        self.tokens = tokens;
        self.open_remotes().clear();
        change(self)?;
        save(&self.home, PINS, &self.pins)?;
        save(&self.home, TOKENS, &self.tokens)
    }

    /// The pin for `url`, with this process's connection settings made lasting.
    fn pin_mut(&mut self, url: &RegistryUrl) -> Result<&mut Pin> {
        let mut connection = self.connection(url, true);
        connection.check(connection.place(url))?;
        connection.ca_file =
            connection.ca_file.map(|path| path.canonicalize().map_err(Error::io("read", &path))).transpose()?;
        let pin = self.pins.entry(url.clone()).or_default();
        pin.connection = connection;
        Ok(pin)
    }

    /// Allowlists a registry and pins its key, without contacting it. A pin changes only to a key that it is known to have
    /// signed in, or with `reset`, which also forgets the log's head and rotations. Revocations always stay.
    pub fn trust(&mut self, url: &RegistryUrl, key: &RegistryKey, reset: bool) -> Result<()> {
        self.edit(|client| {
            let log = client.logs.get(key.name())?;
            let is_same = |pinned: &RegistryKey| {
                pinned == key || [pinned, key].iter().all(|key| log.keys().any(|known| known == *key))
            };
            for (other, pin) in &mut client.pins {
                let Some(pinned) = &mut pin.key else { continue };
                // Lockfiles find a registry by its log name, so a second key must not be able to answer to it.
                if other != url && pinned.name() != key.name() {
                    continue;
                }
                if !reset && !is_same(pinned) {
                    let hint =
                        format!("if its operator confirms the new key, run `registry trust reset {url} --key KEY`");
                    return Err(Error::new(
                        ErrorKind::Untrusted,
                        format!("{other} is pinned to another key: {pinned}"),
                    )
                    .hint(hint));
                }
                pinned.clone_from(key);
            }
            client.pin_mut(url)?.key = Some(key.clone());
            if reset {
                client.cache().forget_releases(key.name())?;
                client.forget_revision(key.name())?;
                client.logs.forget_hashes(key.name());
                drop(std::fs::remove_file(client.logs.revoked_names_path(key.name())));
                client.logs.edit(key.name(), |log| {
                    log.reset();
                    Ok(())
                })?;
            }
            client.config.set_allowed(url, true)
        })
    }

    /// Checks that the registry at `url` answers to `key`, then trusts it. The key may be older or newer than a pinned one.
    pub fn confirm_and_trust(&mut self, url: &RegistryUrl, key: &RegistryKey) -> Result<()> {
        let remote = self.introduce(url, None)?;
        let url = &self.origin_of(url).clone();
        if !remote.answers_to(key)? {
            return Err(Error::new(ErrorKind::Untrusted, format!("{url} has another key: {}", remote.info()?.key))
                .hint("check the URL and the key with its operator"));
        }
        if self.key(url).is_some_and(|pinned| pinned != key && pinned.name() == key.name()) {
            self.remote_at(url)?.refresh_log()?;
        }
        self.trust(url, key, false)
    }

    /// Takes a registry off the allowlist, and forgets its key and token. Installed skills stay.
    pub fn distrust(&mut self, url: &RegistryUrl) -> Result<()> {
        self.edit(|client| {
            let mirror = client.pins.get(url).and_then(|pin| pin.connection.mirror.clone());
            client.tokens.retain(|other, _| Some(other) != mirror.as_ref());
            if client.pins.remove(url).is_none() && !client.config.allowlist.contains(url) {
                return Err(Error::failed(format!("{url} is not trusted")).hint("`registry trust list` shows what is"));
            }
            client.tokens.remove(url);
            client.config.set_allowed(url, false)
        })
    }

    /// A registry that the user has just named, to ask for its key or to sign in. Nothing can be installed from it.
    pub fn introduce(&self, url: &RegistryUrl, token: Option<&str>) -> Result<Remote> {
        self.policies.check_registry(url)?;
        let origin = self.origin_of(url);
        let connection = self.connection(self.origin_of(url), true);
        self.policies.check_registry(connection.place(origin))?;
        Remote::new(origin.clone(), None, token.map(str::to_owned), &connection, &self.logs)
    }

    /// A registry to sign in to. One that is reached through a mirror is refused, since a token is for one server.
    pub fn approach(&self, url: &RegistryUrl, token: Option<&str>) -> Result<Remote> {
        match self.connection(url, true).mirror {
            Some(mirror) => Err(Error::failed(format!(
                "{url} is reached through {mirror}, which has its own accounts"
            ))
            .hint(format!("run `registry login {mirror}`, or first `registry trust add {url} --key KEY --no-mirror`"))),
            None => self.introduce(url, token),
        }
    }

    /// Saves a token, once the registry has accepted it.
    pub fn login(&mut self, url: &RegistryUrl, token: &str) -> Result<Whoami> {
        let token = token.trim();
        let user = self.approach(url, Some(token))?.whoami()?;
        self.edit(|client| {
            client.tokens.insert(url.clone(), token.to_owned());
            if client.origin_of(url) == url { client.pin_mut(url).map(drop) } else { Ok(()) }
        })?;
        Ok(user)
    }

    /// The chosen registry, or its mirror, with the token that [`logout`](Self::logout) would forget.
    #[doc(hidden)]
    pub fn saved_login(&self) -> Result<Option<Remote>> {
        let origin = self.chosen_url()?;
        let url = self.connection(&origin, false).place(&origin).clone();
        self.tokens.get(&url).map(|token| self.introduce(&url, Some(token))).transpose()
    }

    /// Forgets the saved token of the chosen registry, and says which registry that was.
    pub fn logout(&mut self) -> Result<RegistryUrl> {
        let origin = self.chosen_url()?;
        let url = self.connection(&origin, false).place(&origin).clone();
        self.edit(|client| {
            client.tokens.remove(&url).map(drop).ok_or_else(|| Error::failed(format!("no token is saved for {url}")))
        })?;
        Ok(url)
    }
}
