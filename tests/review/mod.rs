//! Held versions, decisions and waivers.

mod campaigns;
mod decisions;
mod memory;
mod second_reviewer;
mod together;
