//! Finds any of many secrets in a text.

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
    /// Those that came since the searcher was built are turned into forms only if something is searched.
    texts: HashMap<String, OnceLock<Vec<String>>>,
    public: HashSet<String>,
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
        self.keys.entry(secret.trim().into()).or_default().insert(key.into());
        if !self.is_faint(secret.trim()) && !self.texts.contains_key(secret) {
            self.texts.insert(secret.into(), OnceLock::new());
            self.searcher.take();
        }
    }

    pub fn add_public(&mut self, name: &str) {
        if self.public.insert(name.into()) && self.keys.contains_key(name) {
            self.searcher.take();
        }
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
        let Searcher { exact, skeletons } = self.searcher.get_or_init(|| self.build());
        let is_whole = |range: &Range<usize>| {
            range.len() >= DISTINCT_LENGTH
                || !forms::is_word_or_number(&text[range.clone()])
                || forms::stands_alone(text, range)
        };
        let mut found: Vec<_> =
            exact.find_overlapping_iter(text).map(|one| one.range()).filter(is_whole).collect();
        if skeletons.patterns_len() > 0 {
            let skeleton = Skeleton::of(text);
            found.extend(
                skeletons.find_overlapping_iter(&skeleton.text).map(|one| skeleton.original(one.range())),
            );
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

    fn build(&self) -> Searcher {
        let texts = self.texts.iter().filter(|(text, _)| !self.is_faint(text.trim()));
        let all = texts.flat_map(|(text, forms)| forms.get_or_init(|| forms::of(text)));
        let all: Vec<_> = all.filter(|form| !self.public.contains(*form)).unique().collect();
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
