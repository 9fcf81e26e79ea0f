use std::time::Duration;

use clap::{Args, FromArgMatches};
use futures_util::future::join5;
use sea_orm::EntityTrait;

use super::*;
use crate::db::clock;
use crate::db::tables::audit;
use crate::settings::Settings;

async fn open(folder: &tempfile::TempDir) -> Db {
    let flags = Settings::augment_args(clap::Command::new("test"));
    let flags = flags.get_matches_from(["test", "--data-dir", folder.path().to_str().unwrap()]);
    Db::open(&Settings::from_arg_matches(&flags).unwrap()).await.ok().unwrap()
}

/// Adds `amount` to a counter, and then does `rest`. Gives what a reader saw of the counter meanwhile.
async fn add(db: &Db, amount: i64, rest: impl AsyncFn(&Write) -> Result<(), DbErr>) -> Result<i64, DbErr> {
    transact_together(db, async |write| {
        write.execute_unprepared(&format!("UPDATE clock SET sweeps = sweeps + {amount}")).await?;
        write.audit("test", "add", amount, "");
        rest(write).await?;
        Ok(clock(db.read()).await?.sweeps)
    })
    .await
}

async fn stored(db: &Db) -> (i64, Vec<String>) {
    let entries = audit::Entity::find().all(db.read()).await.unwrap();
    (clock(db.read()).await.unwrap().sweeps, entries.into_iter().map(|entry| entry.target).collect())
}

#[actix_web::test]
async fn members_share_a_commit_and_one_that_fails_or_leaves_is_taken_back_alone() {
    let folder = tempfile::tempdir().unwrap();
    let db = open(&folder).await;
    let (fine, has_written) = (async |_: &Write| Ok(()), tokio::sync::Notify::new());
    let leaves = async {
        let stalls = async |_: &Write| {
            has_written.notify_one();
            std::future::pending().await
        };
        tokio::select! { _ = add(&db, 100, stalls) => {}, () = has_written.notified() => {} }
    };
    let fails = add(&db, 10, async |write| write.execute_unprepared("nonsense").await.map(drop));
    let alone = transact(&db, async |_| clock(db.read()).await.map(|clock| clock.sweeps));
    let (first, failed, (), last, alone) = join5(add(&db, 1, fine), fails, leaves, add(&db, 1000, fine), alone).await;
    assert!(failed.is_err());
    assert_eq!([first, last, alone].map(Result::unwrap), [0, 0, 1001]);
    assert_eq!(stored(&db).await, (1001, vec!["1".to_owned(), "1000".to_owned()]));
}

#[actix_web::test]
async fn nobody_is_told_of_success_once_the_database_has_rolled_the_group_back() {
    let folder = tempfile::tempdir().unwrap();
    let db = open(&folder).await;
    let fine = async |_: &Write| Ok(());
    // As SQLite does by itself on a full disk.
    let ruins = add(&db, 10, async |write| write.execute_unprepared("ROLLBACK; nonsense").await.map(drop));
    let (first, ruined, later) = tokio::join!(add(&db, 1, fine), ruins, add(&db, 100, fine));
    assert!(first.is_err() && ruined.is_err());
    assert_eq!(stored(&db).await.0, if later.is_ok() { 100 } else { 0 });
    tokio::time::timeout(Duration::from_secs(60), add(&db, 1000, fine)).await.unwrap().unwrap();
}
