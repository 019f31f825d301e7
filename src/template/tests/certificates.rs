use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::ServerCertVerifier;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use rustls::sign::CertifiedKey;

use super::render;

#[test]
fn a_tls_client_accepts_a_generated_chain_for_its_names_alone() {
    #[allow(deprecated, reason = "no keys are exchanged")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    for authority in [
        r#"genCA "Test CA" 30"#,
        r#"genCAWithKey "é_ca" 36500 (genPrivateKey "ecdsa")"#,
        r#"genCAWithKey "ca" 30 (genPrivateKey "ed25519")"#,
    ] {
        let template = r#"{{ $ca := AUTHORITY }}{{ $ca = buildCustomCert (b64enc $ca.Cert) (b64enc $ca.Key) }}
            {{- $leaf := genSignedCertWithKey "web" (list "10.0.0.1" "::1") (list "*.example.com") 1 $ca (genPrivateKey "ecdsa") }}
            {{- $ca.Cert }}|{{ $leaf.Cert }}|{{ $leaf.Key }}"#;
        let text = render(&template.replace("AUTHORITY", authority)).unwrap();
        let parts: Vec<_> = text.split('|').map(str::as_bytes).collect();
        let [root, leaf] = [parts[0], parts[1]].map(|pem| CertificateDer::from_pem_slice(pem).unwrap());

        let mut roots = rustls::RootCertStore::empty();
        roots.add(root).unwrap();
        let client =
            WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone()).build().unwrap();
        let accepts = |name: &str| {
            client.verify_server_cert(&leaf, &[], &name.try_into().unwrap(), &[], UnixTime::now()).is_ok()
        };
        let verdicts = ["a.example.com", "10.0.0.1", "::1", "example.org"].map(accepts);
        assert_eq!(verdicts, [true, true, true, false], "{authority}");

        let key = PrivateKeyDer::from_pem_slice(parts[2]).unwrap();
        CertifiedKey::from_der(vec![leaf], key, &provider).unwrap().keys_match().unwrap();
    }
}

#[test]
fn a_password_matches_its_hash() {
    assert!(bcrypt::verify("secret", &render(r#"{{ bcrypt "secret" }}"#).unwrap()).unwrap());
}
