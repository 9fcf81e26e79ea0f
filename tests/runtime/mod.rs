//! Skills as agents use them.

mod agent;
mod mcp;
pub(crate) mod running;
mod wallet;
