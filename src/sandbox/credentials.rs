//! Keys and tokens, generated for each control plane.

use rcgen::{CertifiedKey, KeyPair};

use crate::diagnostic::{Diagnostic, Result};

pub fn random_hex<const BYTES: usize>() -> String {
    hex::encode(rand::random::<[u8; BYTES]>())
}

/// A self-signed certificate. Its elliptic-curve key takes no time to make, unlike the API server's own.
pub fn loopback_certificate() -> Result<CertifiedKey<KeyPair>> {
    rcgen::generate_simple_self_signed(["127.0.0.1".to_owned(), "localhost".to_owned()])
        .map_err(|error| Diagnostic::new(format!("cannot make a certificate: {error}")))
}
