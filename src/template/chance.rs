//! The clock and the random numbers of one render. The same [`Chance`] gives the same render again, which shows
//! what part of a chart's output depends on them.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use rand::SeedableRng;
use rand::rngs::StdRng;
use sha2::{Digest, Sha256};

#[derive(Clone, Copy)]
pub struct Chance {
    seed: [u8; 32],
    pub(super) now: Timestamp,
    is_probe: bool,
    /// `keys` and `values` give another order, as they do in Go on every call.
    pub(super) reorders: bool,
    /// The calls at this place draw from another seed.
    redrawn: Option<CallSite>,
    /// Every call draws the same numbers.
    is_constant: bool,
}

/// A place in a template that calls a function.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct CallSite(usize);

impl Chance {
    pub fn new() -> Self {
        Self::at(Timestamp::now())
    }

    pub fn at(now: Timestamp) -> Self {
        Self { is_probe: false, is_constant: false, ..Self::fixed(now, rand::random()) }
    }

    /// A probe that is the same in every process, and in which one more random call moves none of the others.
    pub fn fixed(now: Timestamp, seed: [u8; 32]) -> Self {
        Self { seed, now, is_probe: true, reorders: false, redrawn: None, is_constant: true }
    }

    /// Other random numbers at the same time, for a render that is only compared. Its keys are cheap stand-ins.
    pub fn probe(self) -> Self {
        Self { seed: rand::random(), is_probe: true, reorders: true, ..self }
    }

    pub fn is_probe(self) -> bool {
        self.is_probe
    }

    /// The same random numbers as this, with the stand-ins of a probe.
    pub fn as_probe(self) -> Self {
        Self { is_probe: true, ..self }
    }

    pub fn redrawing(self, site: CallSite) -> Self {
        Self { redrawn: Some(site), ..self }
    }

    /// A time that differs in every unit, from the year down.
    pub fn at_another_time(self) -> Self {
        const SHIFT: SignedDuration = SignedDuration::new(((402 * 24 + 13) * 60 + 17) * 60 + 29, 555_555_555);
        Self { now: self.now + SHIFT, ..self }
    }
}

/// What a render has taken from its [`Chance`].
#[derive(Clone, Default)]
pub struct Draws {
    count: u64,
    pub sites: BTreeSet<CallSite>,
    pub clock: bool,
    /// It has listed the keys or the values of a map, whose order Go leaves to chance.
    pub(super) map_order: bool,
}

impl Draws {
    pub fn used_chance(&self) -> bool {
        self.clock || self.is_random()
    }

    pub fn is_random(&self) -> bool {
        self.count > 0 || self.map_order
    }

    pub(super) fn next(&mut self, chance: &Chance, site: usize) -> StdRng {
        self.count += 1;
        self.sites.insert(CallSite(site));
        let is_redrawn = chance.redrawn == Some(CallSite(site));
        let turn = if chance.is_constant { 0 } else { self.count };
        let seed = Sha256::new().chain_update(chance.seed).chain_update(turn.to_le_bytes());
        StdRng::from_seed(seed.chain_update([u8::from(is_redrawn)]).finalize().into())
    }
}
