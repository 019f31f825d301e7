//! Files from elsewhere, and the cache that holds them.
