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

    /// Splits off a first part that covers at most so many writes. Returns it with the rest.
    pub fn split(self, writes: i64) -> (Self, Option<Self>) {
        let until = self.until.min(self.after.saturating_add(writes));
        (Self { until, ..self }, self.rest_after(until))
    }
}

impl Watermarks {
    /// Returns a span for each shard that has been written to. Together they hold every document.
    pub fn spans(&self) -> Vec<ScanSpan> {
        let mut spans = Vec::new();
        for (shard, &until) in self.0.iter().enumerate() {
            if until > BEFORE_ANY_WRITE {
                spans.push(ScanSpan {
                    shard,
                    after: BEFORE_ANY_WRITE,
                    until,
                });
            }
        }
        spans
    }

    /// Counts the writes and deletes that the index has taken.
    pub fn writes(&self) -> i64 {
        self.0
            .iter()
            .map(|highest| highest - BEFORE_ANY_WRITE)
            .sum()
    }
}
