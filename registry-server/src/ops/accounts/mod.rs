//! Users and teams, and every way to prove that one is a user.

pub(crate) mod ci_login;
pub(crate) mod device_login;
pub(crate) mod oidc;
mod oidc_claims;
pub(super) mod quota;
pub(crate) mod sessions;
pub(crate) mod teams;
pub(crate) mod tokens;
pub(crate) mod trusted_publishers;
pub(crate) mod users;
