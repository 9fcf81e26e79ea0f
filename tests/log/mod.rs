//! The log, its keys and its proofs.

mod history;
mod other_verifiers;
mod proofs;
