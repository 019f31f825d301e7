//! Makes RSA keys on all cores. The search for primes takes a random time, so the first to finish is used, and the
//! others serve the next calls: a chart that makes an authority goes on to make a certificate.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Condvar, Mutex, PoisonError};
use std::thread;

use rsa::pkcs1::EncodeRsaPrivateKey;

use crate::sync::lock;

/// More threads would mostly make keys that nobody asks for.
const MAX_THREADS: usize = 8;

/// In PKCS #1 form.
type Key = Result<Vec<u8>, String>;

#[derive(Default)]
struct Stock {
    ready: VecDeque<Key>,
    under_way: usize,
}

/// By the number of bits.
static STOCKS: Mutex<BTreeMap<usize, Stock>> = Mutex::new(BTreeMap::new());
static MADE: Condvar = Condvar::new();

/// No key is given out twice.
pub fn take(bits: usize) -> Key {
    let threads = thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    let mut stocks = lock(&STOCKS);
    loop {
        let stock = stocks.entry(bits).or_default();
        if let Some(key) = stock.ready.pop_front() {
            return key;
        }
        while stock.under_way < threads {
            thread::Builder::new().spawn(move || add_one(bits)).map_err(|error| error.to_string())?;
            stock.under_way += 1;
        }
        stocks = MADE.wait(stocks).unwrap_or_else(PoisonError::into_inner);
    }
}

fn add_one(bits: usize) {
    let key = rsa::PrivateKey::new(&mut rand::rng(), bits).map_err(|error| error.to_string());
    let der = key.and_then(|key| key.to_pkcs1_der().map_err(|error| error.to_string()));
    let mut stocks = lock(&STOCKS);
    let stock = stocks.entry(bits).or_default();
    stock.ready.push_back(der.map(|der| der.as_bytes().into()));
    stock.under_way -= 1;
    MADE.notify_all();
}
