//! The server's flags, each of which is also a `REGISTRY_*` variable.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use registry_protocol::Severity;
use url::Url;

use crate::error::StartError;

#[derive(Clone, Args)]
pub(crate) struct Settings {
    /// The address to serve on
    #[arg(long, env = "REGISTRY_LISTEN", default_value = "127.0.0.1:8080", value_name = "ADDR", global = true)]
    pub(crate) listen: String,
    /// The URL that users reach the registry at [default: the address served on]
    #[arg(long, env = "REGISTRY_PUBLIC_URL", value_name = "URL", value_parser = http_url, global = true)]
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
    #[arg(long, env = "REGISTRY_LOG_NAME", value_name = "NAME", global = true)]
    pub(crate) log_name: Option<String>,
    /// Which versions wait for review, by their worst finding
    #[arg(long, env = "REGISTRY_HOLD", default_value = "high")]
    pub(crate) hold: Hold,
    /// A TOML file of rule severities and limits
    #[arg(long, env = "REGISTRY_POLICY", value_name = "FILE")]
    pub(crate) policy: Option<PathBuf>,
    /// Sets the first administrator's token, for unattended starts
    #[arg(long, env = "REGISTRY_ADMIN_TOKEN", value_name = "TOKEN", hide_env_values = true)]
    admin_token: Option<String>,
    /// A file that holds the first administrator's token
    #[arg(long, env = "REGISTRY_ADMIN_TOKEN_FILE", value_name = "FILE", conflicts_with = "admin_token")]
    admin_token_file: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Hold {
    Never,
    High,
    Warn,
    Always,
}

impl Hold {
    pub(crate) fn applies_to(self, worst: Option<Severity>) -> bool {
        match self {
            Self::Never => false,
            Self::High => worst >= Some(Severity::High),
            Self::Warn => worst >= Some(Severity::Warn),
            Self::Always => true,
        }
    }
}

fn http_url(text: &str) -> Result<Url, &'static str> {
    let is_http = |url: &Url| matches!(url.scheme(), "http" | "https") && url.has_host();
    Url::parse(text).ok().filter(is_http).ok_or("write it as https://skills.example.com")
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
            self.public_url = Some(
                http_url(&format!("http://{reachable}")).map_err(StartError::about("--listen is not an address"))?,
            );
        }
        Ok(())
    }

    /// The public URL, with no closing slash.
    pub(crate) fn base_url(&self) -> &str {
        self.public_url.as_ref().map_or("", |url| url.as_str().trim_end_matches('/'))
    }

    pub(crate) fn database_url(&self) -> Result<Option<String>, StartError> {
        secret(&self.database_url, &self.database_url_file)
    }

    pub(crate) fn admin_token(&self) -> Result<Option<String>, StartError> {
        secret(&self.admin_token, &self.admin_token_file)
    }
}
