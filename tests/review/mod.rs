//! Held versions, decisions and waivers.

mod decisions;
mod together;
