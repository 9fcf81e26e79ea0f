//! What the API, the pages and the adapters share.

pub(crate) mod bearer;
pub(crate) mod body;
pub(crate) mod errors;
pub(crate) mod files;
pub(crate) mod replies;
pub(crate) mod root;
pub(crate) mod sender;

use actix_web::Route;
use actix_web::http::Method;

/// A path, and its handler for each method.
pub(crate) type Routes = Vec<(&'static str, Vec<(Method, Route)>)>;

/// Lists routes as data, so that tests can see every one.
macro_rules! routes {
    ($($path:literal { $($method:ident $handler:expr),+ })+) => {
        vec![$(($path, vec![$((actix_web::http::Method::$method, actix_web::web::route().to($handler))),+])),+]
    };
}
pub(crate) use routes;
