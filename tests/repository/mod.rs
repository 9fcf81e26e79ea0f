//! The repository's own files.

mod generated;
