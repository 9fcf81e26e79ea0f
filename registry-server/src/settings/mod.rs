//! The server's flags, each of which is also a `REGISTRY_*` variable.

mod fleet;
mod load;
mod mirroring;
mod operations;
mod search;
mod second_review;
mod upstreams;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use clap::builder::BoolishValueParser;
use clap::{Args, ValueEnum};
use registry_protocol::api::Role;
use registry_protocol::{Handle, InvalidValue, Severity, Signer};
use url::Url;

pub(crate) use self::load::Load;
pub(crate) use self::mirroring::Mirroring;
pub(crate) use self::operations::{LogFormat, Operations};
pub(crate) use self::second_review::SecondReview;
use crate::error::StartError;

#[derive(Clone, Args)]
pub(crate) struct Settings {
    /// The address to serve on
    #[arg(long, env = "REGISTRY_LISTEN", default_value = "127.0.0.1:8080", value_name = "ADDR", global = true)]
    pub(crate) listen: String,
    /// The URL that users reach the registry at [default: the address served on]
    #[arg(long, env = "REGISTRY_PUBLIC_URL", value_name = "URL", value_parser = site_url, global = true)]
    pub(crate) public_url: Option<Url>,
    /// Holds the database, the archives and the key, unless other flags move them
    #[arg(long, env = "REGISTRY_DATA_DIR", default_value = "registry-data", value_name = "DIR", global = true)]
    pub(crate) data_dir: PathBuf,
    /// Threads that serve requests [default: one for each core]
    #[arg(long, env = "REGISTRY_WORKERS", value_name = "N")]
    pub(crate) workers: Option<NonZeroUsize>,
    /// postgres://… [default: SQLite, in the data folder]
    #[arg(long, env = "REGISTRY_DATABASE_URL", value_name = "URL", hide_env_values = true, global = true)]
    database_url: Option<String>,
    /// A file that holds the database URL
    #[arg(
        long,
        env = "REGISTRY_DATABASE_URL_FILE",
        value_name = "FILE",
        conflicts_with = "database_url",
        global = true
    )]
    database_url_file: Option<PathBuf>,
    /// s3://bucket/prefix, set up by the AWS_* variables, or file:///… [default: archives/, in the data folder]
    #[arg(long, env = "REGISTRY_STORAGE_URL", value_name = "URL", global = true)]
    pub(crate) storage_url: Option<Url>,
    /// An Ed25519 key in PKCS#8 PEM [default: made at first start, in the data folder]
    #[arg(long, env = "REGISTRY_SIGNING_KEY", value_name = "FILE", global = true)]
    pub(crate) signing_key: Option<PathBuf>,
    /// The registry's lasting name, fixed at first start [default: a random one]
    #[arg(long, env = "REGISTRY_LOG_NAME", value_name = "NAME", value_parser = log_name, global = true)]
    pub(crate) log_name: Option<String>,
    /// Which versions wait for review, by their worst finding
    #[arg(long, env = "REGISTRY_HOLD", default_value = "high")]
    pub(crate) hold: Hold,
    /// A TOML file of rule severities and limits
    #[arg(long, env = "REGISTRY_POLICY", value_name = "FILE")]
    pub(crate) policy: Option<PathBuf>,
    /// Show nothing, on the web or in the API, to those who are not signed in
    #[arg(long, env = "REGISTRY_REQUIRE_SIGN_IN", value_parser = BoolishValueParser::new())]
    pub(crate) require_sign_in: bool,
    /// A folder of the client's packages, for the "Get started" page. Downloading them needs no sign-in
    #[arg(long, env = "REGISTRY_CLIENT_FOLDER", value_name = "DIR", value_parser = folder)]
    pub(crate) client_folder: Option<PathBuf>,
    /// Forbid reviewers to approve, acknowledge or waive their own uploads
    #[arg(long, env = "REGISTRY_NO_SELF_REVIEW", value_parser = BoolishValueParser::new())]
    pub(crate) no_self_review: bool,
    /// A CI provider whose jobs may be trusted to publish: https://token.actions.githubusercontent.com, or a GitLab's URL
    #[arg(long, env = "REGISTRY_CI_ISSUER", value_name = "URL", value_delimiter = ',', value_parser = issuer)]
    pub(crate) ci_issuer: Vec<String>,
    /// Sets the first administrator's token, of at least 16 characters, for unattended starts
    #[arg(long, env = "REGISTRY_ADMIN_TOKEN", value_name = "TOKEN", hide_env_values = true)]
    admin_token: Option<String>,
    /// A file that holds the first administrator's token
    #[arg(long, env = "REGISTRY_ADMIN_TOKEN_FILE", value_name = "FILE", conflicts_with = "admin_token")]
    admin_token_file: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) load: Load,
    #[command(flatten)]
    pub(crate) operations: Operations,
    #[command(flatten)]
    pub(crate) second_review: SecondReview,
    #[command(flatten)]
    pub(crate) fleet: fleet::Fleet,
    #[command(flatten)]
    pub(crate) upstreams: upstreams::Upstreams,
    #[command(flatten)]
    pub(crate) search: search::Search,
    #[command(flatten)]
    pub(crate) oidc: Oidc,
    #[command(flatten)]
    pub(crate) mirror: Mirroring,
}

