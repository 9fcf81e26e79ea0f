//! Keeps what a later release wrote and this one doesn't know.

use std::collections::{BTreeMap, BTreeSet};

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::{CapabilityId, CapabilityKind};

/// The fields of an object that its type lacks. They are written back as they were read.
pub(crate) type UnknownFields = BTreeMap<String, Value>;

/// The capabilities that a value of an unknown kind stands for: one for each member of a list.
pub(crate) fn capabilities_of(kind: &str, value: &Value) -> BTreeSet<CapabilityId> {
    let members = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    let id = |member: &Value| {
        let mut member = member.clone();
        member.sort_all_objects();
        CapabilityId::new(kind, &member.as_str().map_or_else(|| member.to_string(), str::to_owned))
    };
    members.iter().map(id).collect()
}

/// A list of things that code was seen to do, with those of unknown kinds set apart.
pub(crate) struct Observed<T> {
    pub(crate) known: Vec<T>,
    pub(crate) unknown: BTreeSet<CapabilityId>,
}

impl<T> Default for Observed<T> {
    fn default() -> Self {
        Self { known: Vec::new(), unknown: BTreeSet::new() }
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Observed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut observed = Self::default();
        for seen in Vec::<Value>::deserialize(deserializer)? {
            match seen["kind"].as_str() {
                Some(kind) if kind.parse::<CapabilityKind>().is_err() => {
                    observed.unknown.extend(capabilities_of(kind, &seen["value"]));
                }
                _ => observed.known.push(T::deserialize(seen).map_err(D::Error::custom)?),
            }
        }
        Ok(observed)
    }
}
