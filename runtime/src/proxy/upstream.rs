//! The way from the proxy to a granted host: its addresses, and the user's own proxy and certificates.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use reqwest::{Certificate, Client, redirect};
use tokio::sync::Mutex;

use super::Rules;
use crate::grant::{Host, Power, Refusal, is_private};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// Where users name their own authorities. `SSL_CERT_FILE` and the system's store are read by the TLS library.
const CERTIFICATE_VARIABLES: [&str; 4] =
    ["NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO"];

/// Where one request goes. The host has its port.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Destination {
    pub(super) host: Host,
    pub(super) is_tls: bool,
}

#[derive(Clone)]
pub(super) struct Route {
    pub(super) client: Client,
    /// Whether nobody on a network can read the request.
    pub(super) is_confidential: bool,
}

/// A name is resolved once in a run, and only the addresses that were checked then are used.
#[derive(Default)]
pub(super) struct Upstream(Mutex<BTreeMap<Destination, Route>>);

/// The addresses that a granted host may be reached at. A private one must be granted itself.
fn usable(host: &Host, addresses: &[IpAddr], rules: &Rules) -> Result<Vec<IpAddr>, Refusal> {
    let is_named = |address: IpAddr| rules.hosts.iter().any(|granted| granted.includes(&Host::at(address, host.port)));
    let is_usable = |address: &IpAddr| rules.allows_private || !is_private(*address) || is_named(*address);
    let usable: Vec<_> = addresses.iter().copied().filter(is_usable).collect();
    match addresses.iter().min() {
        Some(address) if usable.is_empty() => Err(Refusal::new(
            format!("{} leads to {address}, a private address that is not granted", host.briefly()),
            Some(Power::Host(Host::at(*address, host.port).briefly())),
        )),
        _ => Ok(usable),
    }
}

/// With none, the host can still be reached through the user's proxy, which may know names that this machine doesn't.
async fn resolve(host: &Host) -> Vec<IpAddr> {
    if let Some(address) = host.address() {
        return vec![address];
    }
    let found = tokio::net::lookup_host((host.name.to_string(), 0)).await;
    found.into_iter().flatten().map(|address| address.ip()).collect()
}

fn own_certificates() -> Vec<Certificate> {
    let mut files: Vec<_> = CERTIFICATE_VARIABLES.iter().filter_map(std::env::var_os).collect();
    files.sort();
    files.dedup();
    let bundles = files.iter().filter_map(|file| Certificate::from_pem_bundle(&std::fs::read(file).ok()?).ok());
    bundles.flatten().collect()
}

/// An error's own text has the URL, where a secret may be.
pub(super) fn unreachable(host: &Host, error: reqwest::Error) -> Refusal {
    let error: &dyn std::error::Error = &error.without_url();
    let cause = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
    Refusal::new(format!("{} is granted, but can't be reached: {cause}", host.briefly()), None)
}

impl Upstream {
    pub(super) async fn route(&self, to: &Destination, rules: &Rules) -> Result<Route, Refusal> {
        if let Some(route) = self.0.lock().await.get(to) {
            return Ok(route.clone());
        }
        let addresses = usable(&to.host, &resolve(&to.host).await, rules)?;
        let is_local = !addresses.is_empty() && addresses.iter().all(IpAddr::is_loopback);
        let addresses: Vec<_> = addresses.into_iter().map(|address| SocketAddr::new(address, 0)).collect();
        let mut builder = Client::builder().redirect(redirect::Policy::none()).connect_timeout(CONNECT_TIMEOUT);
        builder = builder.resolve_to_addrs(&to.host.name.to_string(), &addresses).http1_title_case_headers();
        builder = builder.no_gzip().no_brotli().no_deflate().no_zstd();
        if is_local && !to.is_tls {
            // A secret may go in plain here only because it stays on the machine.
            builder = builder.no_proxy().tls_certs_only([]);
        } else {
            builder = builder.tls_certs_merge(own_certificates());
        }
        let client = builder.build().map_err(|error| unreachable(&to.host, error))?;
        let route = Route { client, is_confidential: to.is_tls || is_local };
        Ok(self.0.lock().await.entry(to.clone()).or_insert(route).clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_leads_to_a_private_address_only_if_that_very_address_is_granted() {
        let usable = |granted: &str, resolved: &str| {
            let rules = Rules { hosts: granted.split(' ').map(|it| it.parse().unwrap()).collect(), ..Rules::default() };
            let resolved: Vec<_> = resolved.split(' ').map(|it| it.parse().unwrap()).collect();
            match usable(&"api.example.com:443".parse().unwrap(), &resolved, &rules) {
                Ok(addresses) => format!("{addresses:?}"),
                Err(refusal) => refusal.remedy.unwrap().flag(),
            }
        };
        assert_eq!(usable("api.example.com", "203.0.113.7 10.0.0.5"), "[203.0.113.7]");
        assert_eq!(usable("api.example.com", "10.0.0.5"), "--host 10.0.0.5");
        assert_eq!(usable("api.example.com 10.0.0.6 10.0.0.5:8443", "10.0.0.5"), "--host 10.0.0.5");
        assert_eq!(usable("api.example.com 10.0.0.5", "10.0.0.5 ::1"), "[10.0.0.5]");
    }
}
