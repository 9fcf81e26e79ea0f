//! Any table's rows as JSON that either database can take back.

use sea_orm::sea_query::{Expr, ExprTrait, Order, Query};
use sea_orm::{ColumnType, ConnectionTrait, DbErr, QueryResult};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::db::tables::{self, Table};

const ROWS_AT_ONCE: u64 = 200;
/// Others refer to these, so they come first.
const PARENTS: [&str; 4] = ["accounts", "skills", "versions", "collections"];
/// These mean nothing in another place, or at another time.
const PASSING: [&str; 6] = ["clock", "tickets", "logins", "restoring", "sent_forms", "site"];

#[derive(Serialize, Deserialize)]
pub(super) struct Rows {
    table: String,
    columns: Vec<String>,
    rows: Vec<Vec<Value>>,
}

pub(super) fn tables() -> Vec<Table> {
    let mut all = tables::all();
    all.retain(|table| !PASSING.contains(&table.name));
    all.sort_by_key(|table| PARENTS.iter().position(|parent| *parent == table.name).unwrap_or(PARENTS.len()));
    all
}

fn to_json(row: &QueryResult, (name, kind): &(&str, ColumnType)) -> Result<Value, DbErr> {
    Ok(match kind {
        ColumnType::BigInteger => row.try_get_by::<Option<i64>, _>(*name)?.into(),
        ColumnType::Boolean => row.try_get_by::<Option<bool>, _>(*name)?.into(),
        _ => row.try_get_by::<Option<String>, _>(*name)?.into(),
    })
}

fn to_sql(value: &Value) -> Expr {
    match value {
        Value::Bool(flag) => Expr::value(*flag),
        Value::Number(number) => Expr::value(number.as_i64()),
        Value::String(text) => Expr::value(text),
        _ => Expr::null(),
    }
}

impl Rows {
    /// The rows that follow `last`, by the table's key. None at its end.
    pub(super) async fn after(
        db: &impl ConnectionTrait,
        table: &Table,
        last: Option<&Self>,
    ) -> Result<Option<Self>, DbErr> {
        let names = || table.columns.iter().map(|(name, _)| *name);
        let mut select = Query::select().columns(names()).from(table.name).limit(ROWS_AT_ONCE).take();
        select.order_by_columns(table.key.iter().map(|name| (*name, Order::Asc)));
        if let Some(last) = last.and_then(|last| last.rows.last()) {
            let values =
                table.key.iter().filter_map(|key| names().position(|name| name == *key)).map(|at| to_sql(&last[at]));
            select.and_where(Expr::tuple(table.key.iter().map(|name| Expr::col(*name))).gt(Expr::tuple(values)));
        }
        let read = |row: &QueryResult| table.columns.iter().map(|column| to_json(row, column)).collect();
        let rows: Vec<_> = db.query_all(&select).await?.iter().map(read).collect::<Result<_, _>>()?;
        Ok((!rows.is_empty()).then(|| Self {
            table: table.name.to_owned(),
            columns: names().map(str::to_owned).collect(),
            rows,
        }))
    }

    pub(super) async fn insert(self, db: &impl ConnectionTrait) -> Result<(), DbErr> {
        let mut insert = Query::insert().into_table(self.table).columns(self.columns).to_owned();
        for row in &self.rows {
            insert.values(row.iter().map(to_sql)).map_err(|error| DbErr::Custom(error.to_string()))?;
        }
        db.execute(&insert).await.map(drop)
    }
}
