//! What kind of error a diagnostic reports. Code branches on this, and never on a message.

/// Set where an error enters rrun: from an HTTP status, or inside `helm/` from helm's text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ErrorKind {
    #[default]
    Other,
    /// A server is unavailable or busy, and the same request may succeed in a moment.
    Transient,
    /// A host name does not resolve, which is a typo more often than an outage.
    UnknownHost,
    /// A program or a server has taken longer than it may.
    TimedOut,
    /// The user lacks an RBAC permission.
    Forbidden,
    /// Helm has no record of the release.
    NotFound,
    /// Someone else has changed the object, or is at work on the release.
    Conflict,
    /// Another field manager owns a field that a server-side apply sets.
    FieldConflict,
    /// The API server's validation rejects the object.
    Invalid,
    /// The object does not fit the schema of its kind.
    SchemaViolation,
    /// An update changes a field that cannot be changed.
    Immutable,
    /// The same for a StatefulSet, which `updateStrategy` may reinstall.
    UpdateForbidden,
    /// The cluster does not serve a kind. Helm has written nothing.
    MissingKind,
    /// An object exists, and does not belong to the release.
    NotOwned,
    /// Helm's wait for a release's objects, or for one of its hooks, has failed.
    NotReady,
    /// `--fail-fast` has ended that wait.
    Abandoned,
    /// A policy or a CRD check says no, which nothing later in the run can change.
    Refused,
    /// The run was stopped before the work began.
    NotStarted,
    /// A script's test records the call in place of making it.
    Recorded,
    /// A script uses a key that a map lacks.
    MissingKey,
    /// A values file needs the run's `ctx`, and is being read without one.
    NeedsRun,
    /// Values read a cluster, in a command that uses none.
    NeedsCluster,
}
