//! Positions in a scan of an index.
//!
//! The search engine gives each write in a shard the next sequence number. A scan goes through an
//! index by these numbers, so it holds nothing open in the engine, and any indexer can take up or
//! repeat a part of it. Code that runs a scan only passes these values on. Their numbers are for
//! the engine's client to read.

use serde::{Deserialize, Serialize};

/// A part of one shard: the documents whose last write is after `after`, up to and including `until`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScanSpan {
    pub shard: usize,
    pub after: i64,
    pub until: i64,
}

/// How far an index had been written at some moment: the highest sequence number of each shard.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Watermarks(pub Vec<i64>);

/// Comes before the sequence number of a shard's first write.
pub const BEFORE_ANY_WRITE: i64 = -1;

impl ScanSpan {
    /// Returns the part of this span that follows a sequence number, unless nothing is left.
    pub fn rest_after(self, sequence_number: i64) -> Option<Self> {
        if sequence_number >= self.until {
            return None;
        }
        Some(Self {
            after: sequence_number,
            ..self
        })
    }

    /// Counts the writes and deletes that this span covers.
    pub fn writes(self) -> i64 {
        self.until - self.after
    }

    /// Splits off a first part that covers at most so many writes. Returns it with the rest.
    pub fn split(self, writes: i64) -> (Self, Option<Self>) {
        let until = self.until.min(self.after.saturating_add(writes));
        (Self { until, ..self }, self.rest_after(until))
    }
}

impl Watermarks {
    /// Returns true if no watermarks have been taken yet.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns a span for each shard that has been written to. Together they hold every document.
    pub fn spans(&self) -> Vec<ScanSpan> {
        self.spans_since(&Self::default())
    }

    /// Returns a span for each shard that has been written to since the `earlier` watermarks.
    pub fn spans_since(&self, earlier: &Self) -> Vec<ScanSpan> {
        let mut spans = Vec::new();
        for (shard, &until) in self.0.iter().enumerate() {
            let after = earlier.0.get(shard).copied().unwrap_or(BEFORE_ANY_WRITE);
            if until > after {
                spans.push(ScanSpan {
                    shard,
                    after,
                    until,
                });
            }
        }
        spans
    }

    /// Returns a number that rises with every write and delete. Proofs store it, to tell later
    /// whether their index has been written to.
    pub fn sum(&self) -> i64 {
        self.0.iter().sum()
    }

    /// Counts the writes and deletes that the index has taken.
    pub fn writes(&self) -> i64 {
        self.0
            .iter()
            .map(|highest| highest - BEFORE_ANY_WRITE)
            .sum()
    }
}
