//! The registry's schema, for `registry-server` alone. A released migration never changes: add another.
//!
//! Each one after the first needs a `down`, by which an empty database goes back to a backup's schema.

mod m0001_registry;
mod m0002_owner_and_later_leaves;
mod m0003_production;
mod m0004_memory;
mod m0005_assignments;
mod m0006_fleet;
mod m0007_upstreams;
mod m0008_related_search;
mod m0009_front_page;

use sea_orm_migration::prelude::*;

struct Migrator;

impl MigratorTrait for Migrator {
    fn migrations() -> Vec<Box<dyn MigrationTrait>> {
        vec![
            Box::new(m0001_registry::Migration),
            Box::new(m0002_owner_and_later_leaves::Migration),
            Box::new(m0003_production::Migration),
            Box::new(m0004_memory::Migration),
            Box::new(m0005_assignments::Migration),
            Box::new(m0006_fleet::Migration),
            Box::new(m0007_upstreams::Migration),
            Box::new(m0008_related_search::Migration),
            Box::new(m0009_front_page::Migration),
        ]
    }
}

/// The schema's version: how many migrations this release has.
pub fn version() -> usize {
    Migrator::migrations().len()
}

/// Brings the schema up to date. It gives false, and changes nothing, if a newer release has migrated it.
pub async fn migrate(transaction: &sea_orm::DatabaseTransaction) -> Result<bool, DbErr> {
    Migrator::install(transaction).await?;
    let is_known = |name: &str| Migrator::migrations().iter().any(|migration| migration.name() == name);
    if !Migrator::get_migration_models(transaction).await?.iter().all(|applied| is_known(&applied.version)) {
        return Ok(false);
    }
    Migrator::up(transaction, None).await.map(|()| true)
}

/// Takes an empty, up-to-date database back to an earlier `schema`, so that rows from that time fit it.
pub async fn go_back_to(transaction: &sea_orm::DatabaseTransaction, schema: usize) -> Result<(), DbErr> {
    match version().saturating_sub(schema) {
        0 => Ok(()),
        steps => Migrator::down(transaction, Some(steps as u32)).await,
    }
}
