//! The registry service. Its interface is its flags and routes; this crate exports only the entry point.
//!
//! - `ops` holds every operation, and decides who may do it.
//! - `api`, `web` and `adapters` are thin HTTP faces over the operations.
//! - `db`, `storage` and `identity` hold what the operations keep.

mod adapters;
mod api;
mod capacity;
mod cli;
mod compat_digests;
mod csv;
mod db;
mod download_counts;
mod embedding_model;
mod error;
mod http;
mod identity;
mod jobs;
mod metrics;
mod mode;
mod ops;
mod outbound;
mod polls;
mod registry;
mod search_index;
mod secret_file;
mod serve;
mod settings;
mod storage;
mod text;
mod throttle;
mod time;
mod web;

pub use cli::main;
