//! Private keys, in the PEM forms that Sprig reads and writes.

use dsa::{Components, KeySize};
use rand::RngExt;
use rcgen::KeyPair;
use yasna::Tag;
use yasna::models::ObjectIdentifier;

use super::{Table, fail, rsa_keys};
use crate::diagnostic::{Diagnostic, Result};
use crate::template::budget;
use crate::template::machine::Machine;

const RSA: &[u64] = &[1, 2, 840, 113549, 1, 1, 1];
const ELLIPTIC: &[u64] = &[1, 2, 840, 10045, 2, 1];
pub const ED25519: &[u64] = &[1, 3, 101, 112];
pub const NULL: &[u8] = &[5, 0];

pub fn add(table: &mut Table) {
    table.add("genPrivateKey", |machine: &Machine, kind: String| match &*kind {
        "" | "rsa" => generate_rsa(machine, 4096),
        "dsa" | "ecdsa" if machine.is_probe() => Ok(stand_in(machine, &kind)),
        "dsa" => generate_dsa(machine),
        "ecdsa" => {
            machine.random();
            let pair = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).map_err(cannot_generate)?;
            traditional_pem(pair.serialized_der()).map_err(cannot_generate)
        }
        "ed25519" => Ok(generate_ed25519(machine)),
        _ => Ok(format!("Unknown type {kind}")),
    });
}

fn cannot_generate(error: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::new(format!("cannot generate a key: {error}"))
}

fn generate_ed25519(machine: &Machine) -> String {
    to_pem("PRIVATE KEY", &pkcs8(ED25519, &[], &octets(&machine.random().random::<[u8; 32]>())))
}

/// A cheap key that differs with the `kind`, so that a change of the algorithm shows.
fn stand_in(machine: &Machine, kind: &str) -> String {
    let mut seed = machine.random().random::<[u8; 32]>();
    seed.iter_mut().zip(kind.bytes()).for_each(|(byte, mark)| *byte ^= mark);
    to_pem("PRIVATE KEY", &pkcs8(ED25519, &[], &octets(&seed)))
}

pub fn generate_rsa(machine: &Machine, bits: usize) -> Result<String> {
    if machine.is_probe() {
        return Ok(stand_in(machine, &format!("rsa{bits}")));
    }
    machine.random();
    let der = budget::exempt(|| rsa_keys::take(bits)).map_err(cannot_generate)?;
    Ok(to_pem("RSA PRIVATE KEY", &der))
}

fn generate_dsa(machine: &Machine) -> Result<String> {
    let source = &mut machine.random();
    let Ok(key) = budget::exempt(|| {
        let components = Components::try_generate_from_rng_with_key_size(source, KeySize::DSA_2048_256)?;
        dsa::SigningKey::try_generate_from_rng_with_components(source, components)
    });
    let (public, shared) = (key.verifying_key(), key.verifying_key().components());
    let numbers: [&dsa::BoxedUint; 5] = [shared.p(), shared.q(), shared.g(), public.y(), key.x()];
    let der = yasna::construct_der(|writer| {
        writer.write_sequence(|writer| {
            writer.next().write_u8(0);
            numbers.iter().for_each(|number| writer.next().write_bigint_bytes(&number.to_be_bytes(), true));
        })
    });
    Ok(to_pem("DSA PRIVATE KEY", &der))
}

pub fn to_pem(label: &str, der: &[u8]) -> String {
    let config = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
    pem::encode_config(&pem::Pem::new(label, der), config)
}

/// A key that can sign certificates.
pub struct Key {
    pub pair: KeyPair,
    /// As Sprig writes it, whichever way it was given.
    pub pem: String,
}

impl Key {
    pub fn parse(text: &str) -> Result<Self> {
        let unusable = |reason: &dyn std::fmt::Display| {
            Diagnostic::new(format!("cannot use this private key: {reason}"))
                .note("a key is PEM text: RSA of 2048 to 4096 bits, ECDSA on P-256 or P-384, or Ed25519")
        };
        let der = as_pkcs8(text).map_err(|error| unusable(&error.message()))?;
        let pair = KeyPair::try_from(&der[..]).map_err(|error| unusable(&error))?;
        Ok(Self { pair, pem: traditional_pem(&der).map_err(|error| unusable(&error))? })
    }
}

/// Checks only the form, so that a key which is merely passed on may be of any size or curve.
pub fn as_pkcs8(text: &str) -> Result<Vec<u8>> {
    let Ok(block) = pem::parse(text) else { return fail("the key is not PEM text") };
    let Ok(fields) = fields(block.contents()) else { return fail("the key is damaged") };
    match (block.tag(), &fields[..]) {
        ("PRIVATE KEY", [_, _, _, ..]) => Ok(block.into_contents()),
        ("RSA PRIVATE KEY", [_, _, _, _, _, _, ..]) => Ok(pkcs8(RSA, NULL, block.contents())),
        ("EC PRIVATE KEY", [_, _, curve, ..]) => {
            Ok(pkcs8(ELLIPTIC, curve.get(2..).unwrap_or(NULL), block.contents()))
        }
        (label, _) => fail(format!("the PEM block `{label}` holds no RSA, ECDSA or Ed25519 private key")),
    }
}

/// The members of a DER sequence, each with its header.
fn fields(der: &[u8]) -> yasna::ASN1Result<Vec<Vec<u8>>> {
    yasna::parse_der(der, |reader| reader.collect_sequence_of(|member| member.read_der()))
}

pub fn sequence(members: &[&[u8]]) -> Vec<u8> {
    yasna::construct_der(|writer| {
        writer.write_sequence(|writer| members.iter().for_each(|member| writer.next().write_der(member)))
    })
}

pub fn identifier(numbers: &[u64]) -> Vec<u8> {
    yasna::construct_der(|writer| writer.write_oid(&ObjectIdentifier::from_slice(numbers)))
}

pub fn octets(bytes: &[u8]) -> Vec<u8> {
    yasna::construct_der(|writer| writer.write_bytes(bytes))
}

pub fn tagged(number: u64, der: &[u8]) -> Vec<u8> {
    yasna::construct_der(|writer| writer.write_tagged(Tag::context(number), |writer| writer.write_der(der)))
}

fn pkcs8(algorithm: &[u64], parameters: &[u8], key: &[u8]) -> Vec<u8> {
    let version = yasna::construct_der(|writer| writer.write_u8(0));
    sequence(&[&version, &sequence(&[&identifier(algorithm), parameters]), &octets(key)])
}

/// RSA and ECDSA keys have older forms of their own, which Sprig prefers.
fn traditional_pem(pkcs8: &[u8]) -> yasna::ASN1Result<String> {
    let invalid = || yasna::ASN1Error::new(yasna::ASN1ErrorKind::Invalid);
    let [_, algorithm, key, ..] = &fields(pkcs8)?[..] else { return Err(invalid()) };
    let key = yasna::parse_der(key, |reader| reader.read_bytes())?;
    Ok(match &fields(algorithm)?[..] {
        [name, ..] if *name == identifier(RSA) => to_pem("RSA PRIVATE KEY", &key),
        [name, curve] if *name == identifier(ELLIPTIC) => {
            let [version, secret, .., public] = &fields(&key)?[..] else { return Err(invalid()) };
            to_pem("EC PRIVATE KEY", &sequence(&[version, secret, &tagged(0, curve), public]))
        }
        _ => to_pem("PRIVATE KEY", pkcs8),
    })
}
