use std::net::TcpStream;

use super::{Run, Running, Server, User, eventually, quiet_port};

/// nginx, which ends TLS and serves a registry below a path.
pub(crate) struct Proxy {
    /// The registry's public URL.
    pub(crate) url: String,
    _nginx: Running,
    _folder: User,
}

impl Proxy {
    pub(crate) const PATH: &str = "/tools/skills";

    /// Starts a registry with these flags, and the proxy in front of it.
    pub(crate) fn start(flags: &[&str]) -> (Server, Self) {
        let (folder, port) = (User::new(), quiet_port());
        let url = format!("https://127.0.0.1:{port}{}", Self::PATH);
        let server = Server::start_with(&[&["--public-url", &url, "--trusted-proxy", "127.0.0.1/32"], flags].concat());
        let request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=tests";
        Run::from(folder.program("openssl").args(request.split(' ')).output().unwrap()).exits(0);
        let spools =
            ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path {kind};"));
        let settings = format!(
            "daemon off; master_process off; pid nginx.pid; events {{}}
            http {{
                access_log off; {}
                server {{
                    listen 127.0.0.1:{port} ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem;
                    location {} {{ proxy_pass {}; proxy_set_header X-Forwarded-For $remote_addr; }}
                }}
            }}",
            spools.join(" "),
            Self::PATH,
            server.url
        );
        folder.write("nginx.conf", settings);
        let mut nginx = folder.program("nginx");
        nginx.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(folder.path(""));
        let nginx = Running(nginx.spawn().expect("nginx is on PATH"));
        eventually(|| TcpStream::connect(format!("127.0.0.1:{port}")).ok());
        (server, Self { url, _nginx: nginx, _folder: folder })
    }
}
