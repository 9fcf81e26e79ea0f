//! Users, teams and tokens, and what each role may do.

mod access;
mod users;
