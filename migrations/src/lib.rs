//! The registry's schema. A released migration never changes: add another.

mod m0001_registry;

use sea_orm_migration::prelude::*;

struct Migrator;

impl MigratorTrait for Migrator {
    fn migrations() -> Vec<Box<dyn MigrationTrait>> {
        vec![Box::new(m0001_registry::Migration)]
    }
}

/// Brings the schema up to date. It fails on a database that a newer release has migrated.
pub async fn migrate(transaction: &sea_orm::DatabaseTransaction) -> Result<(), DbErr> {
    Migrator::up(transaction, None).await
}
