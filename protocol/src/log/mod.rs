//! A registry's append-only log: its leaves, their tree, its signed head, and what a reader knows of it.

mod hashes;
mod head;
mod history;
mod leaf;
mod state;
mod tree;

pub use hashes::LeafHashes;
pub use head::{Head, Revocation, Revocations};
pub use history::History;
pub use leaf::{Event, Inclusion, Leaf, UnknownEvent};
pub use state::{LogState, LogView};
pub use tree::{Replay, Tree};
