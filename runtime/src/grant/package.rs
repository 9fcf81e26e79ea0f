//! A package, by its name in an index.

use std::collections::BTreeSet;
use std::str::FromStr;

use crate::{Error, Result};

/// With one of these endings, an installer takes a name for a file.
const FILE_ENDINGS: [&str; 6] = [".whl", ".tgz", ".gz", ".zip", ".tar", ".txt"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Ecosystem {
    Pip,
    Npm,
}

impl Ecosystem {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Pip => "pip",
            Self::Npm => "npm",
        }
    }
}

/// Written `pip:NAME`, `pip:NAME[EXTRA]` or `npm:NAME`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Package {
    pub(crate) ecosystem: Ecosystem,
    pub(crate) name: String,
    /// They bring more packages, so they are granted by name too.
    pub(crate) extras: BTreeSet<String>,
}

fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.len() <= 214
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        && !FILE_ENDINGS.iter().any(|ending| text.to_ascii_lowercase().ends_with(ending))
}

/// As PEP 503 has it.
fn python_name(text: &str) -> Option<String> {
    let parts: Vec<_> = text.split(['.', '_', '-']).filter(|part| !part.is_empty()).collect();
    is_name(text).then(|| parts.join("-").to_ascii_lowercase())
}

impl Package {
    pub(crate) fn new(ecosystem: Ecosystem, text: &str) -> Option<Self> {
        if ecosystem == Ecosystem::Npm {
            let is_valid = match text.strip_prefix('@').and_then(|scoped| scoped.split_once('/')) {
                Some((scope, name)) => is_name(scope) && is_name(name),
                None => is_name(text),
            };
            return is_valid.then(|| Self { ecosystem, name: text.to_owned(), extras: BTreeSet::new() });
        }
        let (name, extras) = text.strip_suffix(']').and_then(|rest| rest.split_once('[')).unwrap_or((text, ""));
        let extras = extras.split(',').map(str::trim).filter(|extra| !extra.is_empty()).map(python_name);
        Some(Self { ecosystem, name: python_name(name.trim_end())?, extras: extras.collect::<Option<_>>()? })
    }

    pub(crate) fn includes(&self, other: &Self) -> bool {
        (self.ecosystem, &self.name) == (other.ecosystem, &other.name) && self.extras.is_superset(&other.extras)
    }

    /// As its installer takes it.
    pub(crate) fn name_with_extras(&self) -> String {
        if self.extras.is_empty() {
            return self.name.clone();
        }
        format!("{}[{}]", self.name, Vec::from_iter(self.extras.iter().map(String::as_str)).join(","))
    }
}

impl FromStr for Package {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let package = match text.split_once(':') {
            Some(("pip", name)) => Self::new(Ecosystem::Pip, name),
            Some(("npm", name)) => Self::new(Ecosystem::Npm, name),
            _ => None,
        };
        package.ok_or_else(|| {
            Error::failed(format!("`{text:.100}` is not a package"))
                .hint("write pip:NAME or npm:NAME, with no version, path or URL")
        })
    }
}

impl std::fmt::Display for Package {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.ecosystem.as_str(), self.name_with_extras())
    }
}
