//! Gets a release's chart onto the disk.
