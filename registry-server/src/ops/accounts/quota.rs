//! How much each owner stores. Versions are never deleted, so held, rejected and revoked ones count too.

use bytesize::ByteSize;
use registry_protocol::Handle;
use sea_orm::sea_query::{Expr, ExprTrait};
use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter};

use crate::db::tables::account;
use crate::db::{Only, Text, Write};
use crate::error::{Error, ErrorKind, Result};
use crate::registry::Registry;

fn allow(registry: &Registry, owner: &Handle, bytes: i64) -> Result<()> {
    let (wanted, quota) = (ByteSize(bytes as u64), registry.settings.load.quota_of(owner));
    if wanted <= quota {
        return Ok(());
    }
    Err(Error::new(ErrorKind::OverQuota, format!("{owner} would then store {wanted}, over their quota of {quota}"))
        .hint(format!("ask the operator to raise it, with --quota-for {owner}=SIZE"))
        .on_a_page("ask the operator to raise it"))
}

pub(in crate::ops) async fn check(
    registry: &Registry,
    db: &impl ConnectionTrait,
    owner: &Handle,
    more: i64,
) -> Result<()> {
    let stored = account::Entity::find_by_id(Text(owner.clone())).only(db).await?.map_or(0, |row| row.stored_bytes);
    allow(registry, owner, stored + more)
}

/// It fails if that takes the owner over their quota. Giving bytes back never does.
pub(in crate::ops) async fn charge(registry: &Registry, write: &Write, owner: &Handle, bytes: i64) -> Result<()> {
    let column = account::Column::StoredBytes;
    let update = account::Entity::update_many().col_expr(column, Expr::col(column).add(bytes));
    let rows = update.filter(account::Column::Handle.eq(owner.as_str())).exec_with_returning(write).await?;
    if bytes < 0 { Ok(()) } else { allow(registry, owner, rows.first().map_or(bytes, |row| row.stored_bytes)) }
}
