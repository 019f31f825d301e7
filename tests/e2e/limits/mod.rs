//! Input without end is refused, by its file's name. docs/reference/limits.md lists the limits.

mod files;
mod scripts;
