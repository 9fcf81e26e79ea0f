//! End-to-end tests, through the two real binaries.
//!
//! They use SQLite and local files. With `TEST_DATABASE_URL` (a PostgreSQL server, and `psql`) and `TEST_STORAGE_URL`
//! (an S3 bucket), the same tests run on those.

mod harness;

mod access;
mod accounts;
mod adapters;
mod adopt;
mod agent;
mod air_gap;
mod api;
mod audit;
mod authoring;
mod browser;
mod bundles;
mod client_policy;
mod collections;
mod escalation;
mod generated;
mod import;
mod independent;
mod install;
mod lockfile;
mod log;
mod mcp;
mod mirrors;
mod other_clients;
mod pages;
mod publish;
mod review;
mod revocation;
mod running;
mod search;
mod server;
mod signing;
mod tampering;
mod trust;
mod unsigned;
mod wallet;
