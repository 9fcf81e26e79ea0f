use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::{io, thread};

/// Gives each connection to the next replica.
pub(super) struct Balancer {
    pub(super) url: String,
    /// None once it has stopped.
    replicas: Arc<Mutex<Option<Vec<String>>>>,
}

fn relay(from: &TcpStream, to: &TcpStream) {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    thread::spawn(move || {
        _ = (to.set_nodelay(true), io::copy(&mut from, &mut to), to.shutdown(Shutdown::Write));
        // As a proxy does, so that a refusal that came early is not lost to a reset.
        io::copy(&mut from, &mut io::sink())
    });
}

impl Balancer {
    pub(super) fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (url, replicas) =
            (format!("http://{}", listener.local_addr().unwrap()), Arc::new(Mutex::new(Some(Vec::new()))));
        let shared: Arc<Mutex<Option<Vec<String>>>> = replicas.clone();
        thread::spawn(move || {
            for (turn, client) in listener.incoming().flatten().enumerate() {
                let Some(replicas) = shared.lock().unwrap().clone() else { return };
                if let Some(Ok(server)) = replicas.get(turn % replicas.len().max(1)).map(TcpStream::connect) {
                    relay(&client, &server);
                    relay(&server, &client);
                }
            }
        });
        Self { url, replicas }
    }

    pub(super) fn send_to<'a>(&self, urls: impl Iterator<Item = &'a String>) {
        *self.replicas.lock().unwrap() = Some(urls.map(|url| url.replace("http://", "")).collect());
    }
}

impl Drop for Balancer {
    fn drop(&mut self) {
        *self.replicas.lock().unwrap() = None;
        // It wakes the thread, which then closes the port.
        _ = TcpStream::connect(self.url.replace("http://", ""));
    }
}