#[derive(Clone, Args)]
#[command(next_help_heading = "Single sign-on")]
pub(crate) struct Oidc {
    /// An OpenID Connect provider. Register PUBLIC_URL/login/oidc/callback with it
    #[arg(long, env = "REGISTRY_OIDC_ISSUER", value_name = "URL", requires = "oidc_client_id", value_parser = issuer)]
    pub(crate) oidc_issuer: Option<String>,
    /// This registry's id there
    #[arg(long, env = "REGISTRY_OIDC_CLIENT_ID", value_name = "ID")]
    pub(crate) oidc_client_id: Option<String>,
    /// Its secret there
    #[arg(long, env = "REGISTRY_OIDC_CLIENT_SECRET", value_name = "SECRET", hide_env_values = true)]
    oidc_client_secret: Option<String>,
    /// A file that holds that secret
    #[arg(long, env = "REGISTRY_OIDC_CLIENT_SECRET_FILE", value_name = "FILE", conflicts_with = "oidc_client_secret")]
    oidc_client_secret_file: Option<PathBuf>,
    /// The scopes to ask for, beside `openid`
    #[arg(
        long,
        env = "REGISTRY_OIDC_SCOPES",
        value_name = "SCOPE",
        value_delimiter = ',',
        default_value = "profile,email"
    )]
    pub(crate) oidc_scopes: Vec<String>,
    /// The claim that lists a user's groups
    #[arg(long, env = "REGISTRY_OIDC_GROUPS_CLAIM", value_name = "CLAIM", default_value = "groups")]
    pub(crate) oidc_groups_claim: String,
    /// Gives a group a role. With any of these, roles follow groups at each sign-in
    #[arg(long, env = "REGISTRY_OIDC_ROLE", value_name = "GROUP=ROLE", value_delimiter = ';', value_parser = mapping::<Role>)]
    pub(crate) oidc_role: Vec<(String, Role)>,
    /// Makes a group's members publishers in a team
    #[arg(long, env = "REGISTRY_OIDC_TEAM", value_name = "GROUP=TEAM", value_delimiter = ';', value_parser = mapping::<Handle>)]
    pub(crate) oidc_team: Vec<(String, Handle)>,
    /// Lets in only the members of one of these groups
    #[arg(
        long,
        env = "REGISTRY_OIDC_REQUIRE_GROUP",
        value_name = "GROUP",
        value_delimiter = ';',
        requires = "oidc_issuer"
    )]
    pub(crate) oidc_require_group: Vec<String>,
    /// Lets in only those whose verified email address is at one of these domains
    #[arg(
        long,
        env = "REGISTRY_OIDC_REQUIRE_DOMAIN",
        value_name = "DOMAIN",
        value_delimiter = ',',
        requires = "oidc_issuer"
    )]
    pub(crate) oidc_require_domain: Vec<String>,
}

impl Oidc {
    pub(crate) fn client_secret(&self) -> Result<Option<String>, StartError> {
        secret(&self.oidc_client_secret, &self.oidc_client_secret_file)
    }
}

/// Kept as it was typed, since a provider's tokens must name exactly this text.
fn issuer(text: &str) -> Result<String, &'static str> {
    let url = http_url(text)?;
    if url.scheme() == "https" || is_loopback(&url) { Ok(text.to_owned()) } else { Err("use https") }
}

