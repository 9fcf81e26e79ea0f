//! Users, teams and tokens, and what each role may do.

mod access;
mod single_sign_on;
mod users;
