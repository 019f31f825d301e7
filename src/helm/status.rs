//! The status of a revision, as Helm records it.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Deployed,
    Failed,
    Superseded,
    PendingInstall,
    PendingUpgrade,
    PendingRollback,
    Uninstalling,
    /// Only the release's history is kept.
    Uninstalled,
    #[default]
    #[serde(other)]
    Unknown,
}

impl Status {
    pub fn parse(label: &str) -> Self {
        serde_json::from_value(label.into()).unwrap_or_default()
    }

    /// Whether a helm is at work on the revision, or was killed while it was.
    pub fn is_pending(self) -> bool {
        matches!(
            self,
            Self::PendingInstall | Self::PendingUpgrade | Self::PendingRollback | Self::Uninstalling
        )
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
