//! The API, the pages, and other clients' protocols.

mod adapters;
mod api;
mod browser;
mod forms;
#[cfg(target_os = "linux")]
mod get_started;
mod git_and_files;
mod other_clients;
mod pages;
