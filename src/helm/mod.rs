//! Runs the helm binary.
