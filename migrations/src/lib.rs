//! The registry's schema, for `registry-server` alone. A released migration never changes: add another.

mod m0001_registry;

use sea_orm_migration::prelude::*;

struct Migrator;

impl MigratorTrait for Migrator {
    fn migrations() -> Vec<Box<dyn MigrationTrait>> {
        vec![Box::new(m0001_registry::Migration)]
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
