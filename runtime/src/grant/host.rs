//! A host with its port, and the addresses that are not on the internet.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;

use crate::{Error, Result};

const WEB_PORTS: [u16; 2] = [80, 443];

/// A name or an address, in one spelling. With no port, it stands for ports 80 and 443.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Host {
    pub(crate) name: url::Host,
    pub(crate) port: Option<u16>,
}

impl FromStr for Host {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let invalid = || {
            Error::failed(format!("`{text:.100}` is not a host"))
                .hint("write one name or address with no scheme, path or `*`, as api.example.com or 10.0.0.5:8443")
        };
        let (name, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
            Some((name, port)) => (name, Some(port.parse().ok().filter(|port| *port != 0).ok_or_else(invalid)?)),
            None => (text, None),
        };
        let name = url::Host::parse(name.strip_suffix('.').unwrap_or(name)).map_err(|_| invalid())?;
        let is_label = |label: &str| {
            !label.is_empty() && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        };
        if let url::Host::Domain(domain) = &name
            && (domain.len() > 253 || !domain.split('.').all(is_label))
        {
            return Err(invalid());
        }
        Ok(Self { name, port })
    }
}

impl std::fmt::Display for Host {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.port {
            Some(port) => write!(f, "{}:{port}", self.name),
            None => write!(f, "{}", self.name),
        }
    }
}

impl Host {
    pub(crate) fn at(address: IpAddr, port: Option<u16>) -> Self {
        let name = match address {
            IpAddr::V4(address) => url::Host::Ipv4(address),
            IpAddr::V6(address) => url::Host::Ipv6(address),
        };
        Self { name, port }
    }

    /// None for a name.
    pub(crate) fn address(&self) -> Option<IpAddr> {
        match self.name {
            url::Host::Domain(_) => None,
            url::Host::Ipv4(address) => Some(address.into()),
            url::Host::Ipv6(address) => Some(address.into()),
        }
    }

    pub(crate) fn includes(&self, other: &Self) -> bool {
        self.name == other.name && (self.port == other.port || self.port.is_none() && other.briefly().port.is_none())
    }

    /// Without a port that needs no mention.
    pub(crate) fn briefly(&self) -> Self {
        Self { name: self.name.clone(), port: self.port.filter(|port| !WEB_PORTS.contains(port)) }
    }
}

fn is_private_v4(address: Ipv4Addr) -> bool {
    match address.octets() {
        // "This network", carriers' and clouds' shared space, protocol assignments, benchmarks, multicast and above.
        [0, ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18..=19, ..] | [224..=255, ..] => true,
        // Azure's address for a machine's own host.
        [168, 63, 129, 16] => true,
        _ => address.is_private() || address.is_loopback() || address.is_link_local(),
    }
}

fn is_private_v6(address: Ipv6Addr) -> bool {
    let carried = |high: u16, low: u16| is_private_v4(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)));
    match address.segments() {
        // Mapped, NAT64 and 6to4 addresses lead to the IPv4 address in them.
        [0, 0, 0, 0, 0, 0xffff, high, low] | [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            carried(high, low)
        }
        // Teredo hides its IPv4 address.
        [0x2001, 0, ..] => true,
        [first, ..] => !(0x2000..0x4000).contains(&first),
    }
}

/// Whether an address is this machine, its network, or anything else that is not a server on the internet.
pub(crate) fn is_private(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => is_private_v4(address),
        IpAddr::V6(address) => is_private_v6(address),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_addresses_on_the_internet_are_public() {
        let private = "0.0.0.0 10.1.2.3 100.100.100.200 127.9.9.9 169.254.169.254 172.31.0.1 192.168.0.1 224.0.0.1 \
            255.255.255.255 :: ::1 ::127.0.0.1 ::ffff:10.0.0.1 64:ff9b::7f00:1 2002:a9fe:a9fe:: fd00:ec2::254 fe80::1 ff02::1";
        for address in private.split(' ') {
            assert!(is_private(address.parse().unwrap()), "{address}");
        }
        for address in "203.0.113.7 172.32.0.1 100.128.0.1 2001:db8::1 ::ffff:203.0.113.7 64:ff9b::cb00:7107".split(' ')
        {
            assert!(!is_private(address.parse().unwrap()), "{address}");
        }
    }

    #[test]
    fn a_host_has_one_spelling() {
        for (text, spelling) in [
            ("API.Example.COM.:8443", "api.example.com:8443"),
            ("0x7f.1", "127.0.0.1"),
            ("[0:0::1]", "[::1]"),
            ("bücher.example", "xn--bcher-kva.example"),
        ] {
            assert_eq!(text.parse::<Host>().unwrap().to_string(), spelling);
        }
    }
}
