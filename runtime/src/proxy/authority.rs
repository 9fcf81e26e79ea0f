//! A certificate authority for one run. Its key is never written down.

use std::sync::Arc;

use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, KeyUsagePurpose,
};
use rustls::ServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;
use tokio_rustls::TlsAcceptor;

use crate::grant::Host;
use crate::{Error, Result};

pub(super) struct Authority {
    issuer: Issuer<'static, KeyPair>,
    pub(super) pem: String,
}

fn failed(error: impl std::fmt::Display) -> Error {
    Error::failed(format!("can't make a certificate: {error}"))
}

impl Authority {
    pub(super) fn new() -> Result<Self> {
        let (key, mut params) = (KeyPair::generate().map_err(failed)?, CertificateParams::default());
        params.distinguished_name.push(DnType::CommonName, "registry run");
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::DigitalSignature];
        let pem = params.self_signed(&key).map_err(failed)?.pem();
        Ok(Self { issuer: Issuer::new(params, key), pem })
    }

    /// What ends TLS in this host's name.
    pub(super) fn acceptor(&self, host: &Host) -> Result<TlsAcceptor> {
        let name = host.address().map_or_else(|| host.name.to_string(), |address| address.to_string());
        let (key, mut params) = (KeyPair::generate().map_err(failed)?, CertificateParams::new([name]).map_err(failed)?);
        params.distinguished_name.push(DnType::CommonName, "granted host");
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        // Python 3.13 and later ask for it.
        params.use_authority_key_identifier_extension = true;
        let chain = vec![params.signed_by(&key, &self.issuer).map_err(failed)?.der().clone()];
        let builder = ServerConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
        let builder = builder.with_safe_default_protocol_versions().map_err(failed)?.with_no_client_auth();
        let key = PrivatePkcs8KeyDer::from(key.serialize_der());
        let mut config = builder.with_single_cert(chain, key.into()).map_err(failed)?;
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(Arc::new(config).into())
    }
}
