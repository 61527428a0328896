//! Where a revision is in its life. The transitions are in `operator/decide/revisions/life.rs`.

use serde::{Deserialize, Serialize};

use crate::document::version::TicketNumber;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredLife", into = "StoredLife")]
pub enum Life {
    /// The revision is not being removed.
    Kept(Standing),
    /// The revision is being removed, and there is no way back. This is how it stood last.
    Retiring(Standing),
}

/// How a revision stands towards its index and the stream of changes.
///
/// `adopted` means that the index was there before the revision, and may hold anything. `rejoin` is
/// set while the revision waits for a connector that covers its tables again.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    /// The revision's index has yet to be made, and nothing is published for the revision.
    Planned { adopted: bool },
    /// The revision waits for a marker from a connector that covers its tables.
    Joining { adopted: bool },
    /// The offsets of the revision's consumer group are fixed, and its indexers load the rows.
    Loading {
        adopted: bool,
        rejoin: Option<Rejoin>,
    },
    /// The backfill is done.
    Loaded { rejoin: Option<Rejoin> },
    /// The revision's indexers are stopped, and its index is left as it was in `phase`.
    Frozen {
        cause: Freeze,
        phase: Phase,
        adopted: bool,
    },
}

/// How far a revision has been built, whether or not it is frozen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Phase {
    #[default]
    Planned,
    Joining,
    Loading,
    Loaded,
}

/// Where a revision goes on reading the changes topic, once a connector covers its tables again.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Rejoin {
    /// The topic holds events that the revision's plan cannot read, such as another database's.
    /// The revision must skip them.
    FromTheEnd,
    /// The revision goes on where it has stopped.
    FromItsOffsets,
}

/// Why a revision is frozen.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Freeze {
    /// The URI leads to another database. The revision goes on if the URI is put back.
    Detached {
        /// The highest ticket that the revision's own database had issued.
        highest_ticket: TicketNumber,
    },
    /// The revision can never be kept current again.
    Obsolete,
}

impl Default for Life {
    fn default() -> Self {
        Self::Kept(Standing::Planned { adopted: false })
    }
}

impl Life {
    pub fn standing(self) -> Standing {
        let (Self::Kept(standing) | Self::Retiring(standing)) = self;
        standing
    }

    pub fn standing_mut(&mut self) -> &mut Standing {
        let (Self::Kept(standing) | Self::Retiring(standing)) = self;
        standing
    }
}

impl Standing {
    /// Returns the standing of a revision in this phase that is not frozen. A phase takes only
    /// those of the other arguments that mean something in it.
    pub fn in_phase(phase: Phase, adopted: bool, rejoin: Option<Rejoin>) -> Self {
        match phase {
            Phase::Planned => Self::Planned { adopted },
            Phase::Joining => Self::Joining { adopted },
            Phase::Loading => Self::Loading { adopted, rejoin },
            Phase::Loaded => Self::Loaded { rejoin },
        }
    }

    pub fn phase(self) -> Phase {
        match self {
            Self::Planned { .. } => Phase::Planned,
            Self::Joining { .. } => Phase::Joining,
            Self::Loading { .. } => Phase::Loading,
            Self::Loaded { .. } => Phase::Loaded,
            Self::Frozen { phase, .. } => phase,
        }
    }

    /// Returns true if the index was there before the revision, and has not been loaded since.
    pub fn is_adopted(self) -> bool {
        match self {
            Self::Planned { adopted }
            | Self::Joining { adopted }
            | Self::Loading { adopted, .. }
            | Self::Frozen { adopted, .. } => adopted,
            Self::Loaded { .. } => false,
        }
    }

    pub fn rejoin(self) -> Option<Rejoin> {
        match self {
            Self::Loading { rejoin, .. } | Self::Loaded { rejoin } => rejoin,
            Self::Planned { .. } | Self::Joining { .. } | Self::Frozen { .. } => None,
        }
    }

    /// Returns why the revision is frozen, if it is.
    pub fn freeze(self) -> Option<Freeze> {
        match self {
            Self::Frozen { cause, .. } => Some(cause),
            _ => None,
        }
    }
}

/// A life as the state's JSON has it, among the revision's other members.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct StoredLife {
    phase: Phase,
    adopted: bool,
    obsolete: bool,
    detached_at_version: Option<TicketNumber>,
    rejoin: Option<Rejoin>,
    retiring: bool,
}

impl From<StoredLife> for Life {
    fn from(stored: StoredLife) -> Self {
        let StoredLife { phase, adopted, .. } = stored;
        let frozen = |cause| Standing::Frozen {
            cause,
            phase,
            adopted,
        };
        let standing = if stored.obsolete {
            frozen(Freeze::Obsolete)
        } else if let Some(highest_ticket) = stored.detached_at_version {
            frozen(Freeze::Detached { highest_ticket })
        } else {
            Standing::in_phase(phase, adopted, stored.rejoin)
        };

        if stored.retiring {
            Self::Retiring(standing)
        } else {
            Self::Kept(standing)
        }
    }
}

impl From<Life> for StoredLife {
    fn from(life: Life) -> Self {
        let standing = life.standing();
        let detached_at_version = match standing.freeze() {
            Some(Freeze::Detached { highest_ticket }) => Some(highest_ticket),
            Some(Freeze::Obsolete) | None => None,
        };
        Self {
            phase: standing.phase(),
            adopted: standing.is_adopted(),
            obsolete: standing.freeze() == Some(Freeze::Obsolete),
            detached_at_version,
            rejoin: standing.rejoin(),
            retiring: matches!(life, Life::Retiring(_)),
        }
    }
}
