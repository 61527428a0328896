//! What has come of one search on both indices.
//!
//! While writes go on, two indices are never refreshed at the same moment. So a search that seems
//! to have got worse is tried again a little later, and the better outcome counts.

use serde::{Deserialize, Serialize};

use super::{
    request::SearchName,
    results::{Results, overlap},
};

/// Why an index has refused a search.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SearchError {
    /// The engine's type of error, such as `illegal_argument_exception`.
    pub kind: String,
    /// The engine's words, which may quote the search.
    pub reason: String,
}

pub type Reply = Result<Results, SearchError>;

#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    pub name: SearchName,
    pub live: Reply,
    pub shadow: Reply,
    /// Is `None` unless the search has a ranking, and has worked on both indices.
    pub overlap: Option<f64>,
    pub has_other_aggregations: bool,
    /// Whether the live index's own first hits change too fast for the overlap to mean anything, as
    /// with "newest first" on a busy table.
    pub is_changing: bool,
}

impl Outcome {
    pub fn newly_fails(&self) -> bool {
        self.live.is_ok() && self.shadow.is_err()
    }

    pub fn is_newly_empty(&self) -> bool {
        let live_finds_some = self.live.as_ref().is_ok_and(|live| live.total > 0);
        live_finds_some && self.shadow.as_ref().is_ok_and(|shadow| shadow.total == 0)
    }

    /// Returns true if this one search is enough to hold the gate.
    pub fn is_broken(&self) -> bool {
        self.newly_fails() || self.is_newly_empty()
    }

    pub fn ranks_otherwise(&self) -> bool {
        self.overlap.is_some_and(|overlap| overlap < 1.0)
    }

    /// Returns the outcome that counts, after the search has been tried once more.
    pub fn or_later(self, later: Self) -> Self {
        let overlap_with_itself = match (&self.live, &later.live) {
            (Ok(before), Ok(after)) => {
                let shared = before.count_shared(after, None);
                overlap(before, after, [shared, shared])
            }
            _ => 1.0,
        };

        let is_later_better = match (self.is_broken(), later.is_broken()) {
            // A search that has come to fail on both indices has not been shown to work.
            (true, false) => later.shadow.is_ok(),
            (false, true) => false,
            _ => later.overlap >= self.overlap,
        };
        let mut best = if is_later_better { later } else { self };
        best.is_changing = !best.is_broken()
            && best.ranks_otherwise()
            && best.overlap >= Some(overlap_with_itself);
        best
    }
}
