//! Which servers' certificates are accepted.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use socket2::SockAddr;

use super::certificates;
use crate::net::VERIFICATION_ADVICE;
use crate::options::tls::TlsFlags;

#[derive(Debug)]
pub struct Verifier {
    /// None accepts any certificate.
    authorities: Option<Arc<WebPkiServerVerifier>>,
    /// The authorities' own certificates, which a self-signed server may present.
    given: Vec<CertificateDer<'static>>,
    schemes: Vec<SignatureScheme>,
}

impl Verifier {
    pub fn new(
        flags: &TlsFlags,
        addresses: &[SockAddr],
        provider: &Arc<CryptoProvider>,
    ) -> Result<Self, String> {
        let (mut roots, mut given) = (RootCertStore::empty(), Vec::new());
        if let Some(path) = &flags.tls_ca {
            given = certificates("--tls-ca", path)?;
            for certificate in &given {
                let added = roots.add(certificate.clone());
                added.map_err(|cause| format!("bad --tls-ca {path:?}: {cause}"))?;
            }
        } else if !flags.insecure && !addresses.iter().all(is_local) {
            given = rustls_native_certs::load_native_certs().certs;
            roots.add_parsable_certificates(given.iter().cloned());
            if roots.is_empty() {
                return Err(format!(
                    "this machine has no certificate authorities: install ca-certificates, {VERIFICATION_ADVICE}"
                ));
            }
        }
        let authorities = (!roots.is_empty()).then(|| {
            WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone()).build()
        });
        Ok(Self {
            authorities: authorities.transpose().map_err(|cause| cause.to_string())?,
            given,
            schemes: provider
                .signature_verification_algorithms
                .supported_schemes(),
        })
    }
}

/// A connection that stays on this machine cannot be intercepted, so it needs no verification.
fn is_local(address: &SockAddr) -> bool {
    address.as_socket().is_none_or(|socket| {
        let ip = socket.ip().to_canonical();
        ip.is_loopback() || ip.is_unspecified()
    })
}

/// `openssl req -x509` marks a self-signed certificate as an authority's. This error comes only
/// after its dates have passed their check.
fn is_an_authority(error: &Error) -> bool {
    matches!(error, Error::InvalidCertificate(CertificateError::Other(other))
        if other.0.downcast_ref() == Some(&webpki::Error::CaUsedAsEndEntity))
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(authorities) = &self.authorities else {
            return Ok(ServerCertVerified::assertion());
        };
        match authorities.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            Err(error) if is_an_authority(&error) => {
                if !self.given.contains(certificate) {
                    return Err(CertificateError::UnknownIssuer.into());
                }
                verify_server_name(&ParsedCertificate::try_from(certificate)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            outcome => outcome,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match &self.authorities {
            Some(authorities) => authorities.verify_tls12_signature(message, certificate, signed),
            None => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match &self.authorities {
            Some(authorities) => authorities.verify_tls13_signature(message, certificate, signed),
            None => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.schemes.clone()
    }
}
