//! Makes a skill's grant, and tells how much of it is in force.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use registry_client::DenyList;
use registry_protocol::CapabilityId;
use serde::Serialize;

use crate::grant::store::{self, Given, Holder};
use crate::grant::{Boundaries, Grant, Power, Refusal, sensitive_files_in, variable_of};
use crate::needs::{api_key, from_host};
use crate::settings::Settings;
use crate::{Condition, Error, ErrorKind, Result, Runtime, Skill};

/// How a skill's grant stands now.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Standing {
    /// What its scripts get.
    pub granted: Grant,
    /// What was granted and doesn't count now, and why: the skill has changed, or a policy or a folder has.
    pub suspended: Vec<Refusal>,
    #[serde(skip)]
    given: Option<Given>,
}

/// With its links resolved as far as it exists.
fn real_path(path: &Path) -> PathBuf {
    let whole = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let real =
        whole.ancestors().find_map(|above| Some(above.canonicalize().ok()?.join(whole.strip_prefix(above).ok()?)));
    real.as_ref().unwrap_or(&whole).components().collect()
}

/// An installed skill counts only as it was installed.
fn holder_of(skill: &Skill) -> Result<Holder> {
    let (name, examined) = (&skill.name, &skill.examined);
    let reinstall = format!("install it again with `registry install {name}`, with --overwrite if it was edited");
    match (skill.source, &examined.release) {
        _ if skill.own => Ok(Holder::Own { path: skill.path.clone() }),
        (Condition::Unmanaged | Condition::Unsigned, _) => Holder::of_content(&skill.path),
        (Condition::Verified, _) if examined.has_bytecode => {
            Err(Error::new(ErrorKind::Modified, format!("`{name}` has a __pycache__, which nobody signed; delete it")))
        }
        (Condition::Verified, Some(release)) if examined.approved => Ok(Holder::Release {
            registry: release.registry.clone(),
            owner: release.owner.clone(),
            signer: release.signer.clone(),
        }),
        (Condition::Verified, _) => Err(Error::new(
            ErrorKind::NeedsApproval,
            format!("you did not install this version of `{name}` in its folder"),
        )
        .hint(reinstall)),
        _ => Err(Error::new(ErrorKind::Modified, format!("`{name}` is not as it was installed")).hint(reinstall)),
    }
}

/// What a policy's rules know a power as.
fn capabilities_of(power: &Power, grant: &Grant, deny: &DenyList) -> Result<Vec<CapabilityId>> {
    let sends = |secret: &str, host: &crate::grant::Host| CapabilityId::Sends {
        secret: secret.to_owned(),
        host: host.name.to_string(),
    };
    Ok(match power {
        Power::Host(host) => vec![CapabilityId::Host(host.name.to_string())],
        Power::Secret(secret) => {
            vec![CapabilityId::Secret(secret.variable.clone()), sends(&secret.variable, &secret.host)]
        }
        // The script can send it to any host that it has.
        Power::PlainSecret(name) => {
            grant.hosts().map(|host| sends(name, host)).chain([CapabilityId::Secret(name.clone())]).collect()
        }
        Power::Read(_) | Power::Write(_) if !deny.has_kind("file") => Vec::new(),
        Power::Read(path) | Power::Write(path) => {
            sensitive_files_in(path)?.into_iter().map(|kind| CapabilityId::File(kind.to_owned())).collect()
        }
        Power::Package(package) | Power::Build(package) => {
            package_ids(&format!("{}:{}", package.ecosystem.as_str(), package.name))
        }
    })
}

/// To Python, `a-b`, `a_b` and `a.b` are one package.
pub(crate) fn package_ids(package: &str) -> Vec<CapabilityId> {
    let separators = if package.starts_with("pip:") { &["-", "_", "."][..] } else { &["-"] };
    separators.iter().map(|separator| CapabilityId::Package(package.replace('-', separator))).collect()
}

