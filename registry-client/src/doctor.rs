//! Checks what must work for the guarantee to hold on this machine.

use std::fs::TryLockError;

use crate::agents::Hooked;
use crate::client::Client;
use crate::home::now;
use crate::net::address::RegistryUrl;
use crate::settings::options::Options;
use crate::sync::Status;
use crate::{Agent, Error, Result};

const MOST_SKEW_SECONDS: i64 = 120;

/// One thing that was checked. A failure's hint is the remedy.
#[derive(Debug)]
pub struct Check {
    pub name: String,
    pub result: Result<String>,
}

impl Check {
    pub fn new(name: impl ToString, result: Result<String>) -> Self {
        Self { name: name.to_string(), result }
    }

    /// All but the sandbox, which is the runtime's.
    pub fn all(options: Options) -> Vec<Self> {
        let (client, faults) = match Client::open_despite_policies(options) {
            Ok(opened) => opened,
            Err(error) => return vec![Self::new("settings", Err(error))],
        };
        let mut checks: Vec<_> = faults.into_iter().map(|fault| Self::new("settings", Err(fault))).collect();
        checks.extend(client.policies.check_readable(None).err().map(|fault| Self::new("settings", Err(fault))));
        let registries = client.registries();
        if registries.is_empty() {
            let error = Error::failed("no registry is allowlisted with a pinned key");
            checks.push(Self::new("trust", Err(error.hint("run `registry login URL --key KEY`"))));
        }
        for (log_name, url) in &registries {
            client.check_registry(log_name, url, &mut checks);
        }
        let Some(manager) = client.manager() else {
            checks.push(Self::new(
                "setup",
                Err(Error::failed("no registry manages this machine").hint("run `registry setup`")),
            ));
            return checks;
        };
        checks.push(Self::new(
            "setup",
            match registries.contains_key(manager.key.name()) {
                true => Ok(format!("{} manages this machine", manager.registry)),
                false => {
                    Err(Error::failed(format!("{} manages this machine, but is no longer trusted", manager.registry))
                        .hint("trust it again, or run `registry setup --remove`"))
                }
            },
        ));
        client.check_agents(&mut checks);
        checks.push(Self::new("service", client.check_service()));
        checks.push(Self::new("sync", client.check_last_sync()));
        checks
    }
}

impl Client {
    fn check_registry(&self, log_name: &str, url: &RegistryUrl, checks: &mut Vec<Check>) {
        let asked = self.remote_for_revocations(url).and_then(|remote| Ok((remote.refresh_log()?.head, remote)));
        let (head, remote) = match asked {
            Ok(asked) => asked,
            Err(error) => return checks.push(Check::new("trust", Err(error))),
        };
        checks.push(Check::new("trust", Ok(format!("{url} answers to its pinned key"))));

        let place = &remote.http.url;
        let manages = self.manager().is_some_and(|setup| setup.key.name() == log_name);
        let login = format!("run `registry login {place}`");
        checks.push(Check::new(
            "sign-in",
            match remote.http.token {
                Some(_) => {
                    remote.whoami().map(|user| format!("{} at {place}", user.handle)).map_err(|error| error.hint(login))
                }
                None if manages => Err(Error::failed(format!(
                    "you are not signed in to {place}, so you get only what is assigned to everyone"
                ))
                .hint(login)),
                None => Ok(format!("not signed in to {place}")),
            },
        ));

        // A mirror's head is as old as its last bundle, so it can only show that this clock is behind.
        let ahead = (now() - head.time) / 1000;
        let is_off = ahead < -MOST_SKEW_SECONDS || (ahead > MOST_SKEW_SECONDS && remote.stand_in().is_none());
        let clock = match is_off {
            true => Err(Error::failed(format!("this machine's clock is {} seconds from that of {url}", ahead.abs()))
                .hint("turn on automatic time; if it is right here, tell the registry's operator")),
            false => self.policies.check_head(log_name, url, head.time).map(|()| format!("it agrees with {url}")),
        };
        checks.push(Check::new("clock", clock));
    }

    fn check_agents(&self, checks: &mut Vec<Check>) {
        let set_up = self.agents_set_up();
        for agent in set_up.iter().filter_map(|agent| Hooked::of(*agent)) {
            checks.push(Check::new("hooks", self.check_hooks(agent)));
        }
        let installed = crate::state::home_folder().map(|home| Agent::installed(&home)).unwrap_or_default();
        for agent in installed.iter().filter(|agent| !set_up.contains(agent) && Hooked::of(**agent).is_some()) {
            let error = Error::failed(format!("{} is installed, but not set up", agent.name()));
            checks.push(Check::new("hooks", Err(error.hint(format!("run `registry setup --agent {}`", agent.name())))));
        }
    }

    fn check_service(&self) -> Result<String> {
        if matches!(self.home.lock_file("watch")?.try_lock_shared(), Err(TryLockError::WouldBlock)) {
            return Ok("`registry sync --watch` is running".to_owned());
        }
        Err(Error::failed(
            "`registry sync --watch` is not running, so a revocation waits until an agent starts or uses a skill",
        )
        .hint("run `registry setup`; where there is no service manager, run `registry sync --watch` yourself"))
    }

    fn check_last_sync(&self) -> Result<String> {
        let status = Status::read(&self.home);
        if status.started_at == 0 {
            return Err(Error::failed("there has been no sync yet").hint("run `registry sync`"));
        }
        let pending = status.pending.len();
        match status.report().errors.into_iter().next() {
            Some(error) => {
                Err(Error::failed(format!("the last sync failed: {error}")).hint("`registry sync` says more"))
            }
            None if pending > 0 => Ok(format!("{pending} waiting for `registry approve`")),
            None => Ok("nothing waits".to_owned()),
        }
    }
}
