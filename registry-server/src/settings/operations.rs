//! The flags for TLS, logs and webhooks.

use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use clap::builder::BoolishValueParser;
use clap::{Args, ValueEnum};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use url::Url;

use super::{http_url, secret};
use crate::error::StartError;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum LogFormat {
    Text,
    Json,
}

#[derive(Clone, Args)]
#[command(next_help_heading = "Operations")]
pub(crate) struct Operations {
    /// Serve HTTPS with this PEM certificate chain
    #[arg(long, env = "REGISTRY_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    pub(crate) tls_cert: Option<PathBuf>,
    /// Its PEM private key
    #[arg(long, env = "REGISTRY_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// How log lines are written. With json, the first start prints no token or sign-in link
    #[arg(long, env = "REGISTRY_LOG_FORMAT", default_value = "text")]
    pub(crate) log_format: LogFormat,
    /// Log every request, and not only what went wrong
    #[arg(long, env = "REGISTRY_LOG_REQUESTS", value_parser = BoolishValueParser::new())]
    pub(crate) log_requests: bool,
    /// Send downloads to S3, with a URL that lasts 60 seconds
    #[arg(long, env = "REGISTRY_REDIRECT_DOWNLOADS", value_parser = BoolishValueParser::new())]
    pub(crate) redirect_downloads: bool,
    /// Gets a signed POST for each held, published and revoked version, and each cleared incident
    #[arg(long, env = "REGISTRY_WEBHOOK_URL", value_name = "URL", value_parser = http_url, hide_env_values = true)]
    pub(crate) webhook_url: Option<Url>,
    /// The key for those signatures: whsec_ and the base64 of at least 24 bytes
    #[arg(long, env = "REGISTRY_WEBHOOK_SECRET", value_name = "SECRET", hide_env_values = true)]
    webhook_secret: Option<String>,
    /// A file that holds that key
    #[arg(long, env = "REGISTRY_WEBHOOK_SECRET_FILE", value_name = "FILE", conflicts_with = "webhook_secret")]
    webhook_secret_file: Option<PathBuf>,
}

impl Operations {
    pub(crate) fn webhook_key(&self) -> Result<Vec<u8>, StartError> {
        let text = secret(&self.webhook_secret, &self.webhook_secret_file)?.unwrap_or_default();
        let key = text
            .strip_prefix("whsec_")
            .map_or_else(|| Some(text.clone().into()), |key| BASE64_STANDARD.decode(key).ok());
        key.filter(|key| key.len() >= 24).ok_or_else(|| {
            StartError::new(
                "webhooks need a secret of at least 24 bytes",
                "give --webhook-secret-file the output of `echo whsec_$(openssl rand -base64 32)`",
            )
        })
    }

    pub(crate) fn tls(&self) -> Result<Option<rustls::ServerConfig>, StartError> {
        let Some((chain, key)) = self.tls_cert.as_ref().zip(self.tls_key.as_ref()) else { return Ok(None) };
        let about = |path: &PathBuf| format!("can't use {}", path.display());
        let certificates = CertificateDer::pem_file_iter(chain)
            .and_then(Iterator::collect)
            .map_err(StartError::about(about(chain)))?;
        let private = PrivateKeyDer::from_pem_file(key).map_err(StartError::about(about(key)))?;
        let builder = rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
        let builder = builder.with_safe_default_protocol_versions();
        let config = builder.and_then(|builder| builder.with_no_client_auth().with_single_cert(certificates, private));
        config.map(Some).map_err(StartError::about(format!("{} with {}", about(chain), key.display())))
    }
}