impl Runtime {
    fn check_folder(&self, path: &Path, is_written: bool, settings: &Settings) -> Result<()> {
        let client = &settings.client;
        let ours = [client.config_path(), client.state_folder(), client.cache_folder()];
        let ours = ours.iter().map(|path| real_path(path)).collect();
        Boundaries { home: &self.home, workspace: &self.workspace, ours }.check(path, is_written)
    }

    pub(crate) fn check_power(&self, power: &Power, grant: &Grant, deny: &DenyList, settings: &Settings) -> Result<()> {
        if let Power::Read(path) | Power::Write(path) = power {
            self.check_folder(path, matches!(power, Power::Write(_)), settings)?;
            // A checkout can put a link to anywhere in a granted folder's place.
            match path.canonicalize() {
                Ok(real) if real != *path => {
                    return Err(Error::failed(format!("{} now goes through a link", path.display())));
                }
                Ok(real) if real.is_dir() || real.is_file() && matches!(power, Power::Read(_)) => {}
                _ => return Err(Error::failed(format!("there is no folder {}", path.display()))),
            }
        }
        deny.check(&power.flag(), capabilities_of(power, grant, deny)?)
    }

    /// A path as the user gave it, from the workspace.
    fn resolve(&self, power: &Power) -> Result<Power> {
        let resolve = |path: &Path| {
            let whole = path.strip_prefix("~").map_or_else(|_| self.workspace.join(path), |rest| self.home.join(rest));
            Some(real_path(&whole))
                .filter(|real| {
                    !path.as_os_str().is_empty() && real.to_str().is_some() && real.iter().all(|part| part != "..")
                })
                .ok_or_else(|| Error::failed(format!("`{}` is not a path that can be granted", path.display())))
        };
        Ok(match power {
            Power::Read(path) => Power::Read(resolve(path)?),
            Power::Write(path) => Power::Write(resolve(path)?),
            other => other.clone(),
        })
    }

    /// Adds to a skill's grant, and gives all of it. A folder to write is made if it is missing. This is for a person to
    /// call: never offer it to an agent.
    pub fn grant(&self, skill: &Skill, powers: &Grant) -> Result<Grant> {
        let (skill, settings) = self.current(skill)?;
        if skill.source == Condition::Revoked {
            skill.check_usable()?;
        }
        let (holder, deny) = (holder_of(&skill)?, settings.client.deny_list(&self.workspace)?);
        let added = powers.iter().map(|power| self.resolve(power)).collect::<Result<Grant>>()?;
        store::change(&settings.client, &skill.name, |grants| {
            let earlier = grants.iter().find(|given| given.holder.is_same(&holder));
            let mut powers = earlier.map(|given| given.powers.clone()).unwrap_or_default();
            powers.extend(added.iter().cloned());
            for power in added.iter() {
                if let Power::Write(path) = power
                    && !path.exists()
                {
                    self.check_folder(path, true, &settings)?;
                    std::fs::create_dir_all(path)
                        .map_err(|error| Error::failed(format!("can't make {}: {error}", path.display())))?;
                }
                self.check_power(power, &powers, &deny, &settings)?;
            }
            if let Some(secret) = powers.secrets().find(|it| powers.covers(&Power::PlainSecret(it.variable.clone()))) {
                return Err(Error::failed(format!("{} can't be both bound to a host and plain", secret.variable))
                    .hint("take the other one away first, with --revoke and its flag"));
            }
            // Where earlier secrets come from stays as it was, whatever an update has come to say.
            let (entry, primary_env) = match earlier.filter(|given| !given.powers.variables().is_empty()) {
                Some(given) => (given.entry.clone(), given.primary_env.clone()),
                None => (self.entry_key(&skill).cloned(), skill.declared.primary_env.as_deref().map(variable_of)),
            };
            grants.retain(|given| !given.holder.is_same(&holder) && !given.holder.is_replaced_by(&holder));
            grants.push(Given { holder, powers: powers.clone(), entry, primary_env });
            Ok(powers)
        })
    }

