//! Throwaway control planes on loopback.
