//! Adds assignments, the served policy, central approvals, and the statements that carry them. `db/tables/` in the
//! server explains each.

use sea_orm_migration::prelude::*;

#[derive(DeriveMigrationName)]
pub(crate) struct Migration;

#[async_trait::async_trait]
impl MigrationTrait for Migration {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        let statements = "CREATE TABLE assignments (audience TEXT NOT NULL, collection TEXT NOT NULL,
                assigned_by TEXT NOT NULL, assigned_at BIGINT NOT NULL, PRIMARY KEY (audience, collection));
            CREATE TABLE policies (id BIGINT PRIMARY KEY, text TEXT NOT NULL, set_by TEXT NOT NULL, set_at BIGINT NOT NULL);
            CREATE TABLE central_approvals (id BIGINT PRIMARY KEY, skill TEXT NOT NULL, details TEXT NOT NULL);
            CREATE INDEX central_approvals_by_skill ON central_approvals (skill);
            CREATE TABLE statements (subject TEXT PRIMARY KEY, member_of TEXT, skill TEXT, hash TEXT NOT NULL,
                body TEXT NOT NULL);
            CREATE INDEX statements_by_member_of ON statements (member_of);
            CREATE INDEX members_by_skill ON members (skill);
            CREATE TABLE statement_index (id BIGINT PRIMARY KEY, revision BIGINT NOT NULL, hash TEXT NOT NULL,
                text TEXT NOT NULL);
            CREATE TABLE audience_mappings (account TEXT NOT NULL, audience TEXT NOT NULL, PRIMARY KEY (account, audience))";
        manager.get_connection().execute_unprepared(statements).await.map(drop)
    }

    async fn down(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        let statements = "DROP TABLE assignments;
            DROP TABLE policies;
            DROP TABLE central_approvals;
            DROP TABLE statements;
            DROP INDEX members_by_skill;
            DROP TABLE statement_index;
            DROP TABLE audience_mappings";
        manager.get_connection().execute_unprepared(statements).await.map(drop)
    }
}
