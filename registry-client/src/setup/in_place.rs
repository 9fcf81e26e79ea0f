//! Tells whether what `setup` wrote for an agent is still there.

use serde_json::Value;

use super::{SetupPlan, hook_settings};
use crate::agents::Hooked;
use crate::client::Client;
use crate::client::served::Setup;
use crate::home::read_text;
use crate::{Error, Result};

impl Client {
    /// Whether an agent's hooks are in place, and nothing of the user's turns them off.
    pub(crate) fn check_hooks(&self, agent: Hooked) -> Result<String> {
        let (name, has_it) = (agent.name(), |setup: &&Setup| setup.agents.contains_key(agent.name()));
        let managed = self.machine_setup.as_ref().filter(has_it);
        let setup =
            managed.or(self.user_setup.as_ref()).ok_or_else(|| Error::failed(format!("{name} is not set up")))?;
        let again = format!("run `registry setup{} --agent {name}`", if managed.is_some() { " --managed" } else { "" });
        let (scope, mut plan) = (self.scope(managed.map(|_| "/".into()), &setup.program)?, SetupPlan::default());
        hook_settings::plan(&mut plan, &scope, agent, true)?;
        if let Some(edit) = plan.edits.first() {
            return Err(Error::failed(format!("{} lacks the hooks for {name}, or has old ones", edit.path.display()))
                .hint(again));
        }
        if !setup.program.is_file() {
            return Err(
                Error::failed(format!("{name} calls {}, which is not there", setup.program.display())).hint(again)
            );
        }
        if managed.is_some() {
            return Ok(format!("{name}, in managed settings"));
        }

        let path = agent.settings_folder(&scope.home).join(if agent == Hooked::Codex {
            "config.toml"
        } else {
            "settings.json"
        });
        let text = read_text(&path)?.unwrap_or_default();
        let is_off = if agent == Hooked::Codex {
            let config: toml_edit::DocumentMut = text.parse().unwrap_or_default();
            let trusted = config.get("hooks").and_then(|hooks| hooks.get("state")?.as_table_like());
            if !trusted.is_some_and(|all| all.iter().any(|(key, _)| key.contains("hooks.json"))) {
                return Err(Error::failed("Codex skips its hooks until you have reviewed them")
                    .hint("start `codex`, and trust them"));
            }
            config.get("features").and_then(|features| features.get("hooks")?.as_bool()) == Some(false)
        } else {
            let settings: Value = json5::from_str(&text).unwrap_or_default();
            settings["disableAllHooks"] == true || settings["hooksConfig"]["enabled"] == false
        };
        if is_off {
            return Err(Error::failed(format!("{} turns all hooks off", path.display())).hint("take that setting out"));
        }
        Ok(name.to_owned())
    }
}
