//! Earlier and later releases.

mod fixtures;
mod later_formats;
mod released_programs;
