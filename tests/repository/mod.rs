//! The repository's own files.

mod generated;
mod imports;
