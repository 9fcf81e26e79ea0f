//! What an operator does to stored data, at the server's own command line. All but `restore` is safe while it serves.

pub(crate) mod backup;
pub(crate) mod check;
mod dump;
pub(crate) mod gc;
pub(crate) mod restore;
