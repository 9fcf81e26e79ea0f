//! Held versions, decisions and waivers.

mod decisions;
