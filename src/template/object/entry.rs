//! What `readDirEntries` lists.

use std::fmt;

#[derive(PartialEq)]
pub struct Entry {
    pub name: String,
    /// Go's `FileMode`: the permissions, and one of the bits below unless this is a plain file.
    pub mode: i64,
    pub size: i64,
    pub modified: jiff::Timestamp,
}

impl Entry {
    pub const FOLDER: i64 = 1 << 31;
    pub const LINK: i64 = 1 << 27;
    pub const IRREGULAR: i64 = 1 << 19;

    pub fn is_dir(&self) -> bool {
        self.mode & Self::FOLDER != 0
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}{}", &mode_text(self.mode)[..1], self.name, if self.is_dir() { "/" } else { "" })
    }
}

/// As `drwxr-xr-x`.
pub fn mode_text(mode: i64) -> String {
    let kind = match mode & !0o777 {
        0 => '-',
        Entry::FOLDER => 'd',
        Entry::LINK => 'L',
        _ => '?',
    };
    let permissions =
        "rwxrwxrwx".char_indices().map(|(at, c)| if mode & (0o400 >> at) == 0 { '-' } else { c });
    std::iter::once(kind).chain(permissions).collect()
}
