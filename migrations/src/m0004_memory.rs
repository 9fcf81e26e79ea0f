//! Adds what the registry remembers of versions, banned hosts, and the second reviewer's backlog. `db/tables/` in the
//! server explains each.

use sea_orm_migration::prelude::*;

#[derive(DeriveMigrationName)]
pub(crate) struct Migration;

#[async_trait::async_trait]
impl MigrationTrait for Migration {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        let statements = "CREATE TABLE traces (id BIGINT PRIMARY KEY, hosts TEXT NOT NULL, secrets TEXT NOT NULL,
                rules TEXT NOT NULL, passages TEXT NOT NULL);
            CREATE TABLE marks (value BIGINT NOT NULL, version BIGINT NOT NULL, PRIMARY KEY (value, version));
            CREATE TABLE banned_hosts (host TEXT PRIMARY KEY, reason TEXT NOT NULL, banned_by TEXT NOT NULL,
                banned_at BIGINT NOT NULL);
            CREATE TABLE second_reviews (id BIGINT PRIMARY KEY, release_with TEXT, attempts BIGINT NOT NULL,
                due_at BIGINT NOT NULL)";
        manager.get_connection().execute_unprepared(statements).await.map(drop)
    }

    async fn down(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        let statements = "DROP TABLE traces;
            DROP TABLE marks;
            DROP TABLE banned_hosts;
            DROP TABLE second_reviews";
        manager.get_connection().execute_unprepared(statements).await.map(drop)
    }
}
