//! Versions and ranges, as Helm and Sprig read them (Masterminds/semver 3).

use std::cmp::Ordering;
use std::fmt;
use std::sync::LazyLock;

use regex::Regex;

use crate::diagnostic::{Diagnostic, Result};

/// Versions compare without their metadata.
#[derive(Clone, Debug)]
pub struct Version {
    pub major: u64,
    pub minor: u64,
    pub patch: u64,
    pub prerelease: String,
    pub metadata: String,
    /// As written; `Display` gives the normal form.
    pub original: String,
}

impl Version {
    /// Lenient: `v1.2` is 1.2.0.
    pub fn parse(text: &str) -> Option<Self> {
        let (rest, metadata) = split_suffix(text.strip_prefix('v').unwrap_or(text), '+')?;
        let (numbers, prerelease) = split_suffix(rest, '-')?;
        if prerelease.split('.').any(|part| part.len() > 1 && part.starts_with('0') && is_number(part)) {
            return None;
        }
        let mut numbers = numbers.splitn(3, '.').map(|part| part.parse().ok());
        let mut next = || numbers.next().unwrap_or(Some(0));
        Some(Self {
            major: next()?,
            minor: next()?,
            patch: next()?,
            prerelease: prerelease.into(),
            metadata: metadata.into(),
            original: text.into(),
        })
    }
}

/// Splits off the dotted identifiers after `mark`; `None` if they are malformed.
fn split_suffix(text: &str, mark: char) -> Option<(&str, &str)> {
    let Some((rest, suffix)) = text.split_once(mark) else { return Some((text, "")) };
    let is_identifier = |part: &str| {
        !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    };
    suffix.split('.').all(is_identifier).then_some((rest, suffix))
}

fn is_number(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Numbers come before words.
fn prerelease_parts(prerelease: &str) -> impl Iterator<Item = Result<u64, &str>> {
    prerelease.split('.').map(|part| part.parse().map_err(|_| part))
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        let rank =
            |version: &Self| (version.major, version.minor, version.patch, version.prerelease.is_empty());
        rank(self)
            .cmp(&rank(other))
            .then_with(|| prerelease_parts(&self.prerelease).cmp(prerelease_parts(&other.prerelease)))
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Version {}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.major, self.minor, self.patch)?;
        for (mark, suffix) in [('-', &self.prerelease), ('+', &self.metadata)] {
            if !suffix.is_empty() {
                write!(f, "{mark}{suffix}")?;
            }
        }
        Ok(())
    }
}

/// Alternatives (`||`), each of conditions that must all hold.
#[derive(Clone, Debug)]
pub struct Range(Vec<Vec<Condition>>);

#[derive(Clone, Debug)]
struct Condition {
    operator: String,
    version: Version,
    /// How many of the three numbers were given: two in `1.2` and in `1.2.x`.
    given: usize,
}

const OPERATOR: &str = r"(!=|>=|=>|<=|=<|~>|[=><~^]?)";
const VERSION: &str = r"(v?[0-9xX*]+(?:\.[0-9xX*]+){0,2})((?:-[0-9A-Za-z.-]+)?(?:\+[0-9A-Za-z.-]+)?)";

impl Range {
    pub fn parse(text: &str) -> Result<Self> {
        static HYPHEN: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(&format!(r"{VERSION}[ \t]+-[ \t]+{VERSION}")).expect("a valid pattern")
        });
        let alternatives = HYPHEN.replace_all(text, ">=${1}${2}, <=${3}${4}");
        alternatives.split("||").map(conditions).collect::<Option<_>>().map(Self).ok_or_else(|| {
            Diagnostic::new(format!("`{text}` is not a version or a range of versions"))
                .help("write it like `1.2.3`, `~1.2`, `1.x` or `>=1.2 <2`")
        })
    }

    /// A prerelease matches only an alternative that names one.
    pub fn matches(&self, version: &Version) -> bool {
        self.0.iter().any(|conditions| {
            (version.prerelease.is_empty() || conditions.iter().any(|one| !one.version.prerelease.is_empty()))
                && conditions.iter().all(|condition| condition.holds(version))
        })
    }
}

