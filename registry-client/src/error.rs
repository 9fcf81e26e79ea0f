//! A failure: its kind, its cause and the next step.

use std::fmt::Display;
use std::path::Path;

use registry_protocol::api::Problem;
use registry_protocol::{Escalation, Finding, InvalidValue, VerifyError};
use serde::{Deserialize, Serialize};

/// A result that fails with this crate's [`Error`](struct@Error) by default.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What sort of failure it is, for a caller that must act on it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// Anything that has no kind of its own, such as bad input, or a network or disk error.
    Failed,
    /// The skill, version or other thing doesn't exist, or this user may not see it.
    NotFound,
    /// The scanner found something at `block`.
    Rejected,
    /// The source is not allowlisted, a digest, signature or proof is wrong, it is revoked, or a policy forbids it.
    Untrusted,
    /// The skill asks for something that has not been approved. [`Error::escalations`] says what.
    NeedsApproval,
    /// Files on disk differ from what was installed, or are not ours.
    Modified,
}

/// A failure, with its cause and what to do next.
///
/// Its texts can hold a publisher's or a server's words. Pass them through [`registry_protocol::visible`] before they
/// reach a terminal.
#[derive(Debug, Clone, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Error {
    /// What to match on, since the message may change.
    pub kind: ErrorKind,
    /// The cause, for a person to read.
    pub message: String,
    /// What the user can do next.
    pub hint: Option<String>,
    /// Why the scanner rejected the skill.
    pub findings: Vec<Finding>,
    /// What needs approval.
    pub escalations: Vec<Escalation>,
}

impl Error {
    /// Makes an error with no hint.
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string(), hint: None, findings: Vec::new(), escalations: Vec::new() }
    }

    /// Makes an error of the general kind, [`ErrorKind::Failed`].
    pub fn failed(message: impl Display) -> Self {
        Self::new(ErrorKind::Failed, message)
    }

    /// Makes the error for a skill that the scanner rejected. `what` names the skill in the message.
    pub fn rejected(what: impl Display, findings: Vec<Finding>) -> Self {
        Self { findings, ..Self::new(ErrorKind::Rejected, format!("the scanner rejected {what}")) }
    }

    /// Sets what the user can do next, replacing any earlier hint.
    pub fn hint(self, hint: impl Display) -> Self {
        Self { hint: Some(hint.to_string()), ..self }
    }

    pub(crate) fn io<'a>(verb: &'a str, path: &'a Path) -> impl Fn(std::io::Error) -> Self + 'a {
        move |cause| {
            let error = Self::failed(format!("can't {verb} {}: {cause}", dunce::simplified(path).display()));
            if cause.kind() == std::io::ErrorKind::StorageFull {
                return error.hint("free some space, then run this again");
            }
            error
        }
    }
}

impl From<InvalidValue> for Error {
    fn from(error: InvalidValue) -> Self {
        Self::failed(error)
    }
}

impl From<VerifyError> for Error {
    fn from(error: VerifyError) -> Self {
        Self::new(ErrorKind::Untrusted, &error).hint(error.hint())
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        let kind = match problem.kind.rsplit(':').next() {
            Some("rejected") => ErrorKind::Rejected,
            Some("revoked" | "untrusted") => ErrorKind::Untrusted,
            Some("not-found" | "no-version") => ErrorKind::NotFound,
            _ => ErrorKind::Failed,
        };
        Self { hint: problem.hint, findings: problem.findings, ..Self::new(kind, problem.detail) }
    }
}
