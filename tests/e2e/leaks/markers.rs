//! Secrets of many shapes, each with a core by which it is found again.

use base64::prelude::{BASE64_STANDARD, Engine};

/// `CORE` stands for letters and digits, `WORD` for letters and `DIGITS` for digits.
const SHAPES: [&str; 14] = [
    "WORD",
    "DIGITS",
    "CORE",
    "*CORE",
    "@CORE: a #b",
    "it's \"CORE\"",
    "CORE&<a>\\n%41",
    "a,{CORE}=[b]",
    "é😀CORE ü",
    "first line\nCORE\nlast-line\n",
    "a long phrase that a YAML writer folds over two lines, since it has more than eighty letters: CORE end",
    "CORE+/==",
    "$(CORE) `a` $b",
    "- CORE",
];

#[derive(Clone)]
pub struct Marker {
    pub text: String,
    core: String,
}

pub struct Markers {
    random: fastrand::Rng,
    shapes: Vec<&'static str>,
    made: Vec<Marker>,
}

impl Markers {
    pub fn new(seed: u64) -> Self {
        Self { random: fastrand::Rng::with_seed(seed), shapes: vec![], made: vec![] }
    }

    /// Every shape comes once before any comes twice.
    pub fn any(&mut self) -> String {
        if self.shapes.is_empty() {
            self.shapes = SHAPES.into();
            self.random.shuffle(&mut self.shapes);
        }
        let shape = self.shapes.pop().unwrap();
        self.shaped(shape)
    }

    pub fn shaped(&mut self, shape: &str) -> String {
        let word: String = (0..7).map(|_| self.random.lowercase()).collect();
        let (name, core) = match shape {
            "WORD" => (shape, word),
            "DIGITS" => (shape, self.random.u32(10_000_000..99_999_999).to_string()),
            _ => ("CORE", format!("Q{word}7")),
        };
        self.made.push(Marker { text: shape.replace(name, &core), core });
        self.made.last().unwrap().text.clone()
    }

    /// The first secret that shows in `output`: as it is, as a float, or in base64 at any offset.
    pub fn shown_in(&self, output: &str) -> Option<&str> {
        let plain = output.to_lowercase().replace('.', "");
        let encoded = |core: &str, offset: usize| {
            let rest = &core.as_bytes()[offset..];
            BASE64_STANDARD.encode(&rest[..rest.len() / 3 * 3])
        };
        let shows = |Marker { core, .. }: &&Marker| {
            plain.contains(&core.to_lowercase()[..7])
                || (0..core.len() - 5).any(|offset| output.contains(&encoded(core, offset)))
        };
        self.made.iter().find(shows).map(|marker| marker.text.as_str())
    }
}
