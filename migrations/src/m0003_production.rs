//! Adds what the rescue tools, CI sign-ins, forms and tokens keep. `db/tables.rs` in the server explains each.

use sea_orm_migration::prelude::*;

#[derive(DeriveMigrationName)]
pub(crate) struct Migration;

#[async_trait::async_trait]
impl MigrationTrait for Migration {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        let statements = "CREATE TABLE restoring (id BIGINT PRIMARY KEY);
            CREATE TABLE used_job_tokens (hash TEXT PRIMARY KEY, expires_at BIGINT NOT NULL);
            ALTER TABLE publishers ADD COLUMN limits TEXT;
            CREATE TABLE sent_forms (hash TEXT PRIMARY KEY, reply TEXT, expires_at BIGINT NOT NULL);
            CREATE TABLE site (id BIGINT PRIMARY KEY, url TEXT NOT NULL);
            ALTER TABLE tokens ADD COLUMN last_used_at BIGINT;
            ALTER TABLE waivers ADD COLUMN granted_on BIGINT;
            CREATE INDEX audit_of_target ON audit (target, id)";
        manager.get_connection().execute_unprepared(statements).await.map(drop)
    }

    async fn down(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        let statements = "DROP TABLE restoring;
            DROP TABLE used_job_tokens;
            ALTER TABLE publishers DROP COLUMN limits;
            DROP TABLE sent_forms;
            DROP TABLE site;
            ALTER TABLE tokens DROP COLUMN last_used_at;
            ALTER TABLE waivers DROP COLUMN granted_on;
            DROP INDEX audit_of_target";
        manager.get_connection().execute_unprepared(statements).await.map(drop)
    }
}
