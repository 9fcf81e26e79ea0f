//! Puts the routes on a socket.

mod budget;
mod drain;
mod front;

use self::front::Front;
use crate::error::{Error, Result};
use crate::http::{Routes, errors, root};
use crate::jobs::Jobs;
use crate::registry::Registry;
use crate::{adapters, api, ops};
use actix_web::http::Method;
use actix_web::middleware::from_fn;
use actix_web::web::{self, Data, JsonConfig, PathConfig, QueryConfig, ServiceConfig};
use actix_web::{App, HttpResponse, HttpServer};
use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

pub(crate) fn all_routes() -> Routes {
    api::routes().into_iter().chain(adapters::routes()).chain(crate::web::routes()).collect()
}

fn configure(config: &mut ServiceConfig) {
    for (path, handlers) in all_routes() {
        let allowed = handlers.iter().map(|(method, _)| method.as_str()).collect::<Vec<_>>().join(", ");
        let mut resource =
            web::resource(path).default_service(web::to(move || std::future::ready(errors::wrong_method(&allowed))));
        for (method, route) in handlers {
            let answers = move |asked: &Method| *asked == method || (*asked == Method::HEAD && method == Method::GET);
            resource =
                resource.route(route.guard(actix_web::guard::fn_guard(move |request| answers(&request.head().method))));
        }
        config.service(resource);
    }
}

async fn no_route() -> Result<HttpResponse> {
    Err(Error::not_found("there is nothing at this address").hint("check it; /docs lists the API's routes"))
}

pub(crate) async fn serve(
    registry: Registry,
    jobs: Jobs,
    listener: TcpListener,
    tls: Option<rustls::ServerConfig>,
) -> std::io::Result<()> {
    root::set(&registry.settings);
    let registry = Data::new(registry);
    let (front, load) = (Arc::new(Front::new(registry.clone())), &registry.settings.load);
    let (shared, last) = (registry.clone(), front.clone());
    let mut server = HttpServer::new(move || {
        App::new()
            .app_data(shared.clone())
            .app_data(JsonConfig::default().limit(1 << 20).error_handler(|error, _| Error::invalid(error).into()))
            .app_data(QueryConfig::default().error_handler(|error, _| errors::bad_query(error).into()))
            .app_data(PathConfig::default().error_handler(|error, _| errors::bad_path(error).into()))
            .wrap(from_fn(crate::web::only_once))
            .wrap(from_fn(crate::web::error_pages))
            .wrap(from_fn(adapters::plain_errors))
            .wrap(from_fn({
                let front = front.clone();
                move |request, next| front.clone().pass(request, next)
            }))
            .configure(configure)
            .default_service(web::to(no_route))
    });
    if let Some(workers) = registry.settings.workers {
        server = server.workers(workers.get());
    }
    // Connections inherit it. It drops a client that stops reading, which nothing above the socket would notice.
    #[cfg(target_os = "linux")]
    rustix::net::sockopt::set_tcp_user_timeout(&listener, load.client_timeout.as_millis().min(1 << 30) as u32)?;
    let server = server.keep_alive(Duration::from_secs(load.keep_alive.into())).tcp_nodelay(true).shutdown_timeout(5);
    // So that a request's work stops when its sender leaves.
    let server = server.h1_allow_half_closed(false);
    let drained = registry.clone();
    let server = server.shutdown_signal(async move {
        last.drain.finish().await;
        _ = tokio::time::timeout(Duration::from_secs(3), ops::catalog::downloads::flush(&drained)).await;
    });
    let server = match tls {
        Some(config) => server.listen_rustls_0_23(listener, config)?,
        None => server.listen(listener)?,
    };
    jobs.start(&registry);
    server.run().await
}
