//! Sprig's functions that answer differently each time.

use std::net::ToSocketAddrs;

use data_encoding::BASE64;
use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};

use super::{Table, fail};
use crate::diagnostic::{Diagnostic, Result};
use crate::template::budget;
use crate::template::machine::Machine;

pub fn add(table: &mut Table) {
    for (name, is_allowed) in [
        ("randAlphaNum", u8::is_ascii_alphanumeric as fn(&u8) -> bool),
        ("randAlpha", u8::is_ascii_alphabetic),
        ("randNumeric", u8::is_ascii_digit),
        ("randAscii", |_| true),
    ] {
        table.add(name, move |machine: &Machine, count: i64| {
            let (alphabet, mut source) =
                ((b' '..=b'~').filter(is_allowed).collect::<Vec<_>>(), machine.random());
            budget::room_for_text(count.max(0) as usize)?;
            let mut next = || alphabet[source.random_range(..alphabet.len())];
            (0..count).map(|_| budget::spend(1).map(|()| next())).collect::<Result<Vec<u8>>>()
        });
    }
    table.add("randBytes", |machine: &Machine, count: i64| {
        let Ok(count) = usize::try_from(count) else { return fail("`randBytes` needs a count of 0 or more") };
        budget::room_for_text(count)?;
        budget::spend(count)?;
        let mut bytes = vec![0u8; count];
        machine.random().fill(&mut bytes[..]);
        Ok(BASE64.encode(&bytes))
    });
    table.add("randInt", |machine: &Machine, least: i64, end: i64| match least < end {
        true => Ok(machine.random().random_range(least..end)),
        false => fail("`randInt` needs its second number to be above its first"),
    });
    table.add("shuffle", |machine: &Machine, text: String| {
        budget::room(text.len() * size_of::<char>())?;
        let mut chars: Vec<char> = text.chars().collect();
        chars.shuffle(&mut machine.random());
        Ok(String::from_iter(chars))
    });
    table.add("uuidv4", |machine: &Machine| {
        let mut bytes: [u8; 16] = machine.random().random();
        (bytes[6], bytes[8]) = (bytes[6] & 0x0f | 0x40, bytes[8] & 0x3f | 0x80);
        [0..4, 4..6, 6..8, 8..10, 10..16].map(|part| hex::encode(&bytes[part])).join("-")
    });
}

pub fn host_by_name(machine: &Machine, name: String) -> Result<String> {
    let addresses: Vec<_> = (&*name, 0).to_socket_addrs().into_iter().flatten().collect();
    let address = addresses.choose(&mut machine.random()).map(|address| address.ip().to_string());
    address.ok_or_else(|| Diagnostic::new(format!("cannot find the address of `{name}`")))
}
