//! Keys and tokens, generated for each control plane.

use rcgen::{CertificateParams, CertifiedKey, KeyPair};

use crate::diagnostic::{Diagnostic, Result};

pub fn random_hex<const BYTES: usize>() -> String {
    hex::encode(rand::random::<[u8; BYTES]>())
}

/// A self-signed certificate. A P-256 key takes no time to make, and the least in each handshake.
pub fn loopback_certificate() -> Result<CertifiedKey<KeyPair>> {
    let make = || {
        let signing_key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
        let cert =
            CertificateParams::new(["127.0.0.1".into(), "localhost".into()])?.self_signed(&signing_key)?;
        Ok::<_, rcgen::Error>(CertifiedKey { cert, signing_key })
    };
    make().map_err(|error| Diagnostic::new(format!("cannot make a certificate: {error}")))
}
