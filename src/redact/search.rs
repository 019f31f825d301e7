//! Finds any of many secrets in a text.

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use base64::{Engine, alphabet};
use itertools::Itertools;
use lazy_regex::regex;

use super::forms::{self, DISTINCT_LENGTH, MIN_LENGTH, Skeleton};
use super::{MASK, is_password_key};

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

#[derive(Default)]
pub struct Known {
    /// Each secret, with the keys that held it.
    keys: HashMap<String, BTreeSet<String>>,
    texts: HashSet<String>,
    public: HashSet<String>,
    /// Each is less than half the size of the one before, so a secret is built into a searcher only a few times.
    batches: Vec<Batch>,
    pub generation: usize,
}

#[derive(Default)]
struct Batch {
    texts: Vec<String>,
    /// Built only if something is searched.
    searcher: OnceLock<Searcher>,
}

struct Searcher {
    exact: AhoCorasick,
    skeletons: AhoCorasick,
}

impl Known {
    pub fn add(&mut self, key: &str, secret: &str) {
        if secret.trim().is_empty() {
            return;
        }
        self.generation += usize::from(self.keys.entry(secret.trim().into()).or_default().insert(key.into()));
        if self.is_faint(secret.trim()) || !self.texts.insert(secret.into()) {
            return;
        }
        let mut texts = vec![secret.to_owned()];
        while let Some(mut last) =
            self.batches.pop_if(|last| last.searcher.get().is_none() || last.texts.len() <= 2 * texts.len())
        {
            last.texts.append(&mut texts);
            texts = last.texts;
        }
        self.batches.push(Batch { texts, ..Batch::default() });
    }

    pub fn add_public(&mut self, name: &str) {
        if self.public.insert(name.into()) && self.keys.contains_key(name) {
            self.batches.iter_mut().for_each(|batch| _ = batch.searcher.take());
        }
    }

    /// Each key with its secret.
    pub fn all(&self) -> Vec<[String; 2]> {
        let pairs = self.keys.iter().flat_map(|(secret, keys)| keys.iter().map(move |key| [key, secret]));
        pairs.map(|pair| pair.map(String::clone)).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    pub fn holds(&self, text: &str) -> bool {
        self.keys.contains_key(text.trim()) && !self.is_faint(text.trim())
    }

    fn is_faint(&self, text: &str) -> bool {
        text.len() < MIN_LENGTH || forms::is_keyword(text) || self.public.contains(text)
    }

    /// Such a one is told by its key, or is a password of two characters.
    pub fn is_faint_secret(&self, key: Option<&str>, text: &str) -> bool {
        let Some(keys) = self.keys.get(text).filter(|_| self.is_faint(text)) else { return false };
        let is_short_password = text.len() < MIN_LENGTH && keys.iter().any(|own| is_password_key(own));
        is_short_password || key.is_some_and(|key| keys.contains(key) || is_password_key(key))
    }

    /// Overlapping matches too: with only the leftmost, the end of a secret that begins inside another would show.
    pub fn find(&self, text: &str) -> Vec<Range<usize>> {
        if self.texts.is_empty() {
            return Vec::new();
        }
        let is_whole = |range: &Range<usize>| {
            range.len() >= DISTINCT_LENGTH
                || !forms::is_word_or_number(&text[range.clone()])
                || forms::stands_alone(text, range)
        };
        let (mut found, skeleton) = (Vec::new(), LazyCell::new(|| Skeleton::of(text)));
        for batch in &self.batches {
            let Searcher { exact, skeletons } = batch.searcher.get_or_init(|| self.build(&batch.texts));
            found.extend(exact.find_overlapping_iter(text).map(|one| one.range()).filter(is_whole));
            if skeletons.patterns_len() > 0 {
                found.extend(
                    skeletons.find_overlapping_iter(&skeleton.text).map(|one| skeleton.original(one.range())),
                );
            }
        }
        let holds_one = |encoded: &regex::Match| {
            let decoded =
                BASE64.decode(encoded.as_str()).ok().and_then(|bytes| String::from_utf8(bytes).ok());
            decoded.is_some_and(|inner| !self.find(&inner).is_empty())
        };
        found.extend(
            regex!("[A-Za-z0-9+/]{10,}={0,2}").find_iter(text).filter(holds_one).map(|one| one.range()),
        );
        found
    }

    fn build(&self, texts: &[String]) -> Searcher {
        let all = texts.iter().filter(|text| !self.is_faint(text.trim())).flat_map(|text| forms::of(text));
        let all: Vec<_> = all.filter(|form| !self.public.contains(form)).unique().collect();
        let skeletons =
            all.iter().filter(|form| !forms::is_word_or_number(form)).map(|form| Skeleton::of(form).text);
        let skeletons: Vec<_> = skeletons.filter(|text| text.len() >= DISTINCT_LENGTH).unique().collect();
        Searcher { exact: searcher(&all), skeletons: searcher(&skeletons) }
    }
}

fn searcher(needles: &[impl AsRef<[u8]>]) -> AhoCorasick {
    // The default for few needles is a DFA, which is huge if one of them is a whole file.
    let built = AhoCorasick::builder().kind(Some(AhoCorasickKind::NoncontiguousNFA)).build(needles);
    built.expect("the secrets take less than 2 GiB")
}

/// `text` with a mask for each line of each range.
pub fn masked(text: &str, ranges: impl Iterator<Item = Range<usize>>) -> String {
    let (mut shown, mut done) = (String::new(), 0);
    for Range { start, end } in ranges.sorted_by_key(|range| range.start) {
        // A secret that overlaps the one before extends its mask.
        if start >= done {
            shown.extend([&text[done..start], MASK]);
        }
        let rest = text.get(start.max(done)..end).unwrap_or_default();
        shown.extend(rest.matches('\n').flat_map(|line_break| [line_break, MASK]));
        done = done.max(end);
    }
    shown + &text[done..]
}
