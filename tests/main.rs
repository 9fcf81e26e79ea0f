//! End-to-end tests, through the two real binaries.
//!
//! They use SQLite and local files. With `TEST_DATABASE_URL` (a PostgreSQL server, and `psql`) and `TEST_STORAGE_URL`
//! (an S3 bucket), the same tests run on those. `TEST_REPLICAS` then spreads their requests over several servers.

mod fleet;
mod grants;
mod harness;

mod accounts;
mod catalog;
mod check;
mod compatibility;
mod http;
mod install;
mod log;
mod maintenance;
mod mirror;
mod output;
mod publish;
mod repository;
mod review;
mod runtime;
mod search;
mod sync;