    /// Takes these powers, or with none everything, from every skill of this name, installed or not.
    pub fn revoke_grant(&self, name: &str, powers: &[Power]) -> Result<()> {
        store::change(&Settings::read(&self.options)?.client, name, |grants| {
            let not_found = |what: String| {
                Error::new(ErrorKind::NotFound, format!("`{name}` has no grant{what}"))
                    .hint(format!("`registry permissions {name}` shows what it has"))
            };
            if powers.is_empty() {
                return std::mem::take(grants).pop().map(drop).ok_or_else(|| not_found(String::new()));
            }
            // Secrets go before their hosts, which would take them along.
            for power in powers.iter().collect::<std::collections::BTreeSet<_>>().into_iter().rev() {
                let (resolved, mut was_there) = (self.resolve(power)?, false);
                for given in grants.iter_mut() {
                    was_there |= given.powers.remove(&resolved) | given.powers.remove(power);
                }
                if !was_there {
                    return Err(not_found(format!(" of {}", resolved.flag())));
                }
            }
            Ok(())
        })
    }

    /// Reads the skill, its grant and the policies again.
    pub fn standing(&self, skill: &Skill) -> Result<Standing> {
        let (skill, settings) = self.current(skill)?;
        self.standing_of(&skill, &settings)
    }

    pub(crate) fn standing_of(&self, skill: &Skill, settings: &Settings) -> Result<Standing> {
        let grants = store::read(&settings.client, &skill.name)?;
        let Some(latest) = grants.last() else { return Ok(Standing::default()) };
        let suspend = |given: &Given, cause: &str, can_renew: bool| {
            let renewal = |power: &Power| Some(power.clone()).filter(|_| can_renew);
            let suspended = given
                .powers
                .iter()
                .map(|power| Refusal::new(format!("the grant is suspended: {cause}"), renewal(power)));
            let mut suspended: Vec<_> = suspended.collect();
            suspended.dedup();
            Ok(Standing { suspended, ..Standing::default() })
        };
        let holder = match holder_of(skill) {
            Ok(holder) => holder,
            Err(error) => return suspend(latest, &error.message, false),
        };
        let Some(given) = grants.iter().find(|given| given.holder.is_same(&holder)) else {
            return match grants.iter().find(|given| given.holder.is_replaced_by(&holder)) {
                Some(given) => suspend(given, &given.holder.change_to(&holder), true),
                None => suspend(latest, &latest.holder.change_to(&holder), false),
            };
        };
        let deny = settings.client.deny_list(&self.workspace)?;
        let mut standing =
            Standing { granted: given.powers.clone(), suspended: Vec::new(), given: Some(given.clone()) };
        for power in given.powers.iter() {
            if let Err(error) = self.check_power(power, &given.powers, &deny, settings) {
                standing.granted.remove(power);
                let policy = error.hint.filter(|_| error.kind == ErrorKind::Untrusted).map(|hint| format!("; {hint}"));
                let message =
                    format!("a part of the grant is suspended: {}{}", error.message, policy.unwrap_or_default());
                standing.suspended.push(Refusal::new(message, None));
            }
        }
        Ok(standing)
    }
}

impl Standing {
    /// The value of each granted secret that has one: from the skill's entry, or else from the environment.
    pub(crate) fn secret_values(&self, settings: &Settings) -> Result<BTreeMap<String, String>> {
        let (mut values, Some(given)) = (BTreeMap::new(), &self.given) else { return Ok(BTreeMap::new()) };
        let entry = given.entry.as_ref().and_then(|key| Some((key, settings.skills.entries.get(key)?)));
        for variable in self.granted.variables() {
            let mut value = None;
            if let Some((key, entry)) = entry {
                value = entry.env.iter().find(|(name, _)| variable_of(name) == variable).map(|(_, value)| value.into());
                if value.is_none() && given.primary_env.as_deref() == Some(variable) {
                    value = api_key(key, entry)?;
                }
            }
            if let Some(value) = value.filter(|value| !value.is_empty()).or_else(|| from_host(variable)) {
                let text =
                    value.into_string().map_err(|_| Error::failed(format!("the value of {variable} is not UTF-8")))?;
                values.insert(variable.to_owned(), text);
            }
        }
        Ok(values)
    }
}
