use std::sync::Arc;
use std::thread::JoinHandle;

use serde_json::Value;

use super::{Server, User, http};

/// A request, and the real registry's reply to it, which a test may change.
pub(crate) struct Exchange {
    pub(crate) path: String,
    pub(crate) token: Option<String>,
    pub(crate) status: u16,
    pub(crate) headers: Vec<(&'static str, String)>,
    pub(crate) body: Vec<u8>,
}

impl Exchange {
    /// Changes the first release in a reply to `/v1/resolve`.
    pub(crate) fn edit_release(&mut self, edit: impl FnOnce(&mut Value)) {
        self.edit_resolved(|reply| edit(&mut reply["results"][0]["release"]));
    }

    pub(crate) fn edit_resolved(&mut self, edit: impl FnOnce(&mut Value)) {
        if self.path.ends_with("/v1/resolve") {
            let mut reply: Value = serde_json::from_slice(&self.body).unwrap();
            edit(&mut reply);
            self.body = reply.to_string().into();
        }
    }
}

/// Stands between a client and a real registry. It also answers as an HTTP proxy, always from that one registry.
pub(crate) struct Liar {
    pub(crate) url: String,
    key: String,
    listener: Arc<tiny_http::Server>,
    thread: Option<JoinHandle<()>>,
}

impl Liar {
    pub(crate) fn start(server: &Server, mut lie: impl FnMut(&mut Exchange) + Send + 'static) -> Self {
        let listener = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let (origin, incoming) = (server.url.clone(), listener.clone());
        let thread = std::thread::spawn(move || {
            for mut request in incoming.incoming_requests() {
                let (path, mut body) = (request.url().to_owned(), Vec::new());
                request.as_reader().read_to_end(&mut body).unwrap();
                let token = request
                    .headers()
                    .iter()
                    .find(|header| header.field.equiv("authorization"))
                    .map(|header| header.value.to_string());
                let real = http().request(
                    request.method().as_str().parse().unwrap(),
                    format!("{origin}{}", &path[path.find("/v1").unwrap()..]),
                );
                let real = token.iter().fold(real, |real, token| real.header("authorization", token));
                let real = real.header("content-type", "application/json").body(body).send().unwrap();
                let mut exchange = Exchange {
                    path,
                    token,
                    status: real.status().as_u16(),
                    headers: Vec::new(),
                    body: real.bytes().unwrap().into(),
                };
                lie(&mut exchange);
                let mut reply = tiny_http::Response::from_data(exchange.body).with_status_code(exchange.status);
                for (name, value) in exchange.headers {
                    reply.add_header(tiny_http::Header::from_bytes(name, value).unwrap());
                }
                drop(request.respond(reply));
            }
        });
        Self {
            url: format!("http://{}", listener.server_addr()),
            key: server.key.clone(),
            listener,
            thread: Some(thread),
        }
    }

    /// Somebody who pinned the real key for the liar's address.
    pub(crate) fn victim(&self) -> User {
        let user = User::new();
        user.ok(&format!("trust add {} --key {}", self.url, self.key));
        user
    }
}

impl Drop for Liar {
    fn drop(&mut self) {
        self.listener.unblock();
        let outcome = self.thread.take().unwrap().join();
        assert!(outcome.is_ok() || std::thread::panicking(), "the liar's own check failed");
    }
}
