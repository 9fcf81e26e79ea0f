//! The registry service. Its interface is its flags and routes; this crate exports only the entry point.
//!
//! - `ops` holds every operation, and decides who may do it.
//! - `api` is a thin HTTP face over the operations.
//! - `db`, `storage` and `identity` hold what the operations keep.

mod api;
mod cli;
mod db;
mod error;
mod http;
mod identity;
mod ops;
mod registry;
mod settings;
mod storage;

pub use cli::main;
