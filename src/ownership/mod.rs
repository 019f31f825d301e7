//! Who owns what in a cluster.

pub mod orphans;
