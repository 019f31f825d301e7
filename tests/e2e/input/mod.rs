//! Input as people really write and save it.

mod encodings;
mod slips;
mod text;
