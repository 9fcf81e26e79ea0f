//! A secret that is bound to a host, and the names that a secret's variable may have.

use std::str::FromStr;

use super::Host;
use crate::{Error, Result};

/// Variables that steer the sandbox, the proxy or an interpreter.
const RESERVED: &str = "PATH HOME PWD LANG TMPDIR SKILL_DIR ENV BASH_ENV NODE_OPTIONS NODE_PATH NODE_EXTRA_CA_CERTS \
    NODE_USE_ENV_PROXY PYTHONPATH PYTHONHOME HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY SSL_CERT_FILE CURL_CA_BUNDLE \
    REQUESTS_CA_BUNDLE GIT_SSL_CAINFO AWS_CA_BUNDLE DOCKER_HOST DOCKER_CONTEXT DOCKER_CONFIG";
/// Headers that say where a request goes or where it ends.
const FRAMING: [&str; 5] = ["host", "content-length", "transfer-encoding", "connection", "upgrade"];

/// The one part of a request that the real value goes into.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Place {
    /// Its name is in lowercase.
    Header(String),
    Query(String),
}

impl Default for Place {
    fn default() -> Self {
        Self::Header("authorization".to_owned())
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Header(name) => write!(f, "the {name} header"),
            Self::Query(name) => write!(f, "the {name} parameter"),
        }
    }
}

impl Place {
    /// From `header=NAME` or `query=NAME`.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (kind, name) = text.split_once('=')?;
        let is_name = (1..=64).contains(&name.len())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
        let lower = name.to_ascii_lowercase();
        match kind {
            "header" if is_name && !FRAMING.contains(&lower.as_str()) => Some(Self::Header(lower)),
            "query" if is_name => Some(Self::Query(name.to_owned())),
            _ => None,
        }
    }
}

/// Written `VARIABLE=HOST[:PORT]`, and then `,header=NAME` or `,query=NAME` if it is not for `Authorization`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct BoundSecret {
    pub(crate) variable: String,
    pub(crate) host: Host,
    pub(crate) place: Place,
}

impl FromStr for BoundSecret {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        // The text is not repeated, since a mistaken one may have the secret's value in it.
        let invalid = || {
            Error::failed("a secret is written as its variable's name and a host, never with its value").hint(
                "write TOKEN=api.example.com, and add ,header=X-Api-Key or ,query=key if it is not for Authorization",
            )
        };
        let (variable, rest) = text.split_once('=').ok_or_else(invalid)?;
        let (host, place) = match rest.split_once(',') {
            Some((host, place)) => (host, Place::parse(place).ok_or_else(invalid)?),
            None => (rest, Place::default()),
        };
        let ending = host.trim_end_matches('.').rsplit('.').next().unwrap_or_default();
        let is_like_a_key = !host.starts_with('[') && (ending.len() > 24 || ending.contains(char::is_uppercase));
        if is_like_a_key || !host.contains(['.', ':']) {
            return Err(invalid());
        }
        Ok(Self { variable: checked_variable(variable)?, host: host.parse().map_err(|_| invalid())?, place })
    }
}

impl std::fmt::Display for BoundSecret {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}={}", self.variable, self.host)?;
        match &self.place {
            place if *place == Place::default() => Ok(()),
            Place::Header(name) => write!(f, ",header={name}"),
            Place::Query(name) => write!(f, ",query={name}"),
        }
    }
}

/// The variable that holds a secret: `GITHUB_TOKEN` for `github.token`, and any plain name as it is.
pub(crate) fn variable_of(name: &str) -> String {
    if name.contains(['.', '-']) { name.replace(['.', '-'], "_").to_ascii_uppercase() } else { name.to_owned() }
}

pub(super) fn checked_variable(name: &str) -> Result<String> {
    let variable = variable_of(name);
    let is_name = variable.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && variable.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if !is_name {
        return Err(Error::failed("a secret's name has only letters, digits, `_` and `.`")
            .hint("give the variable's name, never its value"));
    }
    let is_for_loader = variable.starts_with("LD_") || variable.starts_with("DYLD_");
    if is_for_loader || RESERVED.split(' ').any(|reserved| reserved.eq_ignore_ascii_case(&variable)) {
        return Err(Error::failed(format!("{variable} steers the sandbox, so it can't be granted as a secret")));
    }
    Ok(variable)
}
