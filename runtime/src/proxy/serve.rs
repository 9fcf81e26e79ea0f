//! Takes a script's connections, and checks each request on them.

use std::convert::Infallible;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hyper::body::Incoming;
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, BufReader};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Proxy;
use super::scrub::{Scrubbed, Swaps};
use super::secrets::Filling;
use super::upstream::{Destination, unreachable};
use crate::grant::{Host, Power, Refusal};

type Reply = hyper::Response<reqwest::Body>;

const MOST_CONNECTIONS: usize = 128;
/// The first byte of a TLS handshake.
const HANDSHAKE: u8 = 0x16;
/// These are about one connection, and are not passed on.
const HOP_BY_HOP: [&str; 9] = [
    "connection",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "expect",
];

pub(super) async fn accept(proxy: Arc<Proxy>, listener: std::net::TcpListener) -> std::io::Result<()> {
    let (listener, slots) = (tokio::net::TcpListener::from_std(listener)?, Arc::new(Semaphore::new(MOST_CONNECTIONS)));
    while let Ok(slot) = slots.clone().acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else { continue };
        _ = stream.set_nodelay(true);
        let (proxy, slot) = (proxy.clone(), Arc::new(slot));
        let service = service_fn(move |request| proxy.clone().answer(request, slot.clone()));
        tokio::spawn(server().serve_connection(TokioIo::new(stream), service).with_upgrades());
    }
    Ok(())
}

fn server() -> http1::Builder {
    let mut server = http1::Builder::new();
    server.half_close(true).title_case_headers(true);
    server
}

fn text(status: StatusCode, message: &str) -> Reply {
    let mut reply = Reply::new(format!("registry run: {message}\n").into());
    *reply.status_mut() = status;
    reply
}

fn strip(headers: &mut HeaderMap) {
    for name in HOP_BY_HOP {
        headers.remove(name);
    }
}

fn with_port(authority: &str, is_tls: bool) -> Option<Host> {
    let host: Host = authority.parse().ok()?;
    Some(Host { port: host.port.or(Some(if is_tls { 443 } else { 80 })), ..host })
}

/// Whether the request names no other host than the one that it is sent to.
fn is_addressed_to(request: &Request<Incoming>, to: &Destination) -> bool {
    let headers = request.headers().get_all(header::HOST).into_iter().map(|value| value.to_str().unwrap_or_default());
    let mut names = headers.chain(request.uri().authority().map(|authority| authority.as_str()));
    names.all(|name| with_port(name, to.is_tls).as_ref() == Some(&to.host))
}

impl Proxy {
    fn refuse(&self, status: StatusCode, refusal: Refusal) -> Reply {
        let reply = text(status, &refusal.message);
        self.log.refused(refusal);
        reply
    }

    fn has_password(&self, headers: &HeaderMap) -> bool {
        self.rules.password.as_ref().is_none_or(|password| {
            let expected = format!("Basic {}", BASE64_STANDARD.encode(format!("registry:{password}")));
            headers.get(header::PROXY_AUTHORIZATION).is_some_and(|given| *given == *expected)
        })
    }

    /// Answers a request that is made to the proxy itself. A host that is not granted is not even looked up.
    async fn answer(
        self: Arc<Self>,
        request: Request<Incoming>,
        slot: Arc<OwnedSemaphorePermit>,
    ) -> Result<Reply, Infallible> {
        if !self.has_password(request.headers()) {
            let mut reply = text(StatusCode::PROXY_AUTHENTICATION_REQUIRED, "use the login in HTTPS_PROXY");
            reply.headers_mut().insert(header::PROXY_AUTHENTICATE, HeaderValue::from_static("Basic"));
            return Ok(reply);
        }
        let is_tls = request.uri().scheme_str() != Some("http");
        let Some(host) = request.uri().authority().and_then(|authority| with_port(authority.as_str(), is_tls)) else {
            return Ok(self.refuse(StatusCode::BAD_REQUEST, Refusal::new("a request named no valid host", None)));
        };
        if !self.rules.hosts.iter().any(|granted| granted.includes(&host)) {
            let refusal = Refusal::new(format!("{} is not granted", host.briefly()), Some(Power::Host(host.briefly())));
            return Ok(self.refuse(StatusCode::FORBIDDEN, refusal));
        }
        if request.method() != Method::CONNECT {
            return self.forward(request, Destination { host, is_tls }).await;
        }
        tokio::spawn(async move {
            if let Ok(stream) = hyper::upgrade::on(request).await {
                self.tunnel(TokioIo::new(stream), host).await;
            }
            drop(slot);
        });
        Ok(Reply::default())
    }

