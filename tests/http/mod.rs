//! The API, the pages, and other clients' protocols.

mod adapters;
mod api;
mod browser;
mod forms;
mod get_started;
#[cfg(target_os = "linux")]
mod git_and_files;
mod other_clients;
mod pages;
