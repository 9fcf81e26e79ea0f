//! Adds what machines report. `db/tables/` in the server explains each table.

use sea_orm_migration::prelude::*;

#[derive(DeriveMigrationName)]
pub(crate) struct Migration;

#[async_trait::async_trait]
impl MigrationTrait for Migration {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        let statements = "CREATE TABLE machines (id BIGINT PRIMARY KEY, machine TEXT NOT NULL, account TEXT NOT NULL,
                label TEXT NOT NULL, client TEXT NOT NULL, managed BOOLEAN NOT NULL, hooks TEXT NOT NULL,
                left_out BIGINT NOT NULL, digest TEXT NOT NULL, log_size BIGINT NOT NULL, revision BIGINT NOT NULL,
                first_seen BIGINT NOT NULL, last_seen BIGINT NOT NULL);
            CREATE INDEX machines_by_account ON machines (account, label, id);
            CREATE TABLE fleet_items (id BIGINT PRIMARY KEY, name TEXT NOT NULL, version TEXT, digest TEXT,
                state TEXT NOT NULL, on_disk BOOLEAN NOT NULL, unmanaged BOOLEAN NOT NULL);
            CREATE INDEX fleet_items_by_digest ON fleet_items (digest);
            CREATE INDEX fleet_items_by_name ON fleet_items (name);
            CREATE TABLE holdings (machine BIGINT NOT NULL, item BIGINT NOT NULL, since BIGINT NOT NULL,
                assigned BOOLEAN NOT NULL, projects TEXT NOT NULL, granted TEXT NOT NULL, mark BIGINT NOT NULL,
                PRIMARY KEY (machine, item));
            CREATE INDEX holdings_by_item ON holdings (item, machine);
            CREATE TABLE past_holdings (item BIGINT NOT NULL, machine BIGINT NOT NULL, since BIGINT NOT NULL,
                ended BIGINT NOT NULL, granted TEXT NOT NULL, PRIMARY KEY (item, machine, since));
            CREATE INDEX past_holdings_by_machine ON past_holdings (machine, ended);
            CREATE TABLE incidents (id BIGINT PRIMARY KEY, revoked_at BIGINT NOT NULL, is_open BOOLEAN NOT NULL,
                forgotten BIGINT NOT NULL)";
        manager.get_connection().execute_unprepared(statements).await.map(drop)
    }

    async fn down(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        let statements = "DROP TABLE machines;
            DROP TABLE fleet_items;
            DROP TABLE holdings;
            DROP TABLE past_holdings;
            DROP TABLE incidents";
        manager.get_connection().execute_unprepared(statements).await.map(drop)
    }
}
