//! Talks to Kubernetes API servers.
