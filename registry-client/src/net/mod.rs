//! Addresses, and HTTP requests to them.

pub(crate) mod address;
pub(crate) mod connection;
pub(crate) mod http;
