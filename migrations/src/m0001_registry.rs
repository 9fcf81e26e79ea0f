//! Skills, versions, accounts and the log. Times are epoch milliseconds, and JSON is kept as text.

use sea_orm_migration::prelude::*;
use sea_orm_migration::schema::{big_integer, big_integer_null, big_pk_auto, boolean, text, text_null, text_uniq};
use sea_orm_migration::sea_orm::DbBackend;

#[derive(DeriveMigrationName)]
pub(crate) struct Migration;

fn table(
    name: &'static str,
    columns: impl IntoIterator<Item = ColumnDef>,
    key: &[&'static str],
) -> TableCreateStatement {
    let mut table = Table::create().table(name).take();
    for column in columns {
        table.col(column);
    }
    if !key.is_empty() {
        table.primary_key(&mut columns_of(key));
    }
    table
}

fn columns_of(columns: &[&'static str]) -> IndexCreateStatement {
    columns.iter().fold(Index::create(), |mut index, column| index.col(*column).take())
}

fn index(table: &'static str, columns: &[&'static str]) -> IndexCreateStatement {
    columns_of(columns).name(format!("{table}_by_{}", columns.join("_"))).table(table).take()
}

fn refers(column: &'static str, table: &'static str, key: &'static str) -> ForeignKeyCreateStatement {
    ForeignKey::create().from_col(column).to(table, key).take()
}

fn account_tables() -> Vec<TableCreateStatement> {
    let account = |column| refers(column, "accounts", "handle");
    vec![
        table(
            "accounts",
            [
                text("handle"),
                boolean("is_team"),
                text("role"),
                boolean("disabled"),
                text_null("password_hash"),
                text_null("oidc_subject"),
                big_integer("stored_bytes"),
                big_integer("created_at"),
            ],
            &["handle"],
        ),
        table(
            "memberships",
            [text("member"), text("team"), boolean("is_owner"), boolean("from_oidc")],
            &["member", "team"],
        )
        .foreign_key(&mut account("member"))
        .foreign_key(&mut account("team"))
        .take(),
        table(
            "tokens",
            [
                text("id"),
                text_uniq("hash"),
                text("account"),
                text("label"),
                text("kind"),
                text("scopes"),
                text("names"),
                text_null("parent"),
                text_null("provenance"),
                big_integer("created_at"),
                big_integer_null("expires_at"),
            ],
            &["id"],
        )
        .foreign_key(&mut account("account"))
        .take(),
        table("prefixes", [text("prefix"), text("team")], &["prefix"]).foreign_key(&mut account("team")).take(),
        table("grants", [text("account"), text("name")], &["account", "name"])
            .foreign_key(&mut account("account"))
            .take(),
        table("logins", [text("code"), text_uniq("hash"), text_null("account"), big_integer("expires_at")], &["code"]),
        table(
            "audit",
            [big_pk_auto("id"), big_integer("at"), text("actor"), text("action"), text("target"), text("detail")],
            &[],
        ),
    ]
}

fn skill_tables(backend: DbBackend) -> Vec<TableCreateStatement> {
    // Ranges of these must follow the bytes, whatever the database's language.
    let bytewise = |name| text(name).extra(if backend == DbBackend::Postgres { r#"COLLATE "C""# } else { "" }).take();
    let skill = || refers("skill", "skills", "name");
    let skills = [
        big_pk_auto("id"),
        text_uniq("name"),
        bytewise("skeleton"),
        bytewise("skeleton_reversed"),
        text("owner"),
        boolean("private"),
        boolean("withdrawn"),
        boolean("listed"),
        boolean("offered"),
        text_null("latest"),
        text("display_name"),
        text_null("description"),
        text_null("category"),
        text("tags"),
        big_integer("downloads"),
        big_integer("stars"),
        big_integer("created_at"),
        big_integer("updated_at"),
    ];
    let versions = [
        big_pk_auto("id"),
        text("skill"),
        text("version"),
        text("state"),
        text("integrity"),
        text("content_digest"),
        big_integer("size"),
        text("publisher"),
        text_null("changelog"),
        text_null("foreign_digests"),
        text_null("wanted_tag"),
        big_integer_null("leaf_index"),
        big_integer_null("published_at"),
        text_null("withdrawal"),
        text_null("review"),
        boolean("in_queue"),
        big_integer("urgency"),
        text("reasons"),
        text_null("appeal"),
        text("scanned_with"),
        big_integer("created_at"),
    ];
    let waivers =
        [text("skill"), text("fingerprint"), text_null("file_hash"), text("details"), big_integer_null("expires_at")];
    let contents = [
        big_integer("id"),
        text("manifest"),
        text("report"),
        text("files"),
        text("words"),
        text("attribution"),
        text_null("release"),
    ];
    let publishers = [text("id"), text("skill"), text("account"), text("rule"), text_null("repository_id")];
    vec![
        // On a mirror, the owner is none of its accounts.
        table("skills", skills, &[]),
        table("waivers", waivers, &["skill", "fingerprint"]).foreign_key(&mut skill()).take(),
        table("publishers", publishers, &["id"]).foreign_key(&mut skill()).take(),
        table("versions", versions, &[]).foreign_key(&mut skill()).take(),
        table("contents", contents, &["id"]).foreign_key(&mut refers("id", "versions", "id")).take(),
        table("dist_tags", [text("skill"), text("tag"), text("version")], &["skill", "tag"])
            .foreign_key(&mut skill())
            .take(),
        table("labels", [text("skill"), text("kind"), text("value")], &["skill", "kind", "value"])
            .foreign_key(&mut skill())
            .take(),
        table("downloads", [text("skill"), big_integer("day"), big_integer("count")], &["skill", "day"])
            .foreign_key(&mut skill())
            .take(),
    ]
}

fn client_tables() -> Vec<TableCreateStatement> {
    let account = |column| refers(column, "accounts", "handle");
    let skill = || refers("skill", "skills", "name");
    let tickets =
        [text("id"), text("account"), text("path"), big_integer("size"), text("sha256"), big_integer("expires_at")];
    let collections = [text("name"), text("owner"), boolean("private"), text("description"), big_integer("updated_at")];
    vec![
        table("tickets", tickets, &["id"]).foreign_key(&mut account("account")).take(),
        table("stars", [text("skill"), text("account")], &["skill", "account"])
            .foreign_key(&mut skill())
            .foreign_key(&mut account("account"))
            .take(),
        table("collections", collections, &["name"]).foreign_key(&mut account("owner")).take(),
        table("members", [text("collection"), text("skill"), text("selector")], &["collection", "skill"])
            .foreign_key(&mut refers("collection", "collections", "name"))
            .foreign_key(&mut skill())
            .take(),
    ]
}

#[async_trait::async_trait]
impl MigrationTrait for Migration {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        let log = [
            table("identity", [big_integer("id"), text("key"), big_integer("log_size")], &["id"]),
            table(
                "leaves",
                [big_integer("position"), text_null("skill"), text("hash"), text_null("body")],
                &["position"],
            ),
            table(
                "mirror",
                [
                    big_integer("id"),
                    text("origin"),
                    text_null("log"),
                    big_integer_null("whole_to"),
                    big_integer("catalog_size"),
                    text_null("problem"),
                ],
                &["id"],
            ),
            table("clock", [big_integer("id"), big_integer("generation"), big_integer("sweeps")], &["id"]),
            table(
                "outbox",
                [big_pk_auto("id"), text("message_id"), text("body"), big_integer("attempts"), big_integer("due_at")],
                &[],
            ),
            table("lacking", [text("name"), big_integer("leaves"), big_integer("releases")], &["name"]),
            table("tree", [big_integer("position"), text("hash")], &["position"]),
            table("rotations", [big_integer("position")], &["position"]),
            table("revocations", [big_integer("position"), text_uniq("line"), text("reason")], &["position"]),
        ];
        for table in account_tables()
            .into_iter()
            .chain(skill_tables(manager.get_database_backend()))
            .chain(client_tables())
            .chain(log)
        {
            manager.create_table(table).await?;
        }
        for index in [
            index("versions", &["skill", "version"]).unique().take(),
            index("skills", &["owner"]),
            index("skills", &["category"]),
            index("skills", &["updated_at"]),
            index("skills", &["skeleton", "owner"]),
            index("skills", &["skeleton_reversed", "owner"]),
            index("outbox", &["due_at"]),
            index("tickets", &["account"]),
            index("labels", &["kind", "value"]),
            index("tokens", &["account"]),
            index("accounts", &["oidc_subject"]).unique().take(),
            index("versions", &["content_digest"]),
            index("versions", &["publisher"]),
            index("versions", &["leaf_index"]),
            index("publishers", &["skill"]),
            index("leaves", &["skill", "position"]),
            index("audit", &["actor"]),
        ] {
            manager.create_index(index).await?;
        }
        // In the review queue's order, and with all that its counts read.
        let queue = "CREATE INDEX queue ON versions (in_queue, urgency DESC, (state = 'published'), id, state)";
        manager.get_connection().execute_unprepared(queue).await?;
        manager.get_connection().execute_unprepared("INSERT INTO clock VALUES (1, 0, 0)").await?;
        // The server splits text into words itself, so that both engines find the same skills.
        let search = match manager.get_database_backend() {
            DbBackend::Sqlite => {
                "CREATE VIRTUAL TABLE search USING fts5(title, labels, summary, body, tokenize = 'ascii')"
            }
            _ => {
                "CREATE TABLE search (rowid bigint PRIMARY KEY REFERENCES skills (id), words tsvector NOT NULL);
                 CREATE INDEX search_by_words ON search USING gin (words)"
            }
        };
        manager.get_connection().execute_unprepared(search).await.map(drop)
    }
}
