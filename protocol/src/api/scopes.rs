//! Reads the scopes in a reply from a later release.

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::Scope;

pub(super) fn known_scopes<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Scope>, D::Error> {
    Ok(Vec::<String>::deserialize(deserializer)?.iter().filter_map(|word| word.parse().ok()).collect())
}

/// A [`Whoami`](super::Whoami) or a [`Token`](super::Token), and those of its scopes that [`Scope`] has no word for.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct WithLaterScopes<T> {
    /// What every release reads.
    #[serde(flatten)]
    pub body: T,
    /// The other scopes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub later_scopes: Vec<String>,
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for WithLaterScopes<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let reply = Value::deserialize(deserializer)?;
        let words = ["scopes", "laterScopes"].into_iter().filter_map(|key| reply[key].as_array()).flatten();
        let later = words.filter_map(Value::as_str).filter(|word| word.parse::<Scope>().is_err());
        let later_scopes = later.map(str::to_owned).collect();
        Ok(Self { body: T::deserialize(reply).map_err(D::Error::custom)?, later_scopes })
    }
}
