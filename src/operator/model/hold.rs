//! Why the gate is closed.

use crate::api::Span;

#[derive(Clone, Debug, PartialEq)]
pub enum Hold {
    Backfill,
    Gap,
    /// Documents wait for a vector.
    Vectors,
    Unproved,
    Differences,
    Checks(Vec<String>),
    Rejected(i64),
    /// So many documents of another indexer's live index are under other routes than the spec gives.
    Routing {
        index: String,
        documents: i64,
    },
    Approval {
        causes: Vec<String>,
        soak_left: Option<Span>,
    },
    Soak {
        left: Span,
    },
    /// What was proved before a wait is proved again after it.
    FinalProof,
    Lag,
}

impl Hold {
    pub fn is_a_wait(&self) -> bool {
        matches!(
            self,
            Self::Routing { .. } | Self::Approval { .. } | Self::Soak { .. }
        )
    }

    pub fn passes_soon(&self) -> bool {
        matches!(self, Self::Unproved | Self::FinalProof | Self::Lag)
    }
}
