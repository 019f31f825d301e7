//! Sprig's password hashes and AES. Several answer bad input with a message in place of the result.

use cbc::cipher::block_padding::{NoPadding, Pkcs7};
use cbc::cipher::{BlockModeDecrypt, BlockModeEncrypt, KeyIvInit};
use data_encoding::BASE64;
use hmac::{Hmac, KeyInit, Mac};
use rand::RngExt;

use super::encodings::decode_base64;
use super::{Table, fail};
use crate::diagnostic::{Diagnostic, Result};
use crate::template::budget;
use crate::template::machine::Machine;
use crate::template::object::Text;

const BCRYPT_COST: u32 = 10;
const LEAST_BCRYPT_COST: u32 = 4;
const MAX_BCRYPT_BYTES: usize = 72;

pub fn add(table: &mut Table) {
    table.add("bcrypt", |machine: &Machine, password: Text| bcrypt(machine, &password));
    table.add("htpasswd", |machine: &Machine, user: String, password: Text| match user.contains(':') {
        true => Ok(format!("invalid username: {user}")),
        false => bcrypt(machine, &password).map(|hash| format!("{user}:{hash}")),
    });
    table.add("derivePassword", derive_password);
    table.add("encryptAES", encrypt);
    table.add("decryptAES", decrypt);
}

fn failed(error: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::new(format!("cannot hash the password: {error}"))
}

fn bcrypt(machine: &Machine, password: &[u8]) -> Result<String> {
    if password.len() > MAX_BCRYPT_BYTES {
        return Ok("failed to encrypt string with bcrypt: bcrypt: password length exceeds 72 bytes".into());
    }
    let salt = machine.random().random();
    let cost = if machine.is_probe() { LEAST_BCRYPT_COST } else { BCRYPT_COST };
    let hash = budget::exempt(|| bcrypt::hash_with_salt(password, cost, salt)).map_err(failed)?;
    Ok(hash.format_for_version(bcrypt::Version::TwoA))
}

/// The Master Password algorithm.
fn derive_password(counter: u32, kind: String, password: Text, user: Text, site: Text) -> Result<String> {
    let patterns = match &*kind {
        "maximum" => "anoxxxxxxxxxxxxxxxxx axxxxxxxxxxxxxxxxxno",
        "long" => {
            "CvcvnoCvcvCvcv CvcvCvcvnoCvcv CvcvCvcvCvcvno CvccnoCvcvCvcv CvccCvcvnoCvcv CvccCvcvCvcvno \
             CvcvnoCvccCvcv CvcvCvccnoCvcv CvcvCvccCvcvno CvcvnoCvcvCvcc CvcvCvcvnoCvcc CvcvCvcvCvccno \
             CvccnoCvccCvcv CvccCvccnoCvcv CvccCvccCvcvno CvcvnoCvccCvcc CvcvCvccnoCvcc CvcvCvccCvccno \
             CvccnoCvcvCvcc CvccCvcvnoCvcc CvccCvcvCvccno"
        }
        "medium" => "CvcnoCvc CvcCvcno",
        "short" => "Cvcn",
        "basic" => "aaanaaan aannaaan aaannaaa",
        "pin" => "nnnn",
        _ => return Ok(format!("cannot find password template {kind}")),
    };
    let scoped =
        |name: &[u8]| [b"com.lyndir.masterpassword", &(name.len() as u32).to_be_bytes()[..], name].concat();
    let (cost, mut key) = (scrypt::Params::new(15, 8, 2).map_err(failed)?, [0; 64]);
    budget::exempt(|| scrypt::scrypt(&password, &scoped(&user), &cost, &mut key)).map_err(failed)?;
    let signer = Hmac::<sha2::Sha256>::new_from_slice(&key).map_err(failed)?;
    let seed = signer.chain_update(scoped(&site)).chain_update(counter.to_be_bytes()).finalize().into_bytes();
    let patterns: Vec<_> = patterns.split(' ').collect();
    let character = |(class, byte): (char, &u8)| {
        let alphabet = match class {
            'C' => "BCDFGHJKLMNPQRSTVWXYZ",
            'v' => "aeiou",
            'c' => "bcdfghjklmnpqrstvwxyz",
            'a' => "AEIOUaeiouBCDFGHJKLMNPQRSTVWXYZbcdfghjklmnpqrstvwxyz",
            'n' => "0123456789",
            'o' => "@&%?,=[]_:-+*$#!'^~;()/.",
            _ => "AEIOUaeiouBCDFGHJKLMNPQRSTVWXYZbcdfghjklmnpqrstvwxyz0123456789!@#$%^&*()",
        };
        char::from(alphabet.as_bytes()[usize::from(*byte) % alphabet.len()])
    };
    Ok(patterns[usize::from(seed[0]) % patterns.len()].chars().zip(&seed[1..]).map(character).collect())
}

/// Sprig uses the password itself, cut or padded with zeros.
fn aes_key(password: &[u8]) -> [u8; 32] {
    std::array::from_fn(|at| password.get(at).copied().unwrap_or(0))
}

fn encrypt(machine: &Machine, password: Text, plain: Text) -> String {
    if plain.is_empty() {
        return String::new();
    }
    let start: [u8; 16] = machine.random().random();
    let cipher = cbc::Encryptor::<aes::Aes256>::new(&aes_key(&password).into(), &start.into());
    BASE64.encode(&[&start[..], &cipher.encrypt_padded_vec::<Pkcs7>(&plain)].concat())
}

fn decrypt(password: Text, encoded: Text) -> Result<Vec<u8>> {
    if encoded.is_empty() {
        return Ok(Vec::new());
    }
    let bytes = decode_base64(&encoded).or_else(fail)?;
    let plain = bytes.split_first_chunk::<16>().and_then(|(start, blocks)| {
        let cipher = cbc::Decryptor::<aes::Aes256>::new(&aes_key(&password).into(), &(*start).into());
        let mut plain = cipher.decrypt_padded_vec::<NoPadding>(blocks).ok()?;
        plain.truncate(plain.len().checked_sub(usize::from(*plain.last()?))?);
        Some(plain)
    });
    plain.ok_or_else(|| {
        Diagnostic::new("cannot decrypt: the password is wrong, or `encryptAES` did not make this")
    })
}
