//! Encrypted files and `ref+` references.
