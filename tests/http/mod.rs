//! The API, the pages, and other clients' protocols.

mod adapters;
mod api;
mod browser;
mod forms;
mod other_clients;
mod pages;
