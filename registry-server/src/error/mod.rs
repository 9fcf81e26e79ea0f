//! Why an operation failed.

mod start;

use std::fmt::Display;

use registry_protocol::{Finding, InvalidValue};
use sea_orm::{DbErr, RuntimeErr};

pub(crate) use self::start::StartError;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, as far as a caller might act on it. `http::errors` gives each kind its status.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ErrorKind {
    Invalid,
    Unauthenticated,
    Forbidden,
    /// A change was asked of a mirror.
    ReadOnlyMirror,
    NotFound,
    /// The skill exists, but has no such version to give.
    NoVersion,
    Conflict,
    /// What a form showed has changed since.
    Stale,
    Revoked,
    TooLarge,
    OverQuota,
    /// By the scanner.
    Rejected,
    /// A bundle did not verify.
    Untrusted,
    TooManySignIns,
    TooManyRequests,
    Internal,
    /// For now, so the same request may work later.
    Unavailable,
    DiskFull,
}

impl ErrorKind {
    pub(crate) fn is_not_found(self) -> bool {
        matches!(self, Self::NotFound | Self::NoVersion)
    }

    /// Whether the registry is at fault, and not the request.
    pub(crate) fn is_server_fault(self) -> bool {
        matches!(self, Self::Internal | Self::Unavailable | Self::DiskFull)
    }
}

/// A refused or failed operation, in the words that its caller will see.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{detail}")]
pub(crate) struct Error {
    pub(crate) kind: ErrorKind,
    pub(crate) detail: String,
    /// The next step.
    pub(crate) hint: Option<String>,
    /// The next step in a browser, where `hint` names a command or a flag.
    page_hint: Option<String>,
    /// Why the scanner rejected a skill.
    pub(crate) findings: Vec<Finding>,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, detail: impl Display) -> Self {
        Self { kind, detail: detail.to_string(), hint: None, page_hint: None, findings: Vec::new() }
    }

    pub(crate) fn invalid(detail: impl Display) -> Self {
        Self::new(ErrorKind::Invalid, detail)
    }

    pub(crate) fn unauthenticated(detail: impl Display) -> Self {
        Self::new(ErrorKind::Unauthenticated, detail).hint("sign in with `registry login URL`")
    }

    pub(crate) fn forbidden(detail: impl Display) -> Self {
        Self::new(ErrorKind::Forbidden, detail)
    }

    pub(crate) fn not_found(detail: impl Display) -> Self {
        Self::new(ErrorKind::NotFound, detail)
    }

    pub(crate) fn conflict(detail: impl Display) -> Self {
        Self::new(ErrorKind::Conflict, detail)
    }

    pub(crate) fn too_large(most: usize) -> Self {
        Self::new(ErrorKind::TooLarge, format!("the upload is larger than {most} bytes"))
            .hint("remove large files, or ask the operator to raise `total-bytes`")
    }

    pub(crate) fn rejected(findings: Vec<Finding>) -> Self {
        Self { findings, ..Self::new(ErrorKind::Rejected, "the scanner rejected the skill") }
    }

    /// The cause goes to the log alone, as it may name hosts and paths.
    pub(crate) fn internal(cause: impl Display) -> Self {
        tracing::error!("{cause}");
        Self::new(ErrorKind::Internal, "the registry failed")
            .hint("try again; the operator will find the cause in the server's log")
    }

    pub(crate) fn unavailable(part: &str, cause: impl Display) -> Self {
        tracing::error!("{part}: {cause}");
        Self::later(format!("the registry can't use its {part}"))
    }

    pub(crate) fn later(detail: impl Display) -> Self {
        Self::new(ErrorKind::Unavailable, detail).hint("try again shortly")
    }

    pub(crate) fn busy() -> Self {
        Self::later("the registry is busy")
    }

    /// For a failure to write, which may be for want of space.
    pub(crate) fn unwritable(part: &str, cause: &(dyn std::error::Error + 'static)) -> Self {
        let causes = std::iter::successors(Some(cause), |cause| cause.source());
        let mut kinds = causes.filter_map(|cause| cause.downcast_ref::<std::io::Error>()).map(std::io::Error::kind);
        if kinds.any(|kind| matches!(kind, std::io::ErrorKind::StorageFull | std::io::ErrorKind::QuotaExceeded)) {
            Self::disk_full(cause)
        } else {
            Self::unavailable(part, cause)
        }
    }

    fn disk_full(cause: impl Display) -> Self {
        tracing::error!("the disk is full: {cause}");
        Self::new(ErrorKind::DiskFull, "the registry's disk is full, so nothing was changed")
            .hint("tell its operator, then try again")
    }

    pub(crate) fn hint(mut self, hint: impl Display) -> Self {
        (self.hint, self.page_hint) = (Some(hint.to_string()), None);
        self
    }

    pub(crate) fn on_a_page(mut self, hint: impl Display) -> Self {
        self.page_hint = Some(hint.to_string());
        self
    }

    /// A page never sends its reader to the command line, unless it was given those words.
    pub(crate) fn hint_for_a_page(&self) -> Option<&str> {
        let hint = self.hint.as_deref().filter(|hint| !hint.contains(" --") && !hint.contains("`registry "));
        self.page_hint.as_deref().or(hint)
    }
}

impl From<InvalidValue> for Error {
    fn from(error: InvalidValue) -> Self {
        Self::invalid(error)
    }
}

impl From<DbErr> for Error {
    fn from(error: DbErr) -> Self {
        let cause = match &error {
            DbErr::ConnectionAcquire(_) | DbErr::Conn(_) => return Self::unavailable("database", error),
            DbErr::Exec(RuntimeErr::SqlxError(cause)) | DbErr::Query(RuntimeErr::SqlxError(cause)) => &**cause,
            _ => return Self::internal(error),
        };
        let code = cause.as_database_error().and_then(|cause| cause.code()).unwrap_or_default();
        let is_passing = match (cause, code.parse::<u16>().map(|code| code & 0xff), code.len()) {
            // SQLite: full.
            (_, Ok(13), ..5) => return Self::disk_full(error),
            // SQLite: busy, or the disk failed.
            (_, Ok(5 | 10), ..5) => true,
            _ if code == "53100" => return Self::disk_full(error),
            // PostgreSQL: connection, resources, shutdown, a lock's timeout, or a standby after a failover.
            (sqlx::Error::Database(_), ..) => {
                ["08", "53", "57", "55P03", "25006", "25P03"].iter().any(|it| code.starts_with(it))
            }
            _ => matches!(
                cause,
                sqlx::Error::Io(_) | sqlx::Error::Tls(_) | sqlx::Error::Protocol(_) | sqlx::Error::PoolTimedOut
            ),
        };
        if is_passing { Self::unavailable("database", error) } else { Self::internal(error) }
    }
}
