//! Sprig's certificates.
//!
//! rcgen signs, but the fields are laid out here: it cannot copy an issuer's name byte for byte,
//! and a chain is only valid if the name is the same.

use std::net::IpAddr;

use jiff::{SignedDuration, Timestamp};
use rand::RngExt;
use rcgen::{KeyPair, PublicKeyData, SigningKey};
use sha2::Digest;
use x509_parser::prelude::{ParsedExtension, X509Certificate};
use yasna::{Tag, construct_der, tags};

use super::encodings::decode_base64;
use super::keys::{self, Key, identifier, octets, sequence, tagged};
use super::signature::{Accept, Written};
use super::{Table, fail};
use crate::diagnostic::{Diagnostic, Result};
use crate::template::format;
use crate::template::machine::Machine;
use crate::template::object::{List, Object, Text};

const TYPE_NAME: &str = "sprig.certificate";
const RSA_BITS: usize = 2048;

pub fn add(table: &mut Table) {
    table.add("genCA", |machine: &Machine, name: String, days: i64| {
        Request::authority(name, days).issue(machine, None, None)
    });
    table.add("genCAWithKey", |machine: &Machine, name: String, days: i64, key: String| {
        Request::authority(name, days).issue(machine, Some(key), None)
    });
    table.add("genSelfSignedCert", |machine: &Machine, name: String, ips: List, hosts: List, days: i64| {
        Request::leaf(name, &ips, &hosts, days)?.issue(machine, None, None)
    });
    table.add(
        "genSelfSignedCertWithKey",
        |machine: &Machine, name: String, ips: List, hosts: List, days: i64, key: String| {
            Request::leaf(name, &ips, &hosts, days)?.issue(machine, Some(key), None)
        },
    );
    table.add(
        "genSignedCert",
        |machine: &Machine, name: String, ips: List, hosts: List, days: i64, ca: Bundle| {
            Request::leaf(name, &ips, &hosts, days)?.issue(machine, None, Some(ca))
        },
    );
    table.add(
        "genSignedCertWithKey",
        |machine: &Machine, name: String, ips: List, hosts: List, days: i64, ca: Bundle, key: String| {
            Request::leaf(name, &ips, &hosts, days)?.issue(machine, Some(key), Some(ca))
        },
    );
    table.add("buildCustomCert", |certificate: Text, key: Text| {
        let decode = |text: &[u8], what| match decode_base64(text) {
            Ok(bytes) => Ok(String::from_utf8_lossy(&bytes).into_owned()),
            Err(problem) => fail(format!("the {what} must be in base64: {problem}")),
        };
        let bundle = Bundle { certificate: decode(&certificate, "certificate")?, key: decode(&key, "key")? };
        keys::as_pkcs8(&bundle.key)?;
        read_certificate(&bundle.certificate, |_| ()).map(|()| bundle.into_object())
    });
}

/// A certificate and its key, as PEM.
struct Bundle {
    certificate: String,
    key: String,
}

impl Bundle {
    fn into_object(self) -> Object {
        let fields = vec![("Cert", self.certificate.into()), ("Key", self.key.into())];
        Object::structure(TYPE_NAME, fields)
    }
}

impl Accept for Bundle {
    const WANTED: &'static str = "a certificate from `genCA` or `buildCustomCert`";

    fn accept(value: &Object, written: Written) -> Option<Self> {
        let text =
            |name| String::accept(&value.field(name)?, written).filter(|_| value.type_name() == TYPE_NAME);
        Some(Self { certificate: text("Cert")?, key: text("Key")? })
    }
}

fn read_certificate<T>(text: &str, read: impl FnOnce(&X509Certificate) -> T) -> Result<T> {
    let block = pem::parse(text).or_else(|_| fail("the certificate is not PEM text"))?;
    match x509_parser::parse_x509_certificate(block.contents()) {
        Ok((_, certificate)) => Ok(read(&certificate)),
        Err(_) => fail("the certificate is damaged"),
    }
}

