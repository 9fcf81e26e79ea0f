//! Lets writers that arrive together share one commit, and so one wait for the disk.
//!
//! A member does its work in the group's open transaction, and then queues for the writers' turn again. Those who were
//! waiting ahead of it join meanwhile. Whoever comes next and doesn't join commits the group.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use sea_orm::{ConnectionTrait, DbErr};
use tokio::sync::{Mutex, Semaphore};

use super::transaction::Write;

/// If all its members leave, it is dropped and so rolled back.
pub(in crate::db) struct Group {
    /// None once the commit has begun.
    open: Arc<Mutex<Option<Open>>>,
    /// It starts when it is first awaited, and any member can carry it on.
    commit: Shared<BoxFuture<'static, Result<(), DbErr>>>,
    /// Closed when the commit has ended.
    ended: Arc<Semaphore>,
}

struct Open {
    write: Write,
    /// While a member's work is not done: how many audit entries came before it.
    unfinished: Option<usize>,
}

impl Open {
    /// Takes back the work of a member that failed or left. If the database has rolled everything back, this fails.
    async fn tidy(&mut self) -> Result<(), DbErr> {
        if let Some(entries) = self.unfinished {
            self.write.execute_unprepared("ROLLBACK TO member").await?;
            self.write.keep_entries(entries);
            self.unfinished = None;
        }
        Ok(())
    }

    async fn admit(&mut self) -> Result<(), DbErr> {
        self.tidy().await?;
        self.write.execute_unprepared("SAVEPOINT member").await?;
        self.unfinished = Some(self.write.entry_count());
        Ok(())
    }
}

impl Group {
    pub(super) fn new(write: Write) -> Arc<Self> {
        let open = Arc::new(Mutex::new(Some(Open { write, unfinished: None })));
        let ended = Arc::new(Semaphore::new(0));
        let (taken, to_close) = (open.clone(), ended.clone());
        let commit = async move {
            let mut open = taken.lock().await.take().expect("only this takes it");
            open.tidy().await?;
            open.write.commit().await
        };
        Arc::new(Self { open, ended, commit: commit.inspect(move |_| to_close.close()).boxed().shared() })
    }

    /// The caller has the writers' turn, or the commit has ended.
    pub(super) async fn commit(&self) -> Result<(), DbErr> {
        self.commit.clone().await
    }

    pub(super) async fn has_ended(&self) {
        _ = self.ended.acquire().await;
    }

    /// None, without starting `work`, if the group takes no more members.
    pub(super) async fn join<T, E: From<DbErr>>(
        &self,
        work: &mut impl AsyncFnMut(&Write) -> Result<T, E>,
    ) -> Result<Option<T>, E> {
        let mut open = self.open.lock().await;
        let Some(open) = open.as_mut() else { return Ok(None) };
        if open.admit().await.is_err() {
            return Ok(None);
        }
        let outcome = open.write.change(work).await?;
        open.unfinished = None;
        Ok(Some(outcome))
    }
}
