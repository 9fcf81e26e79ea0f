//! Adds the indexes by which the front page and a search for one letter take no longer in a larger catalog.

use sea_orm_migration::prelude::*;

#[derive(DeriveMigrationName)]
pub(crate) struct Migration;

#[async_trait::async_trait]
impl MigrationTrait for Migration {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        let statements = "CREATE INDEX skills_by_use ON skills (downloads DESC, id);
            CREATE INDEX private_skills ON skills (id) WHERE private";
        manager.get_connection().execute_unprepared(statements).await.map(drop)
    }

    async fn down(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        let statements = "DROP INDEX skills_by_use; DROP INDEX private_skills";
        manager.get_connection().execute_unprepared(statements).await.map(drop)
    }
}
