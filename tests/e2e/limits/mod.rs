//! Input without end is refused, by its file's name. docs/limits.md lists the limits.

mod files;
mod scripts;
