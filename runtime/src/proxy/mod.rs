//! The only way out of a sandbox: an HTTP proxy that lives for one run.

mod authority;
mod log;
mod scrub;
mod secrets;
mod serve;
mod upstream;

use std::collections::BTreeMap;
use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::sync::Arc;

use cap_std::fs::Dir;
use tempfile::TempDir;
use tokio::sync::oneshot;

use self::authority::Authority;
use self::log::Log;
pub(crate) use self::log::Traffic;
pub(crate) use self::secrets::{Secret, placeholder};
use self::upstream::Upstream;
use crate::grant::Host;
use crate::sandbox::process::Process;
use crate::sandbox::{Cell, Opened};
use crate::{Error, Result};

const CERTIFICATE: &str = "authority.pem";
const NODE_SHIM: &str = "node.cjs";
const PROXY_VARIABLES: [&str; 4] = ["HTTPS_PROXY", "HTTP_PROXY", "https_proxy", "http_proxy"];
const CERTIFICATE_VARIABLES: [&str; 6] =
    ["SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "AWS_CA_BUNDLE"];

/// What may pass.
#[derive(Default)]
pub(crate) struct Rules {
    pub(crate) hosts: Vec<Host>,
    pub(crate) secrets: Vec<Secret>,
    /// Lets the hosts have private addresses. It is for the package index, which the user chose.
    pub(crate) allows_private: bool,
    /// Asked of every client, where other programs could reach the proxy's port.
    pub(crate) password: Option<String>,
}

pub(crate) struct Proxy {
    rules: Rules,
    /// None if no host is granted.
    authority: Option<Authority>,
    upstream: Upstream,
    log: Log,
}

/// A proxy at work. It stops when this is dropped.
pub(crate) struct Serving {
    proxy: Arc<Proxy>,
    _stop: oneshot::Sender<()>,
    _files: TempDir,
}

impl Proxy {
    /// Starts a sandbox whose way out is a proxy with these rules. Gives its process and its layers too.
    pub(crate) fn open(mut cell: Cell, mut rules: Rules) -> Result<(Process, Vec<Dir>, Serving)> {
        if cell.shares_network() {
            rules.password = Some(placeholder()?);
        }
        let authority = if rules.hosts.is_empty() { None } else { Some(Authority::new()?) };
        let proxy = Self { rules, authority, upstream: Upstream::default(), log: Log::default() };
        let files = proxy.files().map_err(|error| Error::failed(format!("can't write a temporary file: {error}")))?;
        let (address, folder) = (cell.add_proxy()?, cell.show(files.path(), "/run/registry/proxy"));
        for (name, value) in proxy.variables(address, &folder) {
            let own = cell.variables.remove(&name).filter(|_| name == "NODE_OPTIONS");
            cell.variables.insert(name, own.map_or_else(|| value.clone(), |own| format!("{value} {own}")));
        }
        let Opened { process, listener, layers } = cell.open()?;
        let listener = listener.ok_or_else(|| Error::failed("this sandbox has no way to a proxy"))?;
        Ok((process, layers, proxy.serve(listener, files)?))
    }

    /// The files that clients need.
    fn files(&self) -> std::io::Result<TempDir> {
        let folder = tempfile::tempdir()?;
        if let Some(authority) = &self.authority {
            std::fs::write(folder.path().join(CERTIFICATE), &authority.pem)?;
        }
        std::fs::write(folder.path().join(NODE_SHIM), include_str!("node.cjs"))?;
        Ok(folder)
    }

    /// What sends the usual clients here. `folder` is where a script finds the files.
    fn variables(&self, address: SocketAddr, folder: &Path) -> BTreeMap<String, String> {
        let login = self.rules.password.as_ref().map(|password| format!("registry:{password}@")).unwrap_or_default();
        let file = |name: &str| folder.join(name).display().to_string();
        let mut variables = Vec::from(PROXY_VARIABLES.map(|name| (name, format!("http://{login}{address}"))));
        variables.extend([("NO_PROXY", String::new()), ("no_proxy", String::new())]);
        variables.push(("NODE_OPTIONS", format!("--require {:?}", file(NODE_SHIM))));
        if self.authority.is_some() {
            variables.extend(CERTIFICATE_VARIABLES.map(|name| (name, file(CERTIFICATE))));
        }
        variables.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
    }

    fn serve(self, listener: TcpListener, files: TempDir) -> Result<Serving> {
        let failed = |error| Error::failed(format!("can't start the proxy: {error}"));
        listener.set_nonblocking(true).map_err(failed)?;
        let threads = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(failed)?;
        let (proxy, (stop, stopped)) = (Arc::new(self), oneshot::channel());
        threads.spawn(serve::accept(proxy.clone(), listener));
        std::thread::spawn(move || {
            _ = threads.block_on(stopped);
            threads.shutdown_background();
        });
        Ok(Serving { proxy, _stop: stop, _files: files })
    }
}

impl Serving {
    pub(crate) fn finish(self) -> Traffic {
        self.proxy.log.take()
    }
}
