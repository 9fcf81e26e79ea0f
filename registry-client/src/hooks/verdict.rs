//! Says whether a skill may be used, and if not, why, and what to do.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use registry_protocol::{Hash, SkillName};
use registry_scanner::Declared;

use super::session::{Loaded, Session};
use super::shell::quoted;
use super::{Answer, Hooked};
use crate::Result;
use crate::check::examine::{Condition, Examined};
use crate::check::forbidden::in_one_line;
use crate::check::names::{entry_keys, read_manifest};
use crate::client::Client;
use crate::home::Home;
use crate::settings::policy::{Policies, Unmanaged};
use crate::state::approvals::Approval;
use crate::state::home_folder;
use crate::sync::{Cause, SetAside};

pub(super) struct Judge<'a> {
    client: &'a Client,
    /// With those of the project that the agent works in.
    policies: Policies,
    disabled: BTreeSet<String>,
    /// The only skills that this agent may use, if its user has listed them.
    only: Option<BTreeSet<String>>,
}

fn refusal(name: &str, why: impl std::fmt::Display) -> String {
    format!("The skill `{name}` may not be used: {why}.")
}

/// The name that `registry discover` shows.
fn listed_name(skill: &Path, examined: &Examined) -> String {
    if let Some(installed) = &examined.name
        && examined.condition != Condition::Unmanaged
    {
        return installed.to_string();
    }
    let title = read_manifest(skill).and_then(|bytes| Declared::name_in(&bytes));
    let folder = skill.file_name().unwrap_or_default().to_string_lossy();
    let name = title.and_then(|title| SkillName::from_title(&title)).or_else(|| SkillName::from_title(&folder));
    name.map_or_else(|| folder.into_owned(), |name| name.to_string())
}

/// Why a skill that is not on disk has gone, if a sync took it out. A name comes with the time since which that counts.
pub(super) fn of_missing(home: &Home, name: Option<(&str, i64)>, paths: &[PathBuf]) -> Option<String> {
    let may_be_a_skills = |path: &&PathBuf| path.to_string_lossy().contains("skill");
    let paths: Vec<_> = paths.iter().filter(may_be_a_skills).collect();
    if name.is_none() && paths.is_empty() {
        return None;
    }
    let is_meant = |gone: &SetAside| {
        let is_named = name.is_some_and(|(name, since)| {
            gone.at >= since && gone.names.contains(name.rsplit(':').next().unwrap_or_default())
        });
        !gone.path.exists()
            && (is_named || paths.iter().any(|path| crate::state::targets::resolve(path).starts_with(&gone.path)))
    };
    let gone = SetAside::all(home).ok()?.into_iter().rfind(is_meant)?;
    Some(refusal(gone.name.as_str(), gone.reason))
}

impl<'a> Judge<'a> {
    pub(super) fn new(client: &'a Client, agent: Hooked, cwd: &Path) -> Result<Self> {
        let policies = client.policies_in(cwd.ancestors().find(|folder| folder.is_dir()).unwrap_or(cwd))?;
        Ok(Self { client, policies, disabled: client.disabled()?, only: client.skills_for(agent.name())? })
    }

    pub(super) fn judge(&self, skill: &Path) -> Result<Answer> {
        let examined = self.client.examine(skill)?;
        let folder = skill.file_name().unwrap_or_default().to_string_lossy();
        let name = examined.name.as_ref().map_or(&*folder, |name| name.as_str());
        if let Some(why) = self.objection(skill, name, &examined)? {
            return Ok(Answer::Refuse(refusal(name, why)));
        }
        let is_managed = examined.approved && matches!(examined.condition, Condition::Verified | Condition::Unsigned);
        if is_managed || examined.own.is_some() || crate::Agent::is_built_in(skill, &home_folder()?) {
            return Ok(Answer::Allow(None));
        }
        let (rule, source) = self.policies.unmanaged();
        let advice = format!(
            "`registry adopt{}` takes it over or submits it for review, and if you wrote it, run `registry own {}`",
            self.scope_flag(skill),
            quoted(skill)
        );
        Ok(match rule {
            Unmanaged::Allow => Answer::Allow(None),
            Unmanaged::Warn => {
                Answer::Allow(Some(format!("The skill `{name}` was not installed by `registry`; {advice}.")))
            }
            Unmanaged::Block => Answer::Refuse(refusal(
                name,
                format!("`registry` did not install it, and `skills.policy` in {source} blocks such skills; {advice}"),
            )),
        })
    }

