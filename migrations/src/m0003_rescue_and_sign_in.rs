//! Adds the mark of an unfinished restore, the CI tokens that have been used, and a trusted publisher's limits.

use sea_orm_migration::prelude::*;

#[derive(DeriveMigrationName)]
pub(crate) struct Migration;

#[async_trait::async_trait]
impl MigrationTrait for Migration {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        let statements = "CREATE TABLE restoring (id BIGINT PRIMARY KEY);
            CREATE TABLE used_job_tokens (hash TEXT PRIMARY KEY, expires_at BIGINT NOT NULL);
            ALTER TABLE publishers ADD COLUMN limits TEXT";
        manager.get_connection().execute_unprepared(statements).await.map(drop)
    }

    async fn down(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        let statements = "DROP TABLE restoring;
            DROP TABLE used_job_tokens;
            ALTER TABLE publishers DROP COLUMN limits";
        manager.get_connection().execute_unprepared(statements).await.map(drop)
    }
}