    /// A tunnel ends here, never at the host, so that every request in it is seen.
    async fn tunnel(self: Arc<Self>, stream: impl AsyncRead + AsyncWrite + Unpin, host: Host) {
        let mut stream = BufReader::new(stream);
        let Ok(&[first, ..]) = stream.fill_buf().await else { return };
        let to = Destination { host, is_tls: first == HANDSHAKE };
        let Some(authority) = self.authority.as_ref().filter(|_| to.is_tls) else {
            return self.requests_in(stream, to).await;
        };
        let secured = match authority.acceptor(&to.host) {
            Ok(acceptor) => acceptor.accept(stream).await.map_err(|error| error.to_string()),
            Err(error) => Err(error.message),
        };
        match secured {
            Ok(stream) => self.requests_in(stream, to).await,
            Err(cause) => self.log.refused(Refusal::new(
                format!(
                    "a client for {} didn't accept the run's certificate, which is in SSL_CERT_FILE: {cause}",
                    to.host.briefly()
                ),
                None,
            )),
        }
    }

    async fn requests_in(self: Arc<Self>, stream: impl AsyncRead + AsyncWrite + Unpin, to: Destination) {
        let service = service_fn(|request| self.clone().forward(request, to.clone()));
        if let Err(error) = server().serve_connection(TokioIo::new(stream), service).await
            && error.is_parse()
        {
            self.log.refused(Refusal::new(format!("what was sent to {} is not HTTP/1", to.host.briefly()), None));
        }
    }

    async fn forward(self: Arc<Self>, request: Request<Incoming>, to: Destination) -> Result<Reply, Infallible> {
        Ok(self.exchange(request, &to).await.unwrap_or_else(|(status, refusal)| self.refuse(status, refusal)))
    }

    async fn exchange(&self, request: Request<Incoming>, to: &Destination) -> Result<Reply, (StatusCode, Refusal)> {
        let shown = to.host.briefly();
        let forbidden =
            |cause: &str| (StatusCode::FORBIDDEN, Refusal::new(format!("a request to {shown} {cause}"), None));
        if !is_addressed_to(&request, to) {
            return Err(forbidden("named another host inside"));
        }
        let (mut head, body) = request.into_parts();
        let target = head.uri.path_and_query().map(|target| target.as_str()).filter(|target| target.starts_with('/'));
        let target = target.filter(|_| head.method != Method::CONNECT).ok_or_else(|| forbidden("has no path"))?;
        if head.headers.get(header::UPGRADE).is_some_and(|protocol| protocol != "h2c") {
            return Err(forbidden("asked for a WebSocket or another protocol, and only HTTP passes"));
        }
        let route = self.upstream.route(to, &self.rules).await.map_err(|refusal| (StatusCode::FORBIDDEN, refusal))?;

        strip(&mut head.headers);
        head.headers.remove(header::HOST);
        let (secrets, is_confidential) = (&self.rules.secrets[..], route.is_confidential);
        let mut filling =
            Filling { secrets, host: &to.host, is_confidential, withheld: Vec::new(), swaps: Swaps::default() };
        filling.headers(&mut head.headers);
        let url = format!("{}://{}{}", if to.is_tls { "https" } else { "http" }, to.host, filling.target(target));
        let Filling { withheld, mut swaps, .. } = filling;
        for refusal in withheld {
            self.log.refused(refusal);
        }
        for secret in secrets.iter().filter(|secret| secret.bound.host.name == to.host.name) {
            swaps.add_secret(secret);
        }
        if !swaps.is_empty() {
            // A secret could not be found in a reply that is compressed, or fetched in pieces.
            head.headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
            for name in ["range", "if-range", "request-range"] {
                head.headers.remove(name);
            }
        }

        let is_head = head.method == Method::HEAD;
        let sent = route.client.request(head.method, url).headers(head.headers).body(reqwest::Body::wrap(body)).send();
        let reply = sent.await.map_err(|error| (StatusCode::BAD_GATEWAY, unreachable(&to.host, error)))?;
        self.log.reached(&to.host);
        pass_on(reply.into(), swaps, is_head).ok_or_else(|| {
            let message = format!("{shown} sent a compressed reply, which can't be checked for the secret");
            (StatusCode::BAD_GATEWAY, Refusal::new(message, None))
        })
    }
}

/// The reply that the script gets. None if a secret could be hidden in it.
fn pass_on(reply: Reply, swaps: Swaps, is_head: bool) -> Option<Reply> {
    let (mut head, mut body) = reply.into_parts();
    let is_plain = |name, plain: &str| {
        head.headers.get_all(name).iter().all(|value| value.as_bytes().eq_ignore_ascii_case(plain.as_bytes()))
    };
    let is_readable = is_plain(header::CONTENT_ENCODING, "identity") && is_plain(header::TRANSFER_ENCODING, "chunked");
    strip(&mut head.headers);
    let mut headers = HeaderMap::new();
    for (name, value) in head.headers.iter().filter(|(name, _)| swaps.clean(name.as_ref()) == name.as_str().as_bytes())
    {
        headers.append(name, HeaderValue::from_bytes(&swaps.clean(value.as_bytes())).ok()?);
    }
    if !swaps.is_empty() && !is_head {
        if !is_readable {
            return None;
        }
        headers.remove(header::CONTENT_LENGTH);
        body = reqwest::Body::wrap(Scrubbed::new(body, swaps));
    }
    // A new one, without the server's own words for the status.
    let mut reply = Reply::new(body);
    (*reply.status_mut(), *reply.headers_mut()) = (head.status, headers);
    Some(reply)
}
