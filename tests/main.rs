//! End-to-end tests, through the two real binaries.
//!
//! They use SQLite and local files. With `TEST_DATABASE_URL` (a PostgreSQL server, and `psql`) and `TEST_STORAGE_URL`
//! (an S3 bucket), the same tests run on those. `TEST_REPLICAS` then spreads their requests over several servers.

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
mod backups;
mod browser;
mod bundles;
mod client_policy;
mod collections;
mod compatibility;
mod crashes;
mod escalation;
mod faults;
mod fixtures;
mod generated;
mod hostile_repository;
mod import;
mod independent;
mod install;
mod later_formats;
mod limits;
mod lockfile;
mod lockfile_edits;
mod log;
mod log_history;
mod mcp;
mod mirrors;
mod operations;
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
