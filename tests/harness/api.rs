use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;

use super::eventually;

type Heard = Arc<Mutex<Vec<String>>>;

/// An HTTPS server on loopback, with an authority of its own. It also answers to the name `api.test`.
///
/// It replies with the request, but for a few paths.
pub(crate) struct Api {
    /// Its address and port.
    pub(crate) host: String,
    pub(crate) authority: String,
    heard: Heard,
}

fn read_head(stream: &mut impl BufRead) -> String {
    stream.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).map(|line| line + "\n").collect()
}

fn answer(stream: impl Read + Write, heard: &Heard) -> std::io::Result<()> {
    let mut stream = BufReader::new(stream);
    let mut request = read_head(&mut stream);
    let header = |name: &str| request.lines().find_map(|line| line.strip_prefix(name)).map(str::to_owned);
    let (length, login) = (header("Content-Length: "), header("Authorization: ").unwrap_or_default());
    stream.by_ref().take(length.map_or(0, |length| length.parse().unwrap())).read_to_string(&mut request)?;
    let Some(path) = request.split(' ').nth(1) else { return Ok(()) };
    heard.lock().unwrap().push(request.clone());

    let (status, body) = match path.split_once('?').unwrap_or((path, "")) {
        ("/moved", to) => (format!("302 Found\r\nLocation: {to}"), String::new()),
        ("/packed", _) => ("200 OK\r\nContent-Encoding: gzip".to_owned(), login),
        ("/repo.git/info/refs", _) if login.is_empty() => {
            ("401 No\r\nWWW-Authenticate: Basic".to_owned(), String::new())
        }
        ("/repo.git/info/refs", _) => ("200 OK".to_owned(), format!("{}\trefs/heads/main\n", "1".repeat(40))),
        ("/repo.git/HEAD", _) => ("200 OK".to_owned(), "ref: refs/heads/main\n".to_owned()),
        // The second half comes only once the client has shown that it got the first.
        ("/stream", _) => {
            write!(stream.get_mut(), "HTTP/1.1 200 OK\r\nContent-Length: 13\r\n\r\nfirst\n")?;
            stream.get_mut().flush()?;
            eventually(|| heard.lock().unwrap().iter().any(|request| request.contains("/more")).then_some(()));
            return stream.get_mut().write_all(b"second\n").and_then(|()| stream.get_mut().flush());
        }
        _ => (format!("200 {login}\r\nX-Login: {login}"), request),
    };
    write!(stream.get_mut(), "HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}", body.len())?;
    stream.get_mut().flush()
}

fn serve(work: impl Fn(TcpStream) + Send + Sync + 'static) -> String {
    let (listener, work) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(work));
    let host = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let work = work.clone();
            std::thread::spawn(move || work(stream));
        }
    });
    host
}

impl Api {
    pub(crate) fn start() -> Self {
        let (key, mut params) = (KeyPair::generate().unwrap(), CertificateParams::default());
        params.distinguished_name.push(DnType::CommonName, "tests");
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let authority = params.self_signed(&key).unwrap().pem();
        let (own_key, names) =
            (KeyPair::generate().unwrap(), ["127.0.0.1", "localhost", "api.test"].map(str::to_owned));
        let certificate =
            CertificateParams::new(names).unwrap().signed_by(&own_key, &Issuer::new(params, key)).unwrap();
        let config =
            rustls::ServerConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
        let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let config = config.with_single_cert(
            vec![certificate.der().clone()],
            PrivatePkcs8KeyDer::from(own_key.serialize_der()).into(),
        );
        let (config, heard) = (Arc::new(config.unwrap()), Heard::default());
        let shared = heard.clone();
        let host = serve(move |stream| {
            let connection = rustls::ServerConnection::new(config.clone()).unwrap();
            drop(answer(rustls::StreamOwned::new(connection, stream), &shared));
        });
        Self { host, authority, heard }
    }

    /// The requests since the last call.
    pub(crate) fn heard(&self) -> Vec<String> {
        std::mem::take(&mut self.heard.lock().unwrap())
    }
}

/// A company's proxy, which takes every tunnel to one server.
pub(crate) struct ForwardProxy {
    pub(crate) url: String,
    pub(crate) heard: Heard,
}

impl ForwardProxy {
    pub(crate) fn start(to: &Api) -> Self {
        let (heard, host) = (Heard::default(), to.host.clone());
        let shared = heard.clone();
        let address = serve(move |mut client| {
            shared.lock().unwrap().push(read_head(&mut BufReader::new(&client)));
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            let server = TcpStream::connect(&host).unwrap();
            std::thread::scope(|scope| {
                scope.spawn(|| std::io::copy(&mut &client, &mut &server));
                drop(std::io::copy(&mut &server, &mut &client));
            });
        });
        Self { url: format!("http://{address}"), heard }
    }
}
