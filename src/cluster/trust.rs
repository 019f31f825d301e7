//! Verifies a server's certificate as Go does.
//!
//! rustls refuses a server certificate that is itself an authority, which is what `openssl req -x509` makes.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use tower::BoxError;
use x509_parser::prelude::{FromDer, X509Certificate};

#[derive(Debug)]
pub struct Verifier {
    strict: Arc<WebPkiServerVerifier>,
    roots: Vec<CertificateDer<'static>>,
}

impl Verifier {
    /// With no `authorities`, the system's.
    #[allow(deprecated, reason = "the kube crate uses ring too, and the other provider is a large C build")]
    pub fn new(authorities: Option<&[Vec<u8>]>) -> Result<Self, BoxError> {
        let roots: Vec<_> = match authorities {
            Some(given) => given.iter().cloned().map(CertificateDer::from).collect(),
            None => rustls_native_certs::load_native_certs().certs,
        };
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(roots.iter().cloned());
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        Ok(Self {
            strict: WebPkiServerVerifier::builder_with_provider(store.into(), provider).build()?,
            roots,
        })
    }

    /// Whether it is one of the roots, or an authority's certificate that a root has signed directly.
    fn is_trusted_directly(&self, der: &CertificateDer) -> bool {
        let Ok((_, leaf)) = X509Certificate::from_der(der) else { return false };
        let is_for_servers = leaf
            .extended_key_usage()
            .is_ok_and(|usage| usage.is_none_or(|usage| usage.value.any || usage.value.server_auth));
        let has_signed = |root: &CertificateDer| {
            X509Certificate::from_der(root).is_ok_and(|(_, root)| {
                root.is_ca()
                    && root.subject() == leaf.issuer()
                    && root.validity().is_valid()
                    && root.name_constraints().is_ok_and(|constraints| constraints.is_none())
                    && leaf.verify_signature(Some(root.public_key())).is_ok()
            })
        };
        is_for_servers
            && leaf.validity().is_valid()
            && (self.roots.contains(der) || leaf.is_ca() && self.roots.iter().any(has_signed))
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self.strict.verify_server_cert(leaf, intermediates, name, ocsp, now) {
            Err(_) if self.is_trusted_directly(leaf) => {
                verify_server_name(&ParsedCertificate::try_from(leaf)?, name)
                    .map(|()| ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.strict.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.strict.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.strict.supported_verify_schemes()
    }
}

#[cfg(test)]
mod tests {
    use rcgen::{BasicConstraints, CertificateParams, IsCa, Issuer, KeyPair};

    use super::*;

    fn authority(name: &str) -> (CertificateParams, KeyPair) {
        let mut params = CertificateParams::new([name.to_owned()]).unwrap();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        (params, KeyPair::generate().unwrap())
    }

    fn accepts(root: &rcgen::Certificate, leaf: &rcgen::Certificate, name: &'static str) -> bool {
        let verifier = Verifier::new(Some(&[root.der().to_vec()])).unwrap();
        verifier.verify_server_cert(leaf.der(), &[], &name.try_into().unwrap(), &[], UnixTime::now()).is_ok()
    }

    #[test]
    fn an_authority_may_serve_under_its_own_name_while_it_is_valid() {
        let (mut params, key) = authority("api.test");
        let own = params.self_signed(&key).unwrap();
        assert!(accepts(&own, &own, "api.test") && !accepts(&own, &own, "other.test"));

        let (other, other_key) = authority("api.test");
        assert!(!accepts(&own, &other.self_signed(&other_key).unwrap(), "api.test"));
        let signed = other.signed_by(&other_key, &Issuer::from_params(&params, &key)).unwrap();
        assert!(accepts(&own, &signed, "api.test"));

        params.not_after = rcgen::date_time_ymd(2001, 1, 1);
        let expired = params.self_signed(&key).unwrap();
        assert!(!accepts(&expired, &expired, "api.test"));
    }
}
