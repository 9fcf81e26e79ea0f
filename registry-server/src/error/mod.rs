//! Why a request failed.

mod start;

use std::fmt::Display;

use actix_web::http::{StatusCode, header};
use actix_web::{HttpResponse, ResponseError};
use registry_protocol::api::Problem;
use registry_protocol::{Finding, InvalidValue};
use sea_orm::{DbErr, RuntimeErr};

pub(crate) use self::start::StartError;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// A refused or failed request, in the words that its sender will see.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{}", .0.detail)]
pub(crate) struct Error(pub(crate) Box<Problem>);

impl Error {
    pub(crate) fn new(status: StatusCode, kind: &str, detail: impl Display) -> Self {
        Self(Box::new(Problem {
            kind: format!("urn:skill-registry:problem:{kind}"),
            title: status.canonical_reason().unwrap_or_default().to_owned(),
            status: status.as_u16(),
            detail: detail.to_string(),
            hint: None,
            findings: Vec::new(),
        }))
    }

    pub(crate) fn invalid(detail: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid", detail)
    }

    pub(crate) fn unauthenticated(detail: impl Display) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, "unauthenticated", detail).hint("sign in with `registry login URL`")
    }

    pub(crate) fn forbidden(detail: impl Display) -> Self {
        Self::new(StatusCode::FORBIDDEN, "forbidden", detail)
    }

    pub(crate) fn not_found(detail: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, "not-found", detail)
    }

    pub(crate) fn conflict(detail: impl Display) -> Self {
        Self::new(StatusCode::CONFLICT, "conflict", detail)
    }

    pub(crate) fn too_large(most: usize) -> Self {
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, "too-large", format!("the upload is larger than {most} bytes"))
            .hint("remove large files, or ask the operator to raise `total-bytes`")
    }

    pub(crate) fn rejected(findings: Vec<Finding>) -> Self {
        let mut error = Self::new(StatusCode::UNPROCESSABLE_ENTITY, "rejected", "the scanner rejected the skill");
        error.0.findings = findings;
        error
    }

    /// The cause goes to the log alone, as it may name hosts and paths.
    pub(crate) fn internal(cause: impl Display) -> Self {
        tracing::error!("{cause}");
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "internal", "the registry failed")
            .hint("try again; the operator will find the cause in the server's log")
    }

    pub(crate) fn unavailable(part: &str, cause: impl Display) -> Self {
        tracing::error!("{part}: {cause}");
        Self::later(format!("the registry can't use its {part}"))
    }

    pub(crate) fn later(detail: impl Display) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "unavailable", detail).hint("try again shortly")
    }

    /// For a failure to write, which may be for want of space.
    pub(crate) fn unwritable(part: &str, cause: &(dyn std::error::Error + 'static)) -> Self {
        let causes = std::iter::successors(Some(cause), |cause| cause.source());
        let mut kinds = causes.filter_map(|cause| cause.downcast_ref::<std::io::Error>()).map(std::io::Error::kind);
        match kinds.any(|kind| matches!(kind, std::io::ErrorKind::StorageFull | std::io::ErrorKind::QuotaExceeded)) {
            true => Self::disk_full(cause),
            false => Self::unavailable(part, cause),
        }
    }

    fn disk_full(cause: impl Display) -> Self {
        tracing::error!("the disk is full: {cause}");
        Self::new(StatusCode::INSUFFICIENT_STORAGE, "disk-full", "the registry's disk is full, so nothing was changed")
            .hint("tell its operator, then try again")
    }

    pub(crate) fn hint(mut self, hint: impl Display) -> Self {
        self.0.hint = Some(hint.to_string());
        self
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

impl ResponseError for Error {
    fn status_code(&self) -> StatusCode {
        StatusCode::from_u16(self.0.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
    }

    fn error_response(&self) -> HttpResponse {
        let mut reply = HttpResponse::build(self.status_code());
        match self.status_code() {
            StatusCode::UNAUTHORIZED => reply.insert_header((header::WWW_AUTHENTICATE, "Bearer")),
            StatusCode::SERVICE_UNAVAILABLE => reply.insert_header((header::RETRY_AFTER, "2")),
            StatusCode::TOO_MANY_REQUESTS => {
                reply.insert_header((header::RETRY_AFTER, if self.0.kind.ends_with("throttled") { "30" } else { "1" }))
            }
            _ => &mut reply,
        };
        reply.content_type("application/problem+json").json(&self.0)
    }
}
