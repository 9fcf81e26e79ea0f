//! Turns an operation's error into a reply.

use actix_web::error::{PathError, QueryPayloadError};
use actix_web::http::{StatusCode, header};
use actix_web::{HttpResponse, ResponseError};
use registry_protocol::api::Problem;

use crate::error::{Error, ErrorKind};

const PROBLEM_JSON: &str = "application/problem+json";

/// The status, and the last word of the problem's type. Clients act on both, so neither may change.
fn on_the_wire(kind: ErrorKind) -> (StatusCode, &'static str) {
    match kind {
        ErrorKind::Invalid => (StatusCode::BAD_REQUEST, "invalid"),
        ErrorKind::Unauthenticated => (StatusCode::UNAUTHORIZED, "unauthenticated"),
        ErrorKind::Forbidden => (StatusCode::FORBIDDEN, "forbidden"),
        ErrorKind::ReadOnlyMirror => (StatusCode::FORBIDDEN, "mirror"),
        ErrorKind::NotFound => (StatusCode::NOT_FOUND, "not-found"),
        ErrorKind::NoVersion => (StatusCode::NOT_FOUND, "no-version"),
        ErrorKind::Conflict | ErrorKind::Stale => (StatusCode::CONFLICT, "conflict"),
        ErrorKind::Revoked => (StatusCode::GONE, "revoked"),
        ErrorKind::TooLarge => (StatusCode::PAYLOAD_TOO_LARGE, "too-large"),
        ErrorKind::OverQuota => (StatusCode::PAYLOAD_TOO_LARGE, "quota"),
        ErrorKind::Rejected => (StatusCode::UNPROCESSABLE_ENTITY, "rejected"),
        ErrorKind::Untrusted => (StatusCode::UNPROCESSABLE_ENTITY, "untrusted"),
        ErrorKind::TooManySignIns => (StatusCode::TOO_MANY_REQUESTS, "throttled"),
        ErrorKind::TooManyRequests => (StatusCode::TOO_MANY_REQUESTS, "rate-limit"),
        ErrorKind::Internal => (StatusCode::INTERNAL_SERVER_ERROR, "internal"),
        ErrorKind::Unavailable => (StatusCode::SERVICE_UNAVAILABLE, "unavailable"),
        ErrorKind::DiskFull => (StatusCode::INSUFFICIENT_STORAGE, "disk-full"),
    }
}

fn bare_problem((status, kind): (StatusCode, &str), detail: String) -> Problem {
    Problem {
        kind: format!("urn:skill-registry:problem:{kind}"),
        title: status.canonical_reason().unwrap_or_default().to_owned(),
        status: status.as_u16(),
        detail,
        hint: None,
        findings: Vec::new(),
    }
}

/// The error as RFC 9457 has it.
pub(crate) fn problem(error: &Error) -> Problem {
    let Error { kind, detail, hint, findings, .. } = error.clone();
    Problem { hint, findings, ..bare_problem(on_the_wire(kind), detail) }
}

pub(crate) fn bad_path(error: PathError) -> Error {
    let cause = if let PathError::Deserialize(cause) = &error { cause.to_string() } else { error.to_string() };
    Error::not_found(format!("there is nothing at this address: {cause}")).hint("check it")
}

pub(crate) fn bad_query(error: QueryPayloadError) -> Error {
    let cause = if let QueryPayloadError::Deserialize(cause) = &error { cause.to_string() } else { error.to_string() };
    Error::invalid(format!("the part of the address after `?` is wrong: {cause}")).hint("check it")
}

/// `allowed` lists the route's methods.
pub(crate) fn wrong_method(allowed: &str) -> HttpResponse {
    let problem = bare_problem((StatusCode::METHOD_NOT_ALLOWED, "method"), format!("this route takes {allowed}"));
    HttpResponse::MethodNotAllowed().insert_header((header::ALLOW, allowed)).content_type(PROBLEM_JSON).json(problem)
}

impl ResponseError for Error {
    fn status_code(&self) -> StatusCode {
        on_the_wire(self.kind).0
    }

    fn error_response(&self) -> HttpResponse {
        let mut reply = HttpResponse::build(self.status_code());
        match self.kind {
            ErrorKind::Unauthenticated => reply.insert_header((header::WWW_AUTHENTICATE, "Bearer")),
            ErrorKind::Unavailable => reply.insert_header((header::RETRY_AFTER, "2")),
            ErrorKind::TooManySignIns => reply.insert_header((header::RETRY_AFTER, "30")),
            ErrorKind::TooManyRequests => reply.insert_header((header::RETRY_AFTER, "1")),
            _ => &mut reply,
        };
        reply.content_type(PROBLEM_JSON).json(problem(self))
    }
}
