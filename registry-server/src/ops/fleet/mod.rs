//! Who has which skill, by the machines' own word.
//!
//! These tables are large, and are counted more than they are read. So the queries here are written in SQL, with `m` for
//! a machine, `i` for an item, `h` for a holding and `v` for a version.

pub(crate) mod check_in;
pub(crate) mod forecast;
pub(crate) mod incidents;
pub(crate) mod machines;
pub(crate) mod skills;
pub(crate) mod upkeep;

use registry_protocol::api::Scope;
use sea_orm::{ConnectionTrait, EntityTrait, QueryFilter, QuerySelect, QueryTrait, Statement, TryGetableMany, Value};

use crate::db::tables::skill;
use crate::error::{Error, Result};
use crate::ops::access::{Actor, Viewer};
use crate::registry::Registry;

/// Whether the item `i` is the version `v`, where an agent can find it.
const IS_VERSION: &str =
    "i.digest = v.content_digest AND i.on_disk AND (i.unmanaged OR (i.name = v.skill AND i.version = v.version))";

/// Whether the item `i` is revoked, and where an agent can find it.
fn is_revoked() -> String {
    format!("(i.state = 'revoked' OR EXISTS (SELECT 1 FROM versions v WHERE {IS_VERSION} AND v.state = 'revoked'))")
}

fn require_on(registry: &Registry) -> Result<()> {
    if registry.settings.fleet.is_on {
        return Ok(());
    }
    Err(Error::not_found("this registry takes no check-ins").hint("its operator can start it with --fleet"))
}

pub(crate) fn sees_every_machine(actor: &Actor) -> bool {
    actor.names.is_empty() && (actor.is_admin() || actor.require(Scope::Review).is_ok())
}

/// The values of a query, and the conditions that keep it to what one viewer may see.
#[derive(Clone)]
struct Sql {
    values: Vec<Value>,
    /// On `m`. None if the viewer sees every machine.
    machines: Option<String>,
    /// On `i`.
    items: String,
    /// Selects the names of the skills that the viewer may read.
    readable: String,
}

impl Sql {
    /// For the server's own work, and for counts that name nobody.
    fn unlimited() -> Self {
        Self {
            values: Vec::new(),
            machines: None,
            items: "TRUE".to_owned(),
            readable: "SELECT name FROM skills WHERE TRUE".to_owned(),
        }
    }

    /// Administrators and reviewers see every machine, a team's owners those of its members, and anybody their own.
    fn of(registry: &Registry, viewer: &Viewer) -> Result<Self> {
        let (actor, mut sql) = (viewer.actor()?, Self::unlimited());
        require_on(registry)?;
        if !sees_every_machine(actor) {
            let own = sql.bind(actor.handle.as_str());
            let led = actor.led_teams.iter().filter(|_| actor.require_full().is_ok());
            let teams: Vec<_> = led.map(|team| sql.bind(team.as_str())).chain([own.clone()]).collect();
            let members = format!("SELECT member FROM memberships WHERE team IN ({})", teams.join(", "));
            sql.machines = Some(format!("(m.account = {own} OR m.account IN ({members}))"));
        }
        if !actor.is_admin() {
            let readable = skill::Entity::find().select_only().column(skill::Column::Name).filter(viewer.readable());
            sql.readable = readable.build(registry.db.read().get_database_backend()).to_string();
            // A hand copy of a private skill is as private.
            let releases = "SELECT 1 FROM versions v WHERE v.content_digest = i.digest";
            let is_open = format!("NOT EXISTS ({releases}) OR EXISTS ({releases} AND {})", sql.may_read("v.skill"));
            sql.items = format!("(CASE WHEN i.unmanaged THEN {is_open} ELSE {} END)", sql.may_read("i.name"));
        }
        Ok(sql)
    }

    fn may_read(&self, name: &str) -> String {
        format!("EXISTS (SELECT 1 FROM ({}) readable WHERE readable.name = {name})", self.readable)
    }

    fn machines(&self) -> &str {
        self.machines.as_deref().unwrap_or("TRUE")
    }

    /// The same on `h`. The `+ 0` keeps SQLite from looking each machine up for each item.
    fn holders(&self) -> String {
        let limited = |machines| format!("h.machine + 0 IN (SELECT m.id FROM machines m WHERE {machines})");
        self.machines.as_ref().map_or_else(|| "TRUE".to_owned(), limited)
    }

    fn bind(&mut self, value: impl Into<Value>) -> String {
        self.values.push(value.into());
        format!("${}", self.values.len())
    }

    /// A condition that `column` has `text` in it, whatever its letter case.
    fn contains(&mut self, column: &str, text: &str) -> String {
        let pattern = format!("%{}%", text.replace('!', "!!").replace('%', "!%").replace('_', "!_"));
        format!("lower({column}) LIKE lower({}) ESCAPE '!'", self.bind(pattern))
    }

    /// With no value past the last that it uses. PostgreSQL wants the same number each time that it is sent one text.
    fn statement(&self, db: &impl ConnectionTrait, text: &str) -> Statement {
        let used = (1..=self.values.len()).rfind(|number| text.contains(&format!("${number}"))).unwrap_or(0);
        Statement::from_sql_and_values(db.get_database_backend(), text, self.values[..used].to_vec())
    }

    async fn rows<T: TryGetableMany>(&self, db: &impl ConnectionTrait, text: &str) -> Result<Vec<T>> {
        let rows = db.query_all_raw(self.statement(db, text)).await?;
        Ok(rows.iter().map(|row| row.try_get_many_by_index()).collect::<Result<_, _>>()?)
    }

    async fn count(&self, db: &impl ConnectionTrait, text: &str) -> Result<u64> {
        Ok(self.rows::<i64>(db, text).await?.pop().unwrap_or(0) as u64)
    }
}

/// Numbers, for an `IN` list that is never empty.
fn listed(ids: impl IntoIterator<Item = i64>) -> String {
    Vec::from_iter(ids.into_iter().chain([-1]).map(|id| id.to_string())).join(", ")
}

/// One page of rows, from a query that asked for one more.
fn page<T>(mut items: Vec<T>, offset: u32, size: usize) -> registry_protocol::api::Page<T> {
    let next_cursor = (items.len() > size).then(|| (offset as usize + size).to_string());
    items.truncate(size);
    registry_protocol::api::Page { items, next_cursor }
}