struct Issuer {
    name: Vec<u8>,
    key_id: Option<Vec<u8>>,
    key: KeyPair,
}

impl Issuer {
    fn parse(bundle: &Bundle) -> Result<Self> {
        let key = Key::parse(&bundle.key)?.pair;
        read_certificate(&bundle.certificate, |certificate| {
            if *certificate.public_key().subject_public_key.data != *key.public_key_raw() {
                return fail("the authority's key does not belong to its certificate");
            }
            let key_id =
                certificate.extensions().iter().find_map(|extension| match extension.parsed_extension() {
                    ParsedExtension::SubjectKeyIdentifier(id) => Some(id.0.to_vec()),
                    _ => None,
                });
            Ok(Self { name: certificate.subject().as_raw().into(), key_id, key })
        })?
    }
}

struct Request {
    name: String,
    /// The members of the subject's alternative names, as DER.
    other_names: Vec<u8>,
    days: i64,
    is_authority: bool,
}

impl Request {
    fn authority(name: String, days: i64) -> Self {
        Self { name, other_names: Vec::new(), days, is_authority: true }
    }

    fn leaf(name: String, ips: &List, hosts: &List, days: i64) -> Result<Self> {
        Object::List(hosts.clone()).check_size()?;
        let mut other_names = Vec::new();
        for host in hosts.items() {
            match host {
                Object::Text(host) if host.is_ascii() => other_names.extend(primitive(Tag::context(2), host)),
                _ => return fail("every DNS name must be ASCII text"),
            }
        }
        for ip in ips.items() {
            let text = format::text(ip)?;
            other_names.extend(match text.to_str().parse().map(|ip: IpAddr| ip.to_canonical()) {
                Ok(IpAddr::V4(ip)) => primitive(Tag::context(7), &ip.octets()),
                Ok(IpAddr::V6(ip)) => primitive(Tag::context(7), &ip.octets()),
                Err(_) => return fail(format!("`{}` is not an IP address", text.to_str())),
            });
        }
        Ok(Self { name, other_names, days, is_authority: false })
    }

    /// Makes a key if none is given, and signs with that key if no authority is.
    fn issue(&self, machine: &Machine, key: Option<String>, authority: Option<Bundle>) -> Result<Object> {
        let issuer = authority.as_ref().map(Issuer::parse).transpose()?;
        let key = Key::parse(&key.map_or_else(|| keys::generate_rsa(machine, RSA_BITS), Ok)?)?;
        let subject = common_name(&self.name);
        let (issuer_name, signer) =
            issuer.as_ref().map_or((&subject, &key.pair), |issuer| (&issuer.name, &issuer.key));
        let issuer_id =
            issuer.as_ref().filter(|_| *issuer_name != subject).and_then(|issuer| issuer.key_id.as_deref());
        let (algorithm, serial) = (signature_algorithm(signer), machine.random().random::<[u8; 16]>());
        let body = sequence(&[
            &tagged(0, &construct_der(|writer| writer.write_u8(2))),
            &construct_der(|writer| writer.write_bigint_bytes(&serial, true)),
            &algorithm,
            issuer_name,
            &self.validity(machine.run.chance.now)?,
            &subject,
            &key.pair.subject_public_key_info(),
            &tagged(3, &sequence(&[&self.extensions(&key.pair, issuer_id)])),
        ]);
        let signature =
            signer.sign(&body).map_err(|error| Diagnostic::new(format!("cannot sign: {error}")))?;
        let der = sequence(&[&body, &algorithm, &bits(&signature, 8 * signature.len())]);
        Ok(Bundle { certificate: keys::to_pem("CERTIFICATE", &der), key: key.pem }.into_object())
    }

