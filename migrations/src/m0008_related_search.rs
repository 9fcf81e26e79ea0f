//! Adds what related search needs. `db/tables/search.rs` in the server explains both tables.

use sea_orm_migration::prelude::*;
use sea_orm_migration::sea_orm::DbBackend;

#[derive(DeriveMigrationName)]
pub(crate) struct Migration;

const ON_CHANGE: &str = "CREATE TRIGGER note_skill_change
    AFTER UPDATE OF private, withdrawn, listed, offered, display_name, description, category, tags ON skills FOR EACH ROW";
const NOTE: &str = "INSERT INTO skill_changes VALUES (NEW.id, (SELECT generation FROM clock))
    ON CONFLICT (id) DO UPDATE SET generation = excluded.generation";

#[async_trait::async_trait]
impl MigrationTrait for Migration {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        let (bytes, trigger) = if manager.get_database_backend() == DbBackend::Postgres {
            let function = format!("RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {NOTE}; RETURN NULL; END $$");
            (
                "BYTEA",
                format!(
                    "CREATE FUNCTION note_skill_change() {function}; {ON_CHANGE} EXECUTE FUNCTION note_skill_change()"
                ),
            )
        } else {
            ("BLOB", format!("{ON_CHANGE} BEGIN {NOTE}; END"))
        };
        let statements = format!(
            "CREATE TABLE skill_changes (id BIGINT PRIMARY KEY, generation BIGINT NOT NULL);
            CREATE INDEX skill_changes_by_generation ON skill_changes (generation);
            CREATE TABLE skill_vectors (id BIGINT PRIMARY KEY, source TEXT NOT NULL, vector {bytes} NOT NULL);
            {trigger}"
        );
        manager.get_connection().execute_unprepared(&statements).await.map(drop)
    }

    async fn down(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        let trigger = match manager.get_database_backend() {
            DbBackend::Postgres => "DROP FUNCTION note_skill_change CASCADE",
            _ => "DROP TRIGGER note_skill_change",
        };
        let statements = format!("{trigger}; DROP TABLE skill_changes; DROP TABLE skill_vectors");
        manager.get_connection().execute_unprepared(&statements).await.map(drop)
    }
}
