//! The user's settings, and which registry a command goes to.

pub(crate) mod author;
mod config;
pub(crate) mod mirror;
mod revoked;
pub(crate) mod served;
pub(crate) mod trust;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use registry_protocol::{RegistryKey, SkillName};
use registry_scanner::Policy;

use self::served::Setup;
use self::trust::{Pin, Trusted};
use crate::home::Home;
use crate::net::address::RegistryUrl;
use crate::net::connection::Connection;
use crate::registry::bundle::Bundle;
use crate::registry::cache::{Cache, ContentIndex};
use crate::registry::log::Logs;
use crate::registry::remote::{Remote, not_trusted};
use crate::settings::config::Config;
use crate::settings::options::Options;
use crate::settings::policy::Policies;
use crate::{Error, ErrorKind, Result};

/// One user's configuration, pinned keys and tokens. Start here.
pub struct Client {
    pub(crate) options: Options,
    pub(crate) home: Home,
    pub(crate) config: Config,
    pub(crate) pins: BTreeMap<RegistryUrl, Pin>,
    pub(crate) tokens: BTreeMap<RegistryUrl, String>,
    /// The user's own `policy.toml`, which can make rules stricter than a registry has them.
    pub(crate) policy: Policy,
    pub(crate) policies: Policies,
    pub(crate) machine_setup: Option<Setup>,
    pub(crate) user_setup: Option<Setup>,
    /// For each log name, when a head last vouched for the policy that is known here.
    pub(crate) confirmed_at: BTreeMap<String, i64>,
    pub(crate) logs: Logs,
    pub(crate) bundle: Option<Arc<Bundle>>,
    /// Kept so that their connections are used again.
    remotes: Mutex<BTreeMap<RegistryUrl, Remote>>,
    cached_contents: ContentIndex,
}

/// Whether one of several registries has what it was asked for.
pub(crate) fn exists<T>(reply: Result<T>) -> Result<bool> {
    match reply {
        Err(error) if error.kind == ErrorKind::NotFound => Ok(false),
        other => other.map(|_| true).map_err(|error| error.hint("try again, or pick another with --registry URL")),
    }
}

fn several(what: &str, urls: &[RegistryUrl]) -> Error {
    let urls: Vec<_> = urls.iter().map(ToString::to_string).collect();
    Error::failed(format!("{what}: {}", urls.join(", "))).hint("pick one with --registry URL")
}

impl Client {
    /// Reads the configuration and the saved trust. It contacts nothing.
    pub fn open(options: Options) -> Result<Self> {
        let (client, faults) = Self::open_despite_policies(options)?;
        faults.into_iter().next().map_or(Ok(client), Err)
    }

    /// Leaves out each policy that can't be read, and gives those errors. Only an audit may go on after one.
    pub(crate) fn open_despite_policies(options: Options) -> Result<(Self, Vec<Error>)> {
        let home = Home::locate(options.home.as_deref())?;
        let own = home.config.join("config.json5");
        let mut policies = Policies::default();
        let mut faults = Vec::new();
        faults.extend(policies.add_machine().err());
        if let Some(file) = &options.policy_file {
            faults.extend(file.metadata().map_err(Error::io("read", file)).and_then(|_| policies.add_only(file)).err());
        }
        for file in [Some(&own), options.config.as_ref()].into_iter().flatten() {
            faults.extend(policies.add(file).err());
        }
        let policy_file = home.config.join("policy.toml");
        let policy = if policy_file.exists() { Policy::load(&policy_file) } else { Ok(Policy::default()) };
        let policy = policy.unwrap_or_else(|error| {
            faults.push(Error::failed(error));
            Policy::default()
        });
        let (path, pins) = (options.config.clone().unwrap_or(own), trust::load::<Pin>(&home, trust::PINS)?);
        // A slip in that file must not stop a quarantine.
        let config = Config::load(path.clone()).unwrap_or_else(|error| {
            faults.retain(|fault| fault.message != error.message);
            faults.insert(0, error);
            Config { path, allowlist: pins.keys().cloned().collect(), allowed_git: Vec::new(), strict_scripts: true }
        });
        let mut client = Self {
            bundle: options.bundle.as_deref().map(Bundle::at).transpose()?.map(Arc::new),
            policies,
            machine_setup: None,
            user_setup: None,
            confirmed_at: BTreeMap::new(),
            logs: Logs::new(home.clone()),
            config,
            pins,
            tokens: trust::load(&home, trust::TOKENS)?,
            policy,
            remotes: Mutex::default(),
            cached_contents: Mutex::default(),
            home,
            options,
        };
        faults.extend(client.read_served());
        if client.options.connection.mirror.is_some() && client.options.registry.is_none() {
            // Left unsaid, the registry that it mirrors would be contacted after all.
            let [only] = Vec::from_iter(client.allowlist())[..] else {
                return Err(Error::failed("a mirror is given, but not the registry that it is of")
                    .hint("set REGISTRY_URL beside REGISTRY_MIRROR"));
            };
            client.options.registry = Some(only.clone());
        }
        Ok((client, faults))
    }

