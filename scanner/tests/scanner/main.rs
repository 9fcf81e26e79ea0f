//! The scanner through its public interface.

mod archives;
mod build;
mod cases;
mod content;
mod files;
mod folders;
mod manifests;
mod properties;
