//! What `readDirEntries` lists.

use derive_more::Display;

#[derive(Display, PartialEq)]
#[display("{} {name}{}", &mode_text(*mode)[..1], if self.is_dir() { "/" } else { "" })]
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
