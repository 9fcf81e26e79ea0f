//! The flags for a second reviewer.

use std::path::PathBuf;

use clap::Args;
use url::Url;

use super::{http_url, secret};
use crate::error::StartError;

#[derive(Clone, Args)]
#[command(next_help_heading = "Second reviewer")]
pub(crate) struct SecondReview {
    /// An OpenAI-compatible endpoint, such as http://127.0.0.1:8081/v1. It is sent the text files of every upload, private ones too
    #[arg(long, env = "REGISTRY_REVIEWER_URL", value_name = "URL", value_parser = http_url, requires = "reviewer_model", hide_env_values = true)]
    pub(crate) reviewer_url: Option<Url>,
    /// The model to ask for there
    #[arg(long, env = "REGISTRY_REVIEWER_MODEL", value_name = "NAME", requires = "reviewer_url")]
    pub(crate) reviewer_model: Option<String>,
    /// The endpoint's API key
    #[arg(long, env = "REGISTRY_REVIEWER_KEY", value_name = "KEY", hide_env_values = true)]
    reviewer_key: Option<String>,
    /// A file that holds that key
    #[arg(long, env = "REGISTRY_REVIEWER_KEY_FILE", value_name = "FILE", conflicts_with = "reviewer_key")]
    reviewer_key_file: Option<PathBuf>,
    /// A program that is given each upload's folder. It exits with 0 to pass it, or prints why and exits with 1 to hold it
    #[arg(long, env = "REGISTRY_REVIEWER_COMMAND", value_name = "PROGRAM")]
    reviewer_command: Option<PathBuf>,
}

impl SecondReview {
    pub(crate) fn is_on(&self) -> bool {
        self.reviewer_url.is_some() || self.reviewer_command.is_some()
    }

    pub(crate) fn key(&self) -> Result<Option<String>, StartError> {
        secret(&self.reviewer_key, &self.reviewer_key_file)
    }

    /// Its whole path, since it is run in another folder.
    pub(crate) fn program(&self) -> Result<Option<PathBuf>, StartError> {
        let Some(program) = &self.reviewer_command else { return Ok(None) };
        let missing = |_| {
            StartError::new(
                format!("--reviewer-command {} is not a program that can be run", program.display()),
                "give one executable's name or path; for arguments, put the command in a script",
            )
        };
        which::which(program).map(Some).map_err(missing)
    }
}