    fn scope_flag(&self, skill: &Path) -> &'static str {
        let is_users =
            home_folder().is_ok_and(|home| crate::Agent::user_folders(&home).iter().any(|it| skill.starts_with(it)));
        if is_users { " --global" } else { "" }
    }

    fn objection(&self, skill: &Path, name: &str, examined: &Examined) -> Result<Option<String>> {
        if examined.condition == Condition::Revoked {
            return Ok(Some(
                "it is revoked; `registry sync` takes it out, and `registry audit --all` says why".to_owned(),
            ));
        }
        if !self.disabled.is_empty()
            && let Some(key) = entry_keys(skill).intersection(&self.disabled).next()
        {
            return Ok(Some(format!("it is disabled; `registry enable {key}` turns it on again")));
        }
        if let Some(only) = &self.only
            && !only.contains(&listed_name(skill, examined))
            && !crate::Agent::is_built_in(skill, &home_folder()?)
        {
            return Ok(Some("it is not among this agent's skills; `registry ui` changes those".to_owned()));
        }
        if examined.condition == Condition::Modified {
            let cause = examined.cause.as_deref().unwrap_or("it is not what was approved");
            let restore = format!("registry install{} --overwrite", self.scope_flag(skill));
            return Ok(Some(format!(
                "it has changed on disk ({cause}); `{restore}` restores `{name}`, and keeps a backup"
            )));
        }
        let from = examined.release.as_ref().map(|release| release.registry.as_str());
        if examined.own.is_none()
            && let Err(error) = self.policies.check_readable(from)
        {
            return Ok(Some(in_one_line(&error)));
        }
        if let Some(error) = self.client.denial(&self.policies, skill, skill)? {
            return Ok(Some(in_one_line(&error)));
        }
        if let Some(needed) = self.unmet_need(skill, &mut BTreeSet::new())? {
            return Ok(Some(format!(
                "it needs `{needed}`, which is revoked, changed or missing; `registry update` mends that if it can"
            )));
        }
        if let (Some(from), Some(url)) = (from, examined.registries.first()) {
            let of_head = || self.client.logs.get(from).map(|log| log.head().map_or(0, |head| head.time));
            let signed_at = self.client.confirmed_at.get(from).map_or_else(of_head, |time| Ok(*time))?;
            if let Err(error) = self.policies.check_head(from, url, signed_at) {
                return Ok(Some(format!(
                    "{}; run `registry sync` where the registry is in reach",
                    in_one_line(&error)
                )));
            }
        }
        Ok(None)
    }

    /// A skill that an installed release needs, however far down, and that is not whole beside it.
    fn unmet_need(&self, skill: &Path, seen: &mut BTreeSet<PathBuf>) -> Result<Option<SkillName>> {
        let Some(given) = Approval::load(self.client, skill)?.filter(|given| given.entry.source.log_name().is_some())
        else {
            return Ok(None);
        };
        for (name, _) in given.entry.grant.needed_skills() {
            let path = skill.with_file_name(name.as_str());
            if !seen.insert(path.clone()) {
                continue;
            }
            if !self.client.examine(&path).is_ok_and(|found| found.condition == Condition::Verified) {
                return Ok(Some(name));
            }
            if let Some(deeper) = self.unmet_need(&path, seen)? {
                return Ok(Some(deeper));
            }
        }
        Ok(None)
    }

    /// Where the rule is from, if this is an installed skill whose scripts may run only in the sandbox.
    pub(super) fn sandbox_rule(&self, skill: &Path) -> Result<Option<String>> {
        let entry = Approval::load(self.client, skill)?.map(|given| given.entry);
        if entry.is_none() && !skill.join(crate::state::origin::ORIGIN_FILE).exists() {
            return Ok(None);
        }
        Ok(self.policies.sandbox_rule(entry.as_ref().and_then(|entry| entry.source.log_name())).map(str::to_owned))
    }

    /// Why the text that the agent holds under a name may not be used, though the `skills` on disk may.
    pub(super) fn of_memory(
        &self,
        agent: Hooked,
        name: &str,
        skills: &[PathBuf],
        session: Option<&Session>,
        is_command: bool,
    ) -> Result<Option<String>> {
        let loaded: Vec<_> = session.iter().flat_map(|it| &it.skills).filter(|it| it.names.contains(name)).collect();
        if skills.is_empty() {
            // What left before the session began is not in its memory, so the name is something else's.
            let since = session.filter(|_| loaded.is_empty()).map_or(0, |session| session.began_at);
            return Ok(of_missing(&self.client.home, Some((name, since)), &[]).or_else(|| {
                if !loaded.is_empty() {
                    return Some(refusal(name, "it has been removed since this session began"));
                }
                let source = self.policies.blocks_unseen(name).filter(|_| !is_command)?;
                let why = format!(
                    "it is in no folder that can be checked, and `skills.policy` in {source} blocks unmanaged skills; if it \
                     comes with the agent, or is a plain command, have it listed in that policy's `allowBuiltIn`"
                );
                Some(refusal(name, why))
            }));
        }
        let remedy = if agent == Hooked::Gemini { "restart Gemini CLI" } else { "start a new session" };
        for old in loaded {
            if read_manifest(&old.path).map(Hash::of) != Some(old.text) && !self.may_be_stale(agent, old)? {
                return Ok(Some(refusal(name, format!("it has changed since this session loaded it; {remedy}"))));
            }
        }
        Ok(None)
    }

    /// Whether an earlier text is harmless. Claude Code usually reloads it, and the others never do.
    fn may_be_stale(&self, agent: Hooked, old: &Loaded) -> Result<bool> {
        let gone = SetAside::all(&self.client.home)?;
        let Some(release) = &old.release else {
            let is_own = old.path.canonicalize().is_ok_and(|path| matches!(self.client.own_entry(&path), Ok(Some(_))));
            let was_revoked = gone.iter().any(|it| it.cause == Cause::Revoked && it.path == old.path);
            return Ok(is_own || (self.policies.unmanaged().0 != Unmanaged::Block && !was_revoked));
        };
        Ok(agent == Hooked::Claude
            && release.intact
            && !self.client.logs.revokes(&release.registry, release.statement, release.content)?
            && gone.iter().all(|it| it.content != Some(release.content)))
    }
}
