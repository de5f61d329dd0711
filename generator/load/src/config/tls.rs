//! The TLS client's configuration.

use std::path::Path;
use std::sync::Arc;

use rustls::client::Resumption;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use super::flags::{Flags, TlsVersion};

#[derive(clap::Args, Clone, Debug)]
#[group(skip)]
pub struct Options {}

pub fn config(flags: &Flags, http2: bool) -> Result<Arc<ClientConfig>, String> {
    // ring lacks post-quantum key exchange, but builds with nothing more than a C compiler.
    #[allow(deprecated)]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let schemes = provider
        .signature_verification_algorithms
        .supported_schemes();
    let versions = match flags.tls_version {
        Some(TlsVersion::Tls12) => vec![&TLS12],
        Some(TlsVersion::Tls13) => vec![&TLS13],
        None => vec![&TLS13, &TLS12],
    };
    let builder = ClientConfig::builder_with_provider(provider).with_protocol_versions(&versions);
    let builder = builder.map_err(|cause| cause.to_string())?;
    let builder = match &flags.tls_ca {
        Some(path) => {
            let mut roots = RootCertStore::empty();
            for certificate in certificates("--tls-ca", path)? {
                roots
                    .add(certificate)
                    .map_err(|cause| format!("bad --tls-ca {path:?}: {cause}"))?;
            }
            builder.with_root_certificates(roots)
        }
        None => builder
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(TrustAnyone(schemes))),
    };
    let mut config = match flags.tls_cert.as_ref().zip(flags.tls_key.as_ref()) {
        Some((chain, key)) => {
            let chain = certificates("--tls-cert", chain)?;
            let key = PrivateKeyDer::from_pem_file(key)
                .map_err(|cause| format!("cannot read --tls-key {key:?}: {cause}"))?;
            let config = builder.with_client_auth_cert(chain, key);
            config.map_err(|cause| format!("cannot use --tls-cert with --tls-key: {cause}"))?
        }
        None => builder.with_no_client_auth(),
    };
    config.alpn_protocols = vec![if http2 {
        b"h2".to_vec()
    } else {
        b"http/1.1".to_vec()
    }];
    // Every handshake is a full one, so that handshake times are of one kind.
    config.resumption = Resumption::disabled();
    Ok(Arc::new(config))
}

fn certificates(flag: &str, path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(found) if found.is_empty() => Err(format!("{flag} {path:?} holds no PEM certificate")),
        Ok(found) => Ok(found),
        Err(cause) => Err(format!("cannot read {flag} {path:?}: {cause}")),
    }
}

/// Servers under test mostly have throwaway certificates, so none is checked without a CA.
#[derive(Debug)]
struct TrustAnyone(Vec<SignatureScheme>);

impl ServerCertVerifier for TrustAnyone {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.clone()
    }
}
