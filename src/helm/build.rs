//! Which helm a program is, as `helm version` says.

use std::collections::BTreeMap;

use lazy_regex::{regex, regex_captures};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    pub major: u32,
    pub minor: u32,
}

impl Version {
    pub fn is_4(self) -> bool {
        self.major >= 4
    }

    pub fn since_3(self, minor: u32) -> bool {
        self >= Self { major: 3, minor }
    }
}

pub struct Build {
    pub(super) version: Version,
    patch: Option<u32>,
    /// Those of `.Capabilities.HelmVersion`.
    fields: BTreeMap<String, String>,
}

impl Build {
    pub(super) fn parse(said: &str) -> Option<Self> {
        let (whole, major, minor, patch) = regex_captures!(r#"\bv?(\d+)\.(\d+)(?:\.(\d+))?[^\s",]*"#, said)?;
        let fields =
            regex!(r#"(\w+):"([^"]*)""#).captures_iter(said).map(|field| (field[1].into(), field[2].into()));
        Some(Self {
            version: Version { major: major.parse().ok()?, minor: minor.parse().ok()? },
            patch: patch
                .parse()
                .ok()
                .filter(|_| !whole.split('+').next().is_some_and(|core| core.contains('-'))),
            fields: [("Version".into(), whole.into())].into_iter().chain(fields).collect(),
        })
    }

    pub fn field(&self, name: &str) -> &str {
        self.fields.get(name).map_or("", String::as_str)
    }

    /// The native renderer is tested against 3.19.0 and 4.2.0. The patch releases after them that are named here
    /// have the same rules: 3.19.5 changes how nulls merge, and 4.2.4 how documents are split.
    pub fn has_known_renderer(&self) -> bool {
        matches!(
            (self.version.major, self.version.minor, self.patch),
            (3, 19, Some(0..=4)) | (4, 2, Some(0..=3))
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_read_as_builds_print_them() {
        let read = |text| {
            Build::parse(text).map(|one| (one.version.major, one.version.minor, one.has_known_renderer()))
        };
        let whole =
            r#"version.BuildInfo{Version:"v4.2.0+conda-forge", GitCommit:"3e5e", GoVersion:"go1.26.3"}"#;
        assert_eq!(read(whole), Some((4, 2, true)));
        assert_eq!(Build::parse(whole).unwrap().field("GoVersion"), "go1.26.3");
        assert_eq!(read("v3.19+unreleased"), Some((3, 19, false)));
        assert_eq!(read("v4.2.0-rc.1"), Some((4, 2, false)));
        assert_eq!(read("v3.19.5"), Some((3, 19, false)));
        assert_eq!(read("Client: v2.17.0+ga690bad"), Some((2, 17, false)));
        assert_eq!(read("no idea"), None);
    }
}
