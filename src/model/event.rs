//! The moments at which hooks run.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event {
    Prepare,
    Preapply,
    Presync,
    Postsync,
    Preuninstall,
    Postuninstall,
    Cleanup,
}

impl Event {
    pub const ALL: [Self; 7] = [
        Self::Prepare,
        Self::Preapply,
        Self::Presync,
        Self::Postsync,
        Self::Preuninstall,
        Self::Postuninstall,
        Self::Cleanup,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Prepare => "prepare",
            Self::Preapply => "preapply",
            Self::Presync => "presync",
            Self::Postsync => "postsync",
            Self::Preuninstall => "preuninstall",
            Self::Postuninstall => "postuninstall",
            Self::Cleanup => "cleanup",
        }
    }

    pub fn parse(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|event| event.name() == name)
    }

    /// Whether only commands that change a cluster reach this event.
    pub fn deploys(self) -> bool {
        !matches!(self, Self::Prepare | Self::Cleanup)
    }
}