    fn validity(&self, now: Timestamp) -> Result<Vec<u8>> {
        let time = |moment: Timestamp| {
            let text = moment.strftime("%Y%m%d%H%M%SZ").to_string();
            match ("1950".."2050").contains(&&text[..4]) {
                true => primitive(tags::TAG_UTCTIME, &text.as_bytes()[2..]),
                false => primitive(tags::TAG_GENERALIZEDTIME, text.as_bytes()),
            }
        };
        match now.checked_add(SignedDuration::from_secs(self.days.saturating_mul(86_400))) {
            Ok(end) => Ok(sequence(&[&time(now), &time(end)])),
            Err(_) => fail(format!("a certificate cannot last {} days", self.days)),
        }
    }

    fn extensions(&self, key: &KeyPair, issuer_id: Option<&[u8]>) -> Vec<u8> {
        const KEY_ID: u64 = 14;
        const KEY_USAGE: u64 = 15;
        const OTHER_NAMES: u64 = 17;
        const CONSTRAINTS: u64 = 19;
        const ISSUER_KEY_ID: u64 = 35;
        const PURPOSES: u64 = 37;
        let flag = |is_set| if is_set { construct_der(|writer| writer.write_bool(true)) } else { Vec::new() };
        let mut all = Vec::new();
        let mut add = |number, is_critical, value: Vec<u8>| {
            all.extend(sequence(&[&identifier(&[2, 5, 29, number]), &flag(is_critical), &octets(&value)]));
        };
        // Signatures and key encipherment; for an authority, certificates too.
        add(
            KEY_USAGE,
            true,
            if self.is_authority { bits(&[0b1010_0100], 6) } else { bits(&[0b1010_0000], 3) },
        );
        let [server, client] = [1, 2].map(|purpose| identifier(&[1, 3, 6, 1, 5, 5, 7, 3, purpose]));
        add(PURPOSES, false, sequence(&[&server, &client]));
        add(CONSTRAINTS, true, sequence(&[&flag(self.is_authority)]));
        if self.is_authority {
            add(KEY_ID, false, octets(&sha2::Sha256::digest(key.public_key_raw())[..20]));
        }
        if let Some(id) = issuer_id {
            add(ISSUER_KEY_ID, false, sequence(&[&primitive(Tag::context(0), id)]));
        }
        if !self.other_names.is_empty() {
            add(OTHER_NAMES, self.name.is_empty(), sequence(&[&self.other_names]));
        }
        all
    }
}

fn primitive(tag: Tag, bytes: &[u8]) -> Vec<u8> {
    construct_der(|writer| writer.write_tagged_implicit(tag, |writer| writer.write_bytes(bytes)))
}

fn bits(bytes: &[u8], count: usize) -> Vec<u8> {
    construct_der(|writer| writer.write_bitvec_bytes(bytes, count))
}

fn common_name(name: &str) -> Vec<u8> {
    if name.is_empty() {
        return sequence(&[]);
    }
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || " '()+,-./:=?".contains(c));
    let text =
        primitive(if is_plain { tags::TAG_PRINTABLESTRING } else { tags::TAG_UTF8STRING }, name.as_bytes());
    let attribute = sequence(&[&identifier(&[2, 5, 4, 3]), &text]);
    sequence(&[&construct_der(|writer| writer.write_set_of(|writer| writer.next().write_der(&attribute)))])
}

fn signature_algorithm(key: &KeyPair) -> Vec<u8> {
    match key.algorithm() {
        algorithm if *algorithm == rcgen::PKCS_ECDSA_P256_SHA256 => {
            sequence(&[&identifier(&[1, 2, 840, 10045, 4, 3, 2])])
        }
        algorithm if *algorithm == rcgen::PKCS_ECDSA_P384_SHA384 => {
            sequence(&[&identifier(&[1, 2, 840, 10045, 4, 3, 3])])
        }
        algorithm if *algorithm == rcgen::PKCS_ED25519 => sequence(&[&identifier(keys::ED25519)]),
        _ => sequence(&[&identifier(&[1, 2, 840, 113549, 1, 1, 11]), keys::NULL]),
    }
}
