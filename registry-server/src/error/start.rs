//! Failures at the command line, which are text and never a reply.

use std::fmt::Display;

use sea_orm::DbErr;

use super::Error;

/// What the operator is told when the server can't start.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct StartError(String);

impl StartError {
    pub(crate) fn new(cause: impl Display, hint: &str) -> Self {
        Self(format!("{cause}\n\nhint: {hint}"))
    }

    pub(crate) fn about<E: Display>(what: impl Display) -> impl FnOnce(E) -> Self {
        move |cause| Self(format!("{what}: {cause}"))
    }
}

impl From<DbErr> for StartError {
    fn from(error: DbErr) -> Self {
        Self::about("can't use the database")(error)
    }
}

impl From<Error> for StartError {
    fn from(error: Error) -> Self {
        error.hint.as_ref().map_or_else(|| Self(error.to_string()), |hint| Self::new(&error, hint))
    }
}