fn conditions(mut text: &str) -> Option<Vec<Condition>> {
    static FIRST: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&format!(r"^[ \t\r\n]*{OPERATOR}[ \t\r\n]*{VERSION}")).expect("a valid pattern")
    });
    let mut conditions = Vec::new();
    loop {
        let (whole, [operator, numbers, suffix]) = FIRST.captures(text)?.extract();
        let numbers = numbers.trim_start_matches('v').split('.');
        let given: Vec<_> = numbers.take_while(|part| !matches!(*part, "x" | "X" | "*")).collect();
        let numbers = if given.is_empty() { "0".into() } else { given.join(".") };
        let version = Version::parse(&(numbers + suffix))?;
        conditions.push(Condition { operator: operator.into(), version, given: given.len() });
        let rest = &text[whole.len()..];
        if rest.trim().is_empty() {
            return Some(conditions);
        }
        text = rest.trim_start().strip_prefix(',').or_else(|| rest.strip_prefix(char::is_whitespace))?;
    }
}

impl Condition {
    fn holds(&self, version: &Version) -> bool {
        let (bound, given) = (&self.version, self.given);
        let same_major = version.major == bound.major;
        let same_minor = same_major && version.minor == bound.minor;
        let same_patch = same_minor && version.patch == bound.patch;
        let series = (version.major, version.minor).cmp(&(bound.major, bound.minor));
        match (self.operator.as_str(), given) {
            ("" | "=", 3) => version == bound,
            ("!=", 1) => !same_major,
            ("!=", 2) => !same_minor || version.prerelease != bound.prerelease,
            ("!=", _) => version != bound,
            (">", 1) => version.major > bound.major,
            (">", 2) => series.is_gt(),
            (">", _) => version > bound,
            ("<", _) => version < bound,
            (">=" | "=>", _) => version >= bound,
            ("<=" | "=<", 1) => version.major <= bound.major,
            ("<=" | "=<", 3) => version <= bound,
            ("<=" | "=<", _) => series.is_le(),
            _ if version < bound => false,
            (_, 1) => same_major,
            ("^", _) if bound.major > 0 => same_major,
            ("^", _) if bound.minor == 0 && given != 2 => same_patch,
            ("^", _) | (_, 2) => same_minor,
            _ => same_minor || (bound.major, bound.minor, bound.patch) == (0, 0, 0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn version(text: &str) -> Version {
        Version::parse(text).unwrap()
    }

    #[test]
    fn short_forms_are_filled_in_and_the_original_is_kept() {
        let short = version("v1.02-rc.1+b7");
        assert_eq!((short.to_string().as_str(), short.original.as_str()), ("1.2.0-rc.1+b7", "v1.02-rc.1+b7"));
        for text in ["", "1.2.3.4", "1.x", "1.2.3-", "1.2.3-01", "V1", " 1", "1.+2"] {
            assert_eq!(Version::parse(text), None, "{text}");
        }
    }

    #[test]
    fn prereleases_come_first_and_their_numbers_count() {
        let order = ["1.0.0-2", "1.0.0-10", "1.0.0-a", "1.0.0-a.1", "1.0.0-b", "1.0.0", "1.0.1", "1.10"];
        assert!(order.map(version).is_sorted_by(|a, b| a < b));
    }

    #[test]
    fn ranges_match_as_in_helm() {
        let cases = [
            ("1.2", "1.2.9", "1.3.0"),
            ("*", "9.0.0", "9.0.0-rc1"),
            (">=1.2, <2 || ^3", "3.1.0", "2.0.0"),
            ("1.2 - 1.4", "1.4.9", "1.5.0"),
            ("^0.2.3", "0.2.9", "0.3.0"),
            ("~> 1", "1.9.0", "2.0.0"),
            (">1.2", "1.3.0", "1.2.9"),
            ("!=1.x", "2.0.0", "1.5.0"),
            (">=1.0.0-0 <2", "1.5.0-rc1", "2.0.0"),
        ];
        for (range, inside, outside) in cases {
            let parsed = Range::parse(range).unwrap();
            assert!(parsed.matches(&version(inside)) && !parsed.matches(&version(outside)), "{range}");
        }
        for text in ["", "latest", ">=1 ||", "1.2.3.4", ">1<2", "1,"] {
            assert!(Range::parse(text).is_err(), "{text}");
        }
    }
}
