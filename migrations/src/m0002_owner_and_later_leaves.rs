//! Records the owner that a version was uploaded for, and which leaves are of kinds that release 0.1.0 refuses.

use sea_orm_migration::prelude::*;

#[derive(DeriveMigrationName)]
pub(crate) struct Migration;

#[async_trait::async_trait]
impl MigrationTrait for Migration {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        // An unsigned version stays without an owner if its skill has been transferred since it was uploaded.
        let statements = "ALTER TABLE versions ADD COLUMN uploaded_for TEXT;
            UPDATE versions SET uploaded_for = (SELECT owner FROM skills WHERE skills.name = versions.skill)
            WHERE leaf_index IS NULL AND NOT EXISTS (
                SELECT 1 FROM audit
                WHERE action = 'skill.transfer' AND target = versions.skill AND at >= versions.created_at
            );
            ALTER TABLE leaves ADD COLUMN later_kind BOOLEAN NOT NULL DEFAULT FALSE";
        manager.get_connection().execute_unprepared(statements).await.map(drop)
    }

    async fn down(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        let statements = "ALTER TABLE versions DROP COLUMN uploaded_for; ALTER TABLE leaves DROP COLUMN later_kind";
        manager.get_connection().execute_unprepared(statements).await.map(drop)
    }
}
