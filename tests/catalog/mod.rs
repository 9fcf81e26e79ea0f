//! Finding skills, grouping them and taking them back.

mod collections;
mod revocation;
mod search;
