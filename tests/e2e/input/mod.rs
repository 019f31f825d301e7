//! Input as people really write and save it.

mod encodings;
mod folders;
mod hooks;
mod merges;
mod nested;
mod slips;
mod sources;
mod text;
mod values;
