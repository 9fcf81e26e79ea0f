//! Skills as agents use them.

mod agent;
mod mcp;
mod running;
mod wallet;
