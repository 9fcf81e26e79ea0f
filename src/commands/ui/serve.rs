//! Puts the pages on a socket, until the person quits or stays away.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::header::{self, HeaderName, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, StatusCode};
use hyper_util::rt::TokioIo;
use registry_client::{Error, ErrorKind};
use registry_runtime::Options;
use tokio::sync::{Mutex, Notify};

use super::guard::{Guard, Verdict};
use super::page::{self, Reply, Visit};

type Response = hyper::Response<Full<Bytes>>;

const LARGEST_FORM: usize = 8 << 20;
const HTML: &str = "text/html; charset=utf-8";
const TEXT: &str = "text/plain; charset=utf-8";
/// The pages have no script.
const POLICY: &str =
    "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'";

struct Site {
    guard: Guard,
    options: Options,
    /// What the next page says was done. Its lock is held for a whole request, so that changes take turns.
    notice: Mutex<Option<String>>,
    used: Notify,
    quit: Notify,
}

fn response(status: StatusCode, kind: &'static str, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(Full::new(body.into()));
    *response.status_mut() = status;
    for (name, value) in [
        (header::CONTENT_TYPE, kind),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

fn redirect(headers: &[(HeaderName, &str)]) -> Response {
    let mut response = response(StatusCode::SEE_OTHER, TEXT, "");
    for (name, value) in headers {
        response.headers_mut().extend(value.parse().ok().map(|value: HeaderValue| (name.clone(), value)));
    }
    response
}

impl Site {
    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Response {
        let (request, body) = request.into_parts();
        let page = match self.guard.judge(&request) {
            Verdict::Refuse(cause) => return response(StatusCode::FORBIDDEN, TEXT, cause),
            Verdict::SignIn { cookie, home } => {
                return redirect(&[(header::SET_COOKIE, &cookie), (header::LOCATION, &home)]);
            }
            Verdict::Page("site.css") => return response(StatusCode::OK, "text/css; charset=utf-8", page::STYLE),
            Verdict::Page("icon.svg") => return response(StatusCode::OK, "image/svg+xml", page::ICON),
            Verdict::Page(page) => page.to_owned(),
        };
        let Ok(body) = Limited::new(body, LARGEST_FORM).collect().await.map(|body| body.to_bytes()) else {
            return response(StatusCode::PAYLOAD_TOO_LARGE, TEXT, "The form is larger than 8 MiB, or was cut short.");
        };
        let fields =
            if request.method == Method::GET { request.uri.query().unwrap_or_default().as_bytes() } else { &body };
        let visit = Visit::new(self.options.clone(), fields);

        let mut notice = self.notice.lock().await;
        self.used.notify_one();
        let (method, asked) = (request.method.clone(), page.clone());
        let reply = tokio::task::spawn_blocking(move || super::route(&method, &asked, &visit)).await;
        self.used.notify_one();
        let (status, content) = match reply.map_err(Error::failed).flatten() {
            Ok(Reply::Page(content)) => (StatusCode::OK, content),
            Ok(Reply::Done { notice: done, next }) => {
                *notice = Some(done);
                return redirect(&[(header::LOCATION, &next)]);
            }
            Ok(Reply::Quit) => {
                self.quit.notify_one();
                return response(StatusCode::OK, TEXT, "The page has ended. You can close this tab.");
            }
            Err(error) if error.kind == ErrorKind::NotFound => (StatusCode::NOT_FOUND, page::failure(&error)),
            Err(error) => (StatusCode::UNPROCESSABLE_ENTITY, page::failure(&error)),
        };
        response(status, HTML, content.framed(&page, notice.take()))
    }

    /// Only the browser's own requests count as use, and it never ends in the middle of one.
    async fn left_idle(&self, idle: Duration) {
        loop {
            if tokio::time::timeout(idle, self.used.notified()).await.is_err() && self.notice.try_lock().is_ok() {
                return;
            }
        }
    }

    async fn accept(self: &Arc<Self>, listener: tokio::net::TcpListener) -> Infallible {
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let site = self.clone();
            // A task of its own, so that a change keeps its turn even if the browser leaves.
            let service = service_fn(move |request| tokio::spawn(site.clone().answer(request)));
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
        }
    }
}

/// Says whether it ended for being idle.
pub(super) fn serve(
    listener: std::net::TcpListener,
    guard: Guard,
    options: Options,
    idle: Duration,
) -> std::io::Result<bool> {
    listener.set_nonblocking(true)?;
    let site = Arc::new(Site { guard, options, notice: Mutex::default(), used: Notify::new(), quit: Notify::new() });
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let was_idle = tokio::select! {
            never = site.accept(tokio::net::TcpListener::from_std(listener)?) => match never {},
            () = site.left_idle(idle) => true,
            () = site.quit.notified() => false,
        };
        // For the last reply to leave.
        tokio::time::sleep(Duration::from_millis(200)).await;
        Ok(was_idle)
    })
}
