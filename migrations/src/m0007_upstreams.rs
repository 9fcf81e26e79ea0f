//! Adds upstreams and deprecations. `db/tables/` in the server explains each table.

use sea_orm_migration::prelude::*;

#[derive(DeriveMigrationName)]
pub(crate) struct Migration;

#[async_trait::async_trait]
impl MigrationTrait for Migration {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        let statements =
            "CREATE TABLE deprecations (skill TEXT PRIMARY KEY, notice TEXT NOT NULL, renamed_to TEXT, copied TEXT);
            CREATE INDEX deprecations_by_new_name ON deprecations (renamed_to);
            CREATE TABLE upstreams (id BIGINT PRIMARY KEY, settings TEXT NOT NULL, removed BOOLEAN NOT NULL,
                last_run TEXT, ran_at BIGINT NOT NULL);
            CREATE TABLE batches (id BIGINT PRIMARY KEY, upstream BIGINT NOT NULL, run TEXT NOT NULL);
            CREATE TABLE batch_versions (id BIGINT PRIMARY KEY, batch BIGINT NOT NULL, upstream BIGINT NOT NULL,
                may_release BOOLEAN NOT NULL);
            CREATE INDEX batch_versions_by_batch ON batch_versions (batch)";
        manager.get_connection().execute_unprepared(statements).await.map(drop)
    }

    async fn down(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        let statements = "DROP TABLE deprecations; DROP TABLE upstreams; DROP TABLE batches; DROP TABLE batch_versions";
        manager.get_connection().execute_unprepared(statements).await.map(drop)
    }
}
