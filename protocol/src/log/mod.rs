//! A registry's append-only log: its leaves, their tree, its signed head, and what a reader knows of it.

mod head;
mod history;
mod leaf;
mod state;
mod tree;

pub use head::{Head, Revocation, Revocations};
pub use history::History;
pub use leaf::{Event, Inclusion, Leaf};
pub use state::{LogState, LogView};
pub use tree::{Replay, Tree};
