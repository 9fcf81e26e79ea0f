//! Puts the routes on a socket.

use std::net::TcpListener;
use std::time::Duration;

use actix_web::http::{Method, StatusCode, header};
use actix_web::middleware::DefaultHeaders;
use actix_web::web::{self, Data, JsonConfig, PathConfig, QueryConfig, ServiceConfig};
use actix_web::{App, HttpResponse, HttpServer, ResponseError, Route};

use crate::error::{Error, Result};
use crate::ops::mirror::follow::Follower;
use crate::registry::Registry;
use crate::{adapters, api, ops};

/// A path, and its handler for each method.
pub(crate) type Routes = Vec<(&'static str, Vec<(Method, Route)>)>;

/// Lists routes as data, so that tests can see every one.
macro_rules! routes {
    ($($path:literal { $($method:ident $handler:expr),+ })+) => {
        vec![$(($path, vec![$((actix_web::http::Method::$method, actix_web::web::route().to($handler))),+])),+]
    };
}
pub(crate) use routes;

pub(crate) fn all_routes() -> Routes {
    api::routes().into_iter().chain(adapters::routes()).chain(crate::web::routes()).collect()
}

fn configure(config: &mut ServiceConfig) {
    for (path, handlers) in all_routes() {
        let allowed = handlers.iter().map(|(method, _)| method.as_str()).collect::<Vec<_>>().join(", ");
        let mut resource = web::resource(path).default_service(web::to(move || wrong_method(allowed.clone())));
        for (method, route) in handlers {
            let answers = move |asked: &Method| *asked == method || (*asked == Method::HEAD && method == Method::GET);
            resource =
                resource.route(route.guard(actix_web::guard::fn_guard(move |request| answers(&request.head().method))));
        }
        config.service(resource);
    }
}

async fn wrong_method(allowed: String) -> HttpResponse {
    let mut reply =
        Error::new(StatusCode::METHOD_NOT_ALLOWED, "method", format!("this route takes {allowed}")).error_response();
    if let Ok(allowed) = allowed.parse() {
        reply.headers_mut().insert(header::ALLOW, allowed);
    }
    reply
}

async fn no_route() -> Result<HttpResponse> {
    Err(Error::not_found("there is nothing at this address").hint("check it; /docs lists the API's routes"))
}

pub(crate) async fn serve(
    registry: Registry,
    follower: Option<Follower>,
    listener: TcpListener,
) -> std::io::Result<()> {
    let registry = Data::new(registry);
    let shared = registry.clone();
    let mut server = HttpServer::new(move || {
        let headers = DefaultHeaders::new()
            .add((header::CACHE_CONTROL, "no-store"))
            .add((header::X_CONTENT_TYPE_OPTIONS, "nosniff"))
            .add((header::REFERRER_POLICY, "same-origin"))
            .add((header::CONTENT_SECURITY_POLICY, "default-src 'none'; frame-ancestors 'none'; sandbox"));
        App::new()
            .app_data(shared.clone())
            .app_data(JsonConfig::default().limit(1 << 20).error_handler(|error, _| Error::invalid(error).into()))
            .app_data(QueryConfig::default().error_handler(|error, _| Error::invalid(error).into()))
            .app_data(PathConfig::default().error_handler(|error, _| Error::not_found(error).into()))
            .wrap(actix_web::middleware::from_fn(crate::web::error_pages))
            .wrap(actix_web::middleware::from_fn(adapters::plain_errors))
            .wrap(headers)
            .configure(configure)
            .default_service(web::to(no_route))
    });
    if let Some(workers) = registry.settings.workers {
        server = server.workers(workers.get());
    }
    let counting = registry.clone();
    actix_web::rt::spawn(async move {
        loop {
            tokio::time::sleep(Duration::from_secs(2)).await;
            ops::downloads::flush(&counting).await;
            drop(ops::tickets::sweep(&counting).await);
            counting.throttle.forget_idle();
        }
    });
    let working = registry.clone();
    actix_web::rt::spawn(async move {
        match follower {
            Some(follower) => follower.run(&working).await,
            None if working.duty.mirror_of().is_none() => ops::rescan::run(&working).await,
            None => {}
        }
    });
    server.tcp_nodelay(true).shutdown_timeout(10).listen(listener)?.run().await?;
    ops::downloads::flush(&registry).await;
    Ok(())
}