    /// What the user should know of their sources, such as that a mirror is behind. Each is given once.
    pub fn take_warnings(&self) -> Vec<String> {
        self.logs.take_warnings()
    }

    /// The registry that `url` is the saved mirror of, or else `url`.
    pub(crate) fn origin_of<'a>(&'a self, url: &'a RegistryUrl) -> &'a RegistryUrl {
        let mirrored = |origin: &&RegistryUrl| self.connection(origin, false).mirror.as_ref() == Some(url);
        self.allowlist().into_iter().find(mirrored).unwrap_or(url)
    }

    /// The allowlisted registry that a bundle claims to be from, and its pinned key.
    pub(crate) fn origin_of_bundle(&self, log_name: &str) -> Result<(&RegistryUrl, &RegistryKey)> {
        let pinned = self.allowlist().into_iter().filter_map(|url| Some((url, self.key(url)?)));
        pinned.filter(|(_, key)| key.name() == log_name).max_by_key(|(url, _)| self.is_chosen(url)).ok_or_else(|| {
            Error::new(ErrorKind::Untrusted, format!("the bundle is from `{log_name:.100}`, a registry that you don't trust"))
                .hint("if you do, get its key from its operator, never from the bundle, and run `registry trust add URL --key KEY`")
        })
    }

    pub(crate) fn cache(&self) -> Cache<'_> {
        Cache(&self.home.cache, &self.cached_contents)
    }

    pub(crate) fn open_remotes(&self) -> MutexGuard<'_, BTreeMap<RegistryUrl, Remote>> {
        self.remotes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn is_chosen(&self, url: &RegistryUrl) -> bool {
        self.options.registry.as_ref() == Some(url)
    }

    fn allowlist(&self) -> BTreeSet<&RegistryUrl> {
        let mut urls: BTreeSet<_> = self.config.allowlist.iter().collect();
        // Naming a registry is not enough to trust it: its key must be given too.
        if self.options.key.is_some()
            && let Some(url) = &self.options.registry
        {
            urls.insert(url);
        }
        urls
    }

    pub(crate) fn key(&self, url: &RegistryUrl) -> Option<&RegistryKey> {
        // A key from the command line applies only to the registry named there.
        if self.is_chosen(url)
            && let Some(key) = &self.options.key
        {
            return Some(key);
        }
        // A pin stops counting once its registry is taken off the allowlist.
        if !self.config.allowlist.contains(url) {
            return None;
        }
        self.pins.get(url)?.key.as_ref()
    }

    fn token(&self, url: &RegistryUrl) -> Option<&String> {
        let is_only = self.options.registry.is_none() && self.allowlist() == BTreeSet::from([url]);
        let is_meant = self.is_chosen(url) || is_only;
        // A token goes only to the server that it was given for, so a mirror never gets the registry's.
        if let Some(mirror) = self.connection(url, false).mirror {
            if (is_meant || self.is_chosen(&mirror))
                && let Some(token) = &self.options.mirror_token
            {
                return Some(token);
            }
            if self.is_chosen(&mirror)
                && let Some(token) = &self.options.token
            {
                return Some(token);
            }
            return self.tokens.get(&mirror);
        }
        if is_meant && let Some(token) = &self.options.token {
            return Some(token);
        }
        self.tokens.get(url)
    }

    pub(crate) fn connection(&self, url: &RegistryUrl, is_named: bool) -> Connection {
        let mut given = self.options.connection.clone();
        given.allow_http &= is_named || self.is_chosen(url);
        // A mirror from the command line stands in only for the registry named there.
        if !self.is_chosen(url) {
            given.mirror = None;
        }
        let mut connection = self.pins.get(url).map_or(given.clone(), |pin| given.or(&pin.connection));
        // Naming a registry as its own mirror cancels a saved one.
        if connection.mirror.as_ref() == Some(url) {
            connection.mirror = None;
        }
        connection
    }

    /// The allowlist.
    pub fn trusted(&self) -> Vec<Trusted> {
        let describe = |url: &RegistryUrl| Trusted {
            url: url.clone(),
            key: self.key(url).cloned(),
            signed_in: self.token(url).is_some(),
            connection: self.connection(url, false),
        };
        self.allowlist().into_iter().map(describe).collect()
    }

    /// Signing in to a registry is enough to browse it and publish to it, though not to install from it.
    pub(crate) fn remote_at(&self, url: &RegistryUrl) -> Result<Remote> {
        let url = self.origin_of(url);
        self.check_known(url)?;
        self.policies.check_registry(url)?;
        if self.bundle.is_none() {
            self.policies.check_registry(self.connection(url, false).place(url))?;
        }
        self.remote_for_revocations(url)
    }

    fn check_known(&self, url: &RegistryUrl) -> Result<()> {
        if self.allowlist().contains(url) || self.token(url).is_some() {
            Ok(())
        } else {
            Err(not_trusted(url, "is not on your allowlist"))
        }
    }

    /// The same, whatever a policy says of that registry: none may stop a revocation check.
    pub(crate) fn remote_for_revocations(&self, url: &RegistryUrl) -> Result<Remote> {
        let url = self.origin_of(url);
        if let Some(remote) = self.open_remotes().get(url) {
            return Ok(remote.clone());
        }
        self.check_known(url)?;
        let mut connection = self.connection(url, false);
        connection.allow_http |= self.bundle.is_some();
        let mut remote =
            Remote::new(url.clone(), self.key(url).cloned(), self.token(url).cloned(), &connection, &self.logs)?;
        remote.bundle.clone_from(&self.bundle);
        self.open_remotes().insert(url.clone(), remote.clone());
        Ok(remote)
    }

    /// The chosen registry, or else the allowlisted ones, or else those signed in to. Two URLs of one key count once.
    fn candidates(&self) -> Result<Vec<RegistryUrl>> {
        let mut urls: Vec<&RegistryUrl> = self.options.registry.iter().map(|url| self.origin_of(url)).collect();
        if urls.is_empty()
            && let Some(bundle) = &self.bundle
        {
            urls.push(self.origin_of_bundle(&bundle.log_name)?.0);
        }
        if urls.is_empty() {
            for url in self.allowlist() {
                if !urls.iter().any(|other| self.key(url).is_some() && self.key(other) == self.key(url)) {
                    urls.push(url);
                }
            }
        }
        if urls.is_empty() {
            urls.extend(self.tokens.keys());
        }
        if urls.is_empty() {
            return Err(Error::new(ErrorKind::Untrusted, "no registry is on your allowlist")
                .hint("run `registry trust add URL --key KEY`, or the `registry login` line that the server printed"));
        }
        let is_allowed = |url: &&RegistryUrl| self.policies.check_registry(url).is_ok();
        if urls.iter().any(is_allowed) {
            urls.retain(is_allowed);
        }
        Ok(urls.into_iter().cloned().collect())
    }

    pub(crate) fn chosen_url(&self) -> Result<RegistryUrl> {
        let mut signed_in = BTreeSet::new();
        if self.options.registry.is_none() {
            for url in self.tokens.keys() {
                signed_in.insert(self.origin_of(url).clone());
            }
        }
        let signed_in = Vec::from_iter(signed_in);
        let urls = if signed_in.is_empty() || self.options.token.is_some() { self.candidates()? } else { signed_in };
        if let [url] = &urls[..] { Ok(url.clone()) } else { Err(several("you use several registries", &urls)) }
    }

    /// The registry to publish to: the chosen one, or the only one signed in to, or the only one.
    pub fn remote(&self) -> Result<Remote> {
        self.remote_at(&self.chosen_url()?)
    }

    /// The registries to search.
    pub fn remotes(&self) -> Result<Vec<Remote>> {
        self.candidates()?.iter().map(|url| self.remote_at(url)).collect()
    }

    /// The one registry that offers `name`. If one can't be asked, that is an error: it may be the rightful source.
    pub fn locate(&self, name: &SkillName) -> Result<Remote> {
        self.locate_by(name, |remote| exists(remote.skill(name)))
    }

    pub(crate) fn locate_by(&self, name: &SkillName, offers: impl Fn(&Remote) -> Result<bool>) -> Result<Remote> {
        let remotes = self.remotes()?;
        let mut offering = Vec::new();
        for remote in &remotes {
            if remotes.len() == 1 || offers(remote)? {
                offering.push(remote.url().clone());
            }
        }
        match &offering[..] {
            [] => Err(Error::new(ErrorKind::NotFound, format!("none of your registries has `{name}`"))
                .hint("try `registry search`")),
            [url] => self.remote_at(url),
            _ => Err(several(&format!("`{name}` is offered by several registries"), &offering)),
        }
    }

    /// The allowlisted registry with this log name and its key, wherever it has moved since it was at `url`.
    pub(crate) fn by_identity(&self, log_name: &str, url: &RegistryUrl) -> Result<(&RegistryUrl, &RegistryKey)> {
        let pinned = self.allowlist().into_iter().filter_map(|other| Some((other, self.key(other)?)));
        let best = pinned
            .filter(|(_, key)| key.name() == log_name)
            .max_by_key(|(other, _)| (self.is_chosen(other), *other == url));
        best.ok_or_else(|| match self.key(url) {
            Some(key) => Error::new(
                ErrorKind::Untrusted,
                format!("the skill is from `{log_name}`, but {url} is pinned as `{}`", key.name()),
            )
            .hint("trust the registry that it came from, or install it anew with --registry URL"),
            None => not_trusted(url, "is not allowlisted with a pinned key"),
        })
    }
}
