//! The reasons for which the gate keeps the alias from moving to a revision.

use crate::api::Span;

/// Why the gate is closed.
#[derive(Clone, Debug, PartialEq)]
pub enum Hold {
    /// The backfill has not finished.
    Backfill,
    /// Changes may have been lost, and no sweep has closed the gap.
    Gap,
    /// Documents wait for a vector.
    Vectors,
    /// The revision has yet to be compared with the source.
    Unproved,
    /// The index differs from the source.
    Differences,
    /// The checks with these names have failed.
    Checks(Vec<String>),
    /// This many documents are rejected.
    Rejected(i64),
    /// Searches have yet to be compared between the revision and the live index.
    Searches,
    /// The live index was written by something else, and has this many documents under other
    /// routes than the spec gives.
    Routing { index: String, documents: i64 },
    /// A person must approve the cut-over, for these causes.
    Approval {
        causes: Vec<String>,
        soak_left: Option<Span>,
    },
    /// The revision must stay right for some more time.
    Soak { left: Span },
    /// The revision was proved before a wait, and is being proved again after the wait.
    FinalProof,
    /// The revision has yet to catch up with the stream.
    Lag,
}

impl Hold {
    /// Returns true if the gate waits for a person or for the end of the soak.
    pub fn is_a_wait(&self) -> bool {
        matches!(
            self,
            Self::Routing { .. } | Self::Approval { .. } | Self::Soak { .. }
        )
    }

    /// Returns true if the pipeline's own work is expected to end the hold soon.
    pub fn passes_soon(&self) -> bool {
        matches!(
            self,
            Self::Unproved | Self::Searches | Self::FinalProof | Self::Lag
        )
    }
}
