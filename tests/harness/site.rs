use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

/// A web site of fixed files. A body that starts with `->` is a redirect.
pub(crate) struct Site {
    pub(crate) url: String,
    files: Arc<Mutex<BTreeMap<String, Vec<u8>>>>,
    asked: Arc<Mutex<Vec<String>>>,
    listener: Arc<tiny_http::Server>,
}

impl Site {
    pub(crate) fn start() -> Self {
        let listener = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let url = format!("http://{}", listener.server_addr());
        let site = Self { url, files: Arc::default(), asked: Arc::default(), listener: listener.clone() };
        let (files, asked) = (site.files.clone(), site.asked.clone());
        std::thread::spawn(move || {
            for request in listener.incoming_requests() {
                asked.lock().unwrap().push(request.url().to_owned());
                let body = files.lock().unwrap().get(request.url()).cloned();
                let reply = tiny_http::Response::from_data(body.clone().unwrap_or_default());
                drop(
                    request.respond(match body.as_ref().map(|body| body.strip_prefix(b"->")) {
                        None => reply.with_status_code(404),
                        Some(None) => reply,
                        Some(Some(target)) => reply
                            .with_status_code(302)
                            .with_header(tiny_http::Header::from_bytes("location", target).unwrap()),
                    }),
                );
            }
        });
        site
    }

    pub(crate) fn put(&self, path: &str, body: impl AsRef<[u8]>) {
        self.files.lock().unwrap().insert(path.to_owned(), body.as_ref().to_vec());
    }

    /// The paths that were asked for since the last call.
    pub(crate) fn asked(&self) -> Vec<String> {
        std::mem::take(&mut self.asked.lock().unwrap())
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.listener.unblock();
    }
}
