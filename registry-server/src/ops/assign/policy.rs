//! The policy that the registry serves to machines.

use registry_protocol::api::{Effect, NewPolicy, Scope, ServedPolicy};
use sea_orm::{ConnectionTrait, EntityTrait, IntoActiveModel, QueryOrder, QuerySelect};

use crate::db::tables::policy;
use crate::db::{Text, transact};
use crate::error::{Error, Result};
use crate::ops::access::Actor;
use crate::ops::fleet::forecast;
use crate::ops::{audit, statements};
use crate::registry::Registry;
use crate::time::now;

const LARGEST: usize = 64 << 10;
const MOST_LISTED: u64 = 20;

async fn newest(db: &impl ConnectionTrait, count: u64) -> Result<Vec<ServedPolicy>> {
    let rows = policy::Entity::find().order_by_desc(policy::Column::Id).limit(count).all(db).await?;
    let describe =
        |row: policy::Model| ServedPolicy { number: row.id, text: row.text, set_by: row.set_by.0, set_at: row.set_at };
    Ok(rows.into_iter().map(describe).collect())
}

/// Empty if there is none.
pub(super) async fn in_force(registry: &Registry) -> Result<String> {
    Ok(newest(registry.db.read(), 1).await?.pop().map(|policy| policy.text).unwrap_or_default())
}

/// The one in force, and for an administrator, those before it.
pub(crate) async fn history(registry: &Registry, actor: &Actor) -> Result<Vec<ServedPolicy>> {
    registry.mode.require_origin()?;
    newest(registry.db.read(), if actor.is_admin() { MOST_LISTED } else { 1 }).await
}

/// The lines that went, and those that came.
fn difference(old: &str, new: &str) -> String {
    let only_in = |sign: char, text: &str, other: &str| -> Vec<String> {
        let lines = text.lines().map(str::trim).filter(|line| other.lines().all(|it| it.trim() != *line));
        lines.filter(|line| !line.is_empty()).map(|line| format!("{sign} {line}")).collect()
    };
    [only_in('-', old, new), only_in('+', new, old)].concat().join(" ")
}

pub(crate) async fn set(registry: &Registry, actor: &Actor, new: &NewPolicy) -> Result<Effect> {
    actor.require(Scope::Admin)?;
    registry.mode.require_origin()?;
    if new.text.len() > LARGEST {
        return Err(Error::invalid("the policy is larger than 64 KiB").hint("shorten it"));
    }
    if new.text.contains('\0') {
        return Err(Error::invalid("the policy has a NUL character").hint("save it as UTF-8"));
    }
    let text = new.text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let mut effect = Effect::default();
    effect.warnings = registry_client::check_policy(&text)
        .map_err(|error| Error::invalid(error).hint("correct it; it has the shape of skills.config.json5"))?;
    if new.dry_run {
        let old = in_force(registry).await?;
        (effect.changed, effect.machines) = (old != text, forecast::of_policy(registry, &old, &text).await?);
        return Ok(effect);
    }
    transact(&registry.db, async |write| {
        audit::check_unchanged(write, actor, "policy", &["policy."]).await?;
        let (number, old) = newest(write, 1).await?.pop().map_or((0, String::new()), |old| (old.number, old.text));
        effect.changed = old != text;
        if effect.changed {
            let id = number + 1;
            write.audit(&actor.handle, "policy.set", "policy", format!("version {id}: {}", difference(&old, &text)));
            let row = policy::Model { id, text: text.clone(), set_by: Text(actor.handle.clone()), set_at: now() };
            policy::Entity::insert(row.into_active_model()).exec_without_returning(write).await?;
            statements::restate_policy(write, text).await?;
        }
        Ok(effect)
    })
    .await
}
