//! Mirrors and bundles.

mod air_gap;
mod bundles;
mod following;
