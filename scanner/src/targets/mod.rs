//! What code can reach: hosts, secrets and sensitive files. Parsed code and matched text share these tests.

pub(crate) mod files;
pub(crate) mod hosts;
pub(crate) mod secrets;