fn folder(text: &str) -> Result<PathBuf, String> {
    std::fs::read_dir(text).map(|_| text.into()).map_err(|error| format!("can't read that folder: {error}"))
}

fn log_name(text: &str) -> Result<String, &'static str> {
    // The signed-note format decides what a name may be, so it is tried on a key.
    match Signer::from_pem(text, &Signer::pem_from_seed([0; 32])) {
        Ok(_) => Ok(text.to_owned()),
        Err(_) => Err("write it with no space or `+`, as in skills.example.com"),
    }
}

/// A group's name may itself hold `=`, as LDAP's do.
fn mapping<T: FromStr<Err = InvalidValue>>(text: &str) -> Result<(String, T), String> {
    let (group, value) = text.rsplit_once('=').ok_or("write the group, `=`, and what it is given")?;
    Ok((group.to_owned(), value.parse().map_err(|error: InvalidValue| error.to_string())?))
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Hold {
    Never,
    High,
    Warn,
    Always,
}

impl Hold {
    pub(crate) fn is_caused_by(self, severity: Severity) -> bool {
        self != Self::Always && self.applies_to(Some(severity))
    }

    pub(crate) fn applies_to(self, worst: Option<Severity>) -> bool {
        match self {
            Self::Never => false,
            Self::High => worst >= Some(Severity::High),
            Self::Warn => worst >= Some(Severity::Warn),
            Self::Always => true,
        }
    }
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"))
}

fn interval(text: &str) -> Result<Duration, &'static str> {
    let is_sane = |time: &Duration| (100..=400 * crate::time::DAY as u128).contains(&time.as_millis());
    humantime::parse_duration(text).ok().filter(is_sane).ok_or("write it as 30s or 5m, from 100ms to a year")
}

fn http_url(text: &str) -> Result<Url, &'static str> {
    let is_http = |url: &Url| matches!(url.scheme(), "http" | "https") && url.has_host();
    Url::parse(text).ok().filter(is_http).ok_or("write it as https://skills.example.com")
}

/// Its path goes into links and cookies as it is.
fn site_url(text: &str) -> Result<Url, &'static str> {
    let is_plain = |url: &Url| {
        url.path().bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/-_.~".contains(&byte))
            && !url.path().contains("//")
            && url.query().is_none()
            && url.fragment().is_none()
    };
    Some(http_url(text)?)
        .filter(is_plain)
        .ok_or("write it as https://example.com/skills, with a plain path and no query")
}

fn secret(value: &Option<String>, file: &Option<PathBuf>) -> Result<Option<String>, StartError> {
    let read = |path: &PathBuf| {
        std::fs::read_to_string(path).map_err(StartError::about(format!("can't read {}", path.display())))
    };
    let text = file.as_ref().map(read).transpose()?.or_else(|| value.clone());
    Ok(text.map(|text| text.trim_start_matches('\u{feff}').trim().to_owned()).filter(|text| !text.is_empty()))
}

impl Settings {
    pub(crate) fn default_public_url(&mut self, address: &str) -> Result<(), StartError> {
        if self.public_url.is_none() {
            let reachable = address.replace("0.0.0.0:", "127.0.0.1:").replace("[::]:", "[::1]:");
            let scheme = if self.operations.tls_cert.is_some() { "https" } else { "http" };
            self.public_url = Some(
                http_url(&format!("{scheme}://{reachable}"))
                    .map_err(StartError::about("--listen is not an address"))?,
            );
        }
        Ok(())
    }

    /// The public URL, with no closing slash.
    pub(crate) fn base_url(&self) -> &str {
        self.public_url.as_ref().map_or("", |url| url.as_str().trim_end_matches('/'))
    }

    pub(crate) fn key_path(&self) -> PathBuf {
        self.signing_key.clone().unwrap_or_else(|| self.data_dir.join("signing-key.pem"))
    }

    pub(crate) fn database_url(&self) -> Result<Option<String>, StartError> {
        secret(&self.database_url, &self.database_url_file)
    }

    pub(crate) fn admin_token(&self) -> Result<Option<String>, StartError> {
        match secret(&self.admin_token, &self.admin_token_file)? {
            Some(token) if token.len() < 16 => Err(StartError::new(
                "the administrator's token has fewer than 16 characters",
                "use the output of `openssl rand -hex 24`",
            )),
            token => Ok(token),
        }
    }
}
