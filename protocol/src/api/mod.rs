//! The bodies and queries of the native API under `/v1`. Times are epoch milliseconds.
//!
//! Replies gain fields over time, which is no breaking change. Read them by name, and leave building them to the server.
//! A struct that is not `#[non_exhaustive]` can't gain one, so a new type wraps it, as [`WithLaterScopes`] does.
//! A request that may gain fields is `#[non_exhaustive]`: start from its `default` or `new`.

mod accounts;
mod assignments;
mod campaigns;
mod catalog;
mod collections;
mod fleet;
mod log;
mod mirror;
mod publish;
mod review;
mod scopes;
mod upstreams;
mod withdraw;

pub use accounts::*;
pub use assignments::*;
pub use campaigns::*;
pub use catalog::*;
pub use collections::*;
pub use fleet::*;
pub use log::*;
pub use mirror::*;
pub use publish::*;
pub use review::*;
pub use scopes::WithLaterScopes;
use serde::{Deserialize, Serialize};
pub use upstreams::*;
pub use withdraw::*;

use crate::Finding;
pub use crate::version_state::{Deprecation, VersionState, Withdrawal};

/// Declares the structs that travel as JSON.
macro_rules! bodies {
    ($($item:item)+) => {$(
        #[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
        #[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
        #[serde(rename_all = "camelCase")]
        $item
    )+};
}

/// Declares the structs that travel in a query string.
macro_rules! queries {
    ($($item:item)+) => {$(
        #[derive(Debug, Clone, Default, PartialEq, serde::Serialize, serde::Deserialize)]
        #[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
        #[serde(default, rename_all = "camelCase")]
        #[non_exhaustive]
        $item
    )+};
}

use {bodies, queries};

/// An RFC 9457 error.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Problem {
    /// `urn:skill-registry:problem:` and a stable word, such as `not-found` or `rejected`.
    #[serde(rename = "type")]
    pub kind: String,
    /// The HTTP status in words, such as `Not Found`.
    pub title: String,
    /// The HTTP status code.
    pub status: u16,
    /// The cause.
    pub detail: String,
    /// The next step.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    /// Why the scanner rejected an upload.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
}

/// Part of a longer list.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
pub struct Page<T> {
    /// The items in this part.
    pub items: Vec<T>,
    /// Pass this as `cursor` for the next part. Absent on the last one.
    pub next_cursor: Option<String>,
}
